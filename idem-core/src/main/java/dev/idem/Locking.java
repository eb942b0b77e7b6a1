package dev.idem;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.Engine;
import dev.idem.spi.LockRequest;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** One call under a lock, from {@link Idem#lock}. Set it up and run it on one thread. */
public final class Locking {

    private final Engine engine;
    private final String name;
    private final List<String> keys;
    private Duration waitFor = Duration.ZERO;
    private Duration maxRunTime = Idem.FOREVER;
    private boolean global;

    Locking(Engine engine, String name, List<String> keys) {
        this.engine = engine;
        this.name = name;
        this.keys = keys;
    }

    /** Sets how long to wait for a busy lock. The default is not at all. */
    public Locking waitFor(Duration waitFor) {
        this.waitFor = waitFor;
        return this;
    }

    /** Stops renewing the lock after this time, so that it lapses. The default is never. */
    public Locking maxRunTime(Duration maxRunTime) {
        Policy.requireAtLeast("max run time", maxRunTime, Duration.ofMillis(1));
        this.maxRunTime = maxRunTime;
        return this;
    }

    /** Makes all tenants share the lock, so that the call needs no tenant. */
    public Locking global() {
        this.global = true;
        return this;
    }

    /** The same as {@link #call}, for work that has no result. */
    public void run(Runnable work) {
        call(() -> {
            work.run();
            return null;
        });
    }

    /**
     * Runs the work under the lock, which is released when the work has ended, and with it this thread's transaction.
     *
     * @throws IdemException.Locked if the lock is busy
     * @throws IdemException.StoreUnavailable if the store is down
     * @throws LockLostException if the lock was lost on the way
     */
    @SuppressWarnings({"unchecked", "NullAway"}) // The result is the work's own.
    public <T, E extends Exception> T call(Work<T, E> work) throws E {
        return (T) engine.lock(request(), work).<E>get();
    }

    /** The same as {@link #call}, but the lock is held until the work's stage completes. */
    @SuppressWarnings("unchecked")
    public <T, E extends Exception> CompletableFuture<T> callAsync(Work<? extends CompletionStage<T>, E> work)
            throws E {
        Outcome outcome = engine.lock(request(), () -> Task.Async.of(work.call()));
        return (CompletableFuture<T>) requireNonNull(outcome.<E>getOrFuture());
    }

    private LockRequest request() {
        return new LockRequest(
                name, keys, global ? null : engine.currentCaller().tenant(), global, waitFor, maxRunTime, false);
    }
}
