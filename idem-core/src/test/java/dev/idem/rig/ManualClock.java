package dev.idem.rig;

import dev.idem.internal.runtime.Pool;
import dev.idem.internal.runtime.Scheduler;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** A clock that stands still until a test moves it, or the engine sleeps. Jobs that fall due run on the thread that moves it. */
public final class ManualClock implements Scheduler, InstantSource {
    private record Job(long due, long order, FutureTask<?> task) {}

    private final PriorityQueue<Job> jobs =
            new PriorityQueue<>(Comparator.comparingLong(Job::due).thenComparingLong(Job::order));
    private volatile long now = TimeUnit.SECONDS.toNanos(1);
    private long scheduled;

    public synchronized void advance(Duration time) {
        long end = now + time.toNanos();
        while (!jobs.isEmpty() && jobs.peek().due <= end) {
            Job job = jobs.remove();
            now = Math.max(now, job.due);
            job.task.run();
        }
        now = Math.max(now, end);
    }

    @Override
    public Instant instant() {
        return Instant.EPOCH.plusNanos(now);
    }

    @Override
    public long nanoTime() {
        return now;
    }

    @Override
    public void sleep(long nanos) {
        advance(Duration.ofNanos(nanos));
    }

    @Override
    public Executor threads(Pool pool) {
        return Runnable::run;
    }

    @Override
    public synchronized Future<?> schedule(Duration delay, Runnable action) {
        FutureTask<?> task = new FutureTask<>(action, null);
        jobs.add(new Job(now + delay.toNanos(), scheduled++, task));
        return task;
    }

    @Override
    public void repeat(String name, Duration pause, Runnable job) {
        Future<?> unused = schedule(pause, () -> {
            repeat(name, pause, job);
            job.run();
        });
    }
}
