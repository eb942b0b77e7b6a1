package dev.idem.internal.runtime;

import static java.util.Objects.requireNonNull;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The engine's threads, and the real clock. All are daemon threads. */
public final class EngineExecutors implements Scheduler, AutoCloseable {
    private static final Logger LOG = System.getLogger(EngineExecutors.class.getName());
    private static final long STOP_MILLIS = 5_000;

    private final List<Thread> jobThreads = new ArrayList<>();
    private final Map<Pool, ThreadPoolExecutor> pools = new EnumMap<>(Pool.class);
    private final ScheduledThreadPoolExecutor timer =
            new ScheduledThreadPoolExecutor(1, work -> new EngineThread("timer", work));
    private volatile boolean closed;

    public EngineExecutors() {
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(1, TimeUnit.MINUTES);
        timer.allowCoreThreadTimeOut(true);
        for (Pool pool : Pool.values()) {
            ThreadPoolExecutor threads = new ThreadPoolExecutor(
                    pool.queues ? pool.maxThreads : 0,
                    pool.maxThreads,
                    1,
                    TimeUnit.MINUTES,
                    pool.queues ? new LinkedBlockingQueue<>() : new SynchronousQueue<>(),
                    work -> new EngineThread(pool.name().toLowerCase(Locale.ROOT), work));
            threads.allowCoreThreadTimeOut(true);
            pools.put(pool, threads);
        }
    }

    /** Idle threads end by themselves. No pool is ever shut down, so that work that ends late still stores its result. */
    @Override
    public ThreadPoolExecutor threads(Pool pool) {
        return requireNonNull(pools.get(pool));
    }

    public boolean ownsCurrentThread() {
        return Thread.currentThread() instanceof EngineThread;
    }

    public boolean isClosed() {
        return closed;
    }

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    @Override
    public void sleep(long nanos) throws InterruptedException {
        TimeUnit.NANOSECONDS.sleep(nanos);
    }

    @Override
    public Future<?> schedule(Duration delay, Runnable action) {
        return timer.schedule(
                () -> threads(Pool.WORKER).execute(action), TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
    }

    /** Each job has a thread of its own, so that a store that is down holds up no other job. */
    @Override
    public void repeat(String name, Duration pause, Runnable job) {
        Thread thread = new EngineThread(name, () -> {
            while (!closed) {
                LockSupport.parkNanos(TimeUnit.NANOSECONDS.convert(pause));
                try {
                    if (!closed) {
                        job.run();
                    }
                } catch (RuntimeException | Error e) {
                    LOG.log(Level.WARNING, "Background work (" + name + ") failed and will be tried again", e);
                }
            }
        });
        jobThreads.add(thread);
        thread.start();
    }

    /** Wakes the jobs and does not interrupt them, since an interrupt closes the files of an embedded database. */
    @Override
    public void close() {
        closed = true;
        jobThreads.forEach(LockSupport::unpark);
        try {
            for (Thread thread : jobThreads) {
                thread.join(STOP_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static final class EngineThread extends Thread {
        EngineThread(String name, Runnable work) {
            super(work, "idem-" + name);
            setDaemon(true);
        }
    }
}
