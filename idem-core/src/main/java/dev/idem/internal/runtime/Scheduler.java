package dev.idem.internal.runtime;

import dev.idem.internal.support.Backoff;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** The engine's clock, timers and threads. Tests give it one whose time they move by hand. */
public interface Scheduler {
    long nanoTime();

    void sleep(long nanos) throws InterruptedException;

    /** Sleeps until the condition holds. Returns false if time ran out. */
    default boolean await(Duration limit, BooleanSupplier condition) throws InterruptedException {
        Backoff backoff = new Backoff(Duration.ofMillis(2), Duration.ofMillis(50));
        long start = nanoTime();
        for (int pauses = 0; !condition.getAsBoolean(); pauses++) {
            if (nanoTime() - start >= TimeUnit.NANOSECONDS.convert(limit)) {
                return false;
            }
            sleep(backoff.pause(pauses).toNanos());
        }
        return true;
    }

    Executor threads(Pool pool);

    /** Runs an action once after a delay, unless it is cancelled before. */
    Future<?> schedule(Duration delay, Runnable action);

    /** Runs a job again and again, with a pause before each run. A run that fails is logged. */
    void repeat(String name, Duration pause, Runnable job);
}
