package dev.idem.internal.runtime;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The engine's threads, and the real clock. All are daemon threads. */
public final class EngineExecutors implements Scheduler, AutoCloseable {
    private static final long STOP_MILLIS = 5_000;

    private final List<Loop> loops = new CopyOnWriteArrayList<>();
    private final Map<Pool, ThreadPoolExecutor> pools = new EnumMap<>(Pool.class);
    private final ScheduledThreadPoolExecutor timer =
            new ScheduledThreadPoolExecutor(1, work -> new EngineThread("timer", work));
    private volatile boolean closed;

    public EngineExecutors() {
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(1, TimeUnit.MINUTES);
        timer.allowCoreThreadTimeOut(true);
        for (Pool pool : Pool.values()) {
            pools.put(pool, newPool(pool.name().toLowerCase(Locale.ROOT), pool.maxThreads, pool.queues));
        }
    }

    /** Makes a pool whose idle threads end by themselves. Its user has to bound its queue. */
    public static ThreadPoolExecutor newPool(String name, int maxThreads, boolean queues) {
        ThreadPoolExecutor threads = new ThreadPoolExecutor(
                queues ? maxThreads : 0,
                maxThreads,
                1,
                TimeUnit.MINUTES,
                queues ? new LinkedBlockingQueue<>() : new SynchronousQueue<>(),
                work -> new EngineThread(name, work));
        threads.allowCoreThreadTimeOut(true);
        return threads;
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
        loop(name, pause, job).wakeIn(pause);
    }

    /** Returns a job that has no thread until it is first woken, and is repeated from then on. */
    public Loop loop(String name, Duration pause, Runnable job) {
        Loop loop = new Loop(name, pause, job, work -> new EngineThread(name, work));
        loops.add(loop);
        return loop;
    }

    /** Wakes the jobs and does not interrupt them, since an interrupt closes the files of an embedded database. */
    @Override
    public void close() {
        closed = true;
        loops.forEach(Loop::stop);
        try {
            for (Loop loop : loops) {
                loop.join(STOP_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static final class EngineThread extends Thread {
        /** It inherits no thread-locals, or it would keep the tenant of the request that happened to start it. */
        EngineThread(String name, Runnable work) {
            super(null, work, "idem-" + name, 0, false);
            setDaemon(true);
        }
    }
}
