package dev.idem.internal.runtime;

import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;

/** The engine's clock, timers and threads. Tests give it one whose time they move by hand. */
public interface Scheduler {
    long nanoTime();

    void sleep(long nanos) throws InterruptedException;

    Executor threads(Pool pool);

    /** Runs an action once after a delay, unless it is cancelled before. */
    Future<?> schedule(Duration delay, Runnable action);

    /** Runs a job again and again, with a pause before each run. A run that fails is logged. */
    void repeat(String name, Duration pause, Runnable job);
}
