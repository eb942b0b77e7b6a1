package dev.idem.engine;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The engine's background threads. A chore that fails is logged and runs again at its next time. */
public final class Chores implements AutoCloseable {

    private static final Logger LOG = System.getLogger(Chores.class.getName());
    private static final long STOP_MILLIS = 5_000;
    private static final int MAX_ARRIVALS = 2_000;

    private final List<Thread> threads = new ArrayList<>();
    private final ExecutorService workers = Executors.newCachedThreadPool(work -> daemon("worker", work));
    private final ExecutorService arrivals = new ThreadPoolExecutor(
            0, MAX_ARRIVALS, 1, TimeUnit.MINUTES, new SynchronousQueue<>(), work -> daemon("call", work));
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, work -> daemon("timer", work));
    private volatile boolean closed;

    Chores() {
        timer.setRemoveOnCancelPolicy(true);
        timer.setKeepAliveTime(1, TimeUnit.MINUTES);
        timer.allowCoreThreadTimeOut(true);
    }

    /** Runs an action on a worker after a delay, unless it is cancelled before. */
    public Future<?> schedule(Duration delay, Runnable action) {
        return timer.schedule(() -> workers.execute(action), TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
    }

    void every(String name, Duration pause, Runnable chore) {
        Thread thread = daemon(name, () -> repeat(name, pause, chore));
        threads.add(thread);
        thread.start();
    }

    /** Its threads end when idle, and it is never shut down, so that work that ends late still stores its result. */
    Executor workers() {
        return workers;
    }

    /** Apart from the workers, so that waiting repeats cannot keep an attempt from ending. */
    Executor arrivals() {
        return arrivals;
    }

    private static Thread daemon(String name, Runnable work) {
        Thread thread = new Own(work, "idem-" + name);
        thread.setDaemon(true);
        return thread;
    }

    static final class Own extends Thread {
        Own(Runnable work, String name) {
            super(work, name);
        }
    }

    private void repeat(String name, Duration pause, Runnable chore) {
        while (!closed) {
            LockSupport.parkNanos(TimeUnit.NANOSECONDS.convert(pause));
            try {
                if (!closed) {
                    chore.run();
                }
            } catch (RuntimeException | Error e) {
                LOG.log(Level.WARNING, "Background work (" + name + ") failed and will be tried again", e);
            }
        }
    }

    boolean closed() {
        return closed;
    }

    /** Wakes the threads and does not interrupt them, since an interrupt closes the files of an embedded database. */
    @Override
    public void close() {
        closed = true;
        threads.forEach(LockSupport::unpark);
        try {
            for (Thread thread : threads) {
                thread.join(STOP_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
