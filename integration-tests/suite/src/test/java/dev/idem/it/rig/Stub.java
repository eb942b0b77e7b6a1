package dev.idem.it.rig;

import dev.idem.servers.Machine;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Stands in for the work of a guarded method. A test makes a stub and sends its {@link #id} in a request or message. The
 * guarded method passes that id to {@link #run}, which counts the run and then does what the test asked for.
 */
public final class Stub {

    private static final Map<String, Stub> ALL = new ConcurrentHashMap<>();

    /** What a stub does when it runs. It is given the number of the run, which is 1 for the first. */
    public interface Behaviour {
        void run(int run) throws Exception;
    }

    private final String id = UUID.randomUUID().toString();
    private final AtomicInteger runs = new AtomicInteger();
    private final CountDownLatch entered = new CountDownLatch(1);
    private final CountDownLatch gate = new CountDownLatch(1);
    private final boolean blocking;
    private final Behaviour behaviour;

    private Stub(boolean blocking, Behaviour behaviour) {
        this.blocking = blocking;
        this.behaviour = behaviour;
        ALL.put(id, this);
    }

    /** Returns a stub that only counts its runs. */
    public static Stub plain() {
        return of(run -> {});
    }

    public static Stub of(Behaviour behaviour) {
        return new Stub(false, behaviour);
    }

    /** Returns a stub whose first run waits for {@link #unblock} before it runs the behaviour. */
    public static Stub blocking(Behaviour behaviour) {
        return new Stub(true, behaviour);
    }

    /** Returns a behaviour that throws on the first run and succeeds on later ones. */
    public static Behaviour failingOnce(Exception failure) {
        return run -> {
            if (run == 1) {
                throw failure;
            }
        };
    }

    /** Runs the stub that has this id, and returns the number of the run. */
    public static int run(String id) throws Exception {
        Stub stub = ALL.get(id);
        if (stub == null) {
            // Stubs exist only in the test's own JVM. In a forked one, the work does nothing.
            return 1;
        }
        int run = stub.runs.incrementAndGet();
        stub.entered.countDown();
        if (stub.blocking && run == 1 && !stub.gate.await(60, TimeUnit.SECONDS)) {
            throw new TimeoutException();
        }
        stub.behaviour.run(run);
        return run;
    }

    public String id() {
        return id;
    }

    public int runs() {
        return runs.get();
    }

    /** Waits until the first run has begun. */
    public void awaitEntered() {
        Machine.until("the first run", () -> entered.getCount() == 0);
    }

    /** Lets the first run of a {@link #blocking} stub go on. */
    public void unblock() {
        gate.countDown();
    }
}
