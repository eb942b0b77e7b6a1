package dev.idem.internal.runtime;

import java.util.concurrent.ConcurrentSkipListSet;

import java.util.NavigableSet;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** A job on a thread of its own, which runs again after a pause, or sooner if any thread wakes it. A run that fails is logged. */
public final class Loop {

    private static final Logger LOG = System.getLogger(Loop.class.getName());
    /** Sums of this and a clock in nanoseconds do not overflow. */
    private static final long NEVER = Long.MAX_VALUE / 4;

    private static final long TICK = TimeUnit.MILLISECONDS.toNanos(25);

private final String name;
    private final Duration pause;
    private final Runnable job;
    private final Thread thread;
    private final AtomicBoolean started = new AtomicBoolean();
    private final AtomicLong nextRun = new AtomicLong(System.nanoTime() + NEVER);
    private final NavigableSet<Long> appointments = new ConcurrentSkipListSet<>();
private volatile boolean stopped;

    Loop(String name, Duration pause, Runnable job, ThreadFactory threads) {
        this.name = name;
        this.pause = pause;
        this.job = job;
        this.thread = threads.newThread(this::repeat);
    }

    /** Has a run begin no later than after the delay. A run that is under way does not count. */
    public void wakeIn(Duration delay) {
        long wanted = System.nanoTime() + Math.min(TimeUnit.NANOSECONDS.convert(delay), NEVER);
        if (wanted - nextRun.get() < 0) {
            nextRun.accumulateAndGet(wanted, (planned, asked) -> asked - planned < 0 ? asked : planned);
            LockSupport.unpark(thread);
        }
        if (!started.get() && started.compareAndSet(false, true)) {
            thread.start();
        }
    }

    /**
 * Has a run begin just after the delay, even if another comes before it. A delay of more than the pause is left to the usual runs, and
 * those that end close together share one.
 */
public void alsoWakeIn(Duration delay) {
    if (delay.compareTo(pause) < 0) {
        appointments.add(Math.floorDiv(System.nanoTime() + delay.toNanos(), TICK) * TICK + 2 * TICK);
        wakeForNextAppointment();
    }
}

void stop() {
        stopped = true;
        LockSupport.unpark(thread);
    }

    void join(long millis) throws InterruptedException {
        thread.join(millis);
    }

    private void repeat() {
        while (!stopped) {
            long left = nextRun.get() - System.nanoTime();
            if (left > 0) {
                LockSupport.parkNanos(left);
                continue;
            }
            nextRun.set(System.nanoTime() + NEVER); appointments.headSet(System.nanoTime(), true).clear(); try {
                job.run();
            } catch (RuntimeException | Error e) {
                LOG.log(Level.WARNING, "Background work (" + name + ") failed and will be tried again", e);
            }
            wakeIn(pause); wakeForNextAppointment(); } }

private void wakeForNextAppointment() {
    Long next = appointments.ceiling(Long.MIN_VALUE);
    if (next != null) {
        wakeIn(Duration.ofNanos(next - System.nanoTime()));
    }
}
}
