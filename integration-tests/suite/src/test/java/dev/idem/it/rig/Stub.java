package dev.idem.it.rig;

import dev.idem.servers.Machine;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** What a guarded method does in one test. A request names its stub, which counts how often it is played. */
public final class Stub {

    private static final Map<String, Stub> ALL = new ConcurrentHashMap<>();

    /** The method's behaviour. Runs count from 1. */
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

    public static Stub plain() {
        return of(run -> {});
    }

    public static Stub of(Behaviour behaviour) {
        return new Stub(false, behaviour);
    }

    /** Its first run stops until it is let go, and then plays the behaviour. */
    public static Stub blocking(Behaviour behaviour) {
        return new Stub(true, behaviour);
    }

    public static Behaviour failingOnce(Exception failure) {
        return run -> {
            if (run == 1) {
                throw failure;
            }
        };
    }

    /** Returns the number of this run. */
    public static int run(String id) throws Exception {
        Stub stub = ALL.get(id);
        if (stub == null) {
            // A forked instance has no stubs.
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

    public void awaitEntered() {
        Machine.until("the first run", () -> entered.getCount() == 0);
    }

    public void unblock() {
        gate.countDown();
    }
}
