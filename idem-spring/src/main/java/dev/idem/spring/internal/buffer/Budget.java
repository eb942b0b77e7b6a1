package dev.idem.spring.internal.buffer;

import dev.idem.IdemException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The bytes of memory or disk that all requests of an instance share. It is thread safe, and counts whole KiB. */
public final class Budget {
    private static final int UNIT = 1024;
    private static final int CLOSED = -1;

    private final String property;
    private final int units;

    /** It is not fair, so that a small need can pass a large one that waits. */
    private final Semaphore free;

    /** Is the cause of a refusal for lack of room, which tells that from an outage of the store. */
    public static final class NoRoom extends Exception {
        private static final long serialVersionUID = 1L;

        NoRoom(String message) {
            super(message, null, true, false);
        }
    }

    Budget(String property, long bytes) {
        this.property = property;
        this.units = unitsOf(bytes);
        this.free = new Semaphore(units);
    }

    public long limit() {
        return (long) units * UNIT;
    }

    public long used() {
        return (long) (units - free.availablePermits()) * UNIT;
    }

    IdemException exhausted() {
        NoRoom cause = new NoRoom("Other requests have used up " + this);
        return new IdemException.StoreUnavailable("There is no room for a body within " + this, cause);
    }

    @Override
    public String toString() {
        return property + " (" + limit() + " bytes)";
    }

    private static int unitsOf(long bytes) {
        return (int) Math.min((bytes + UNIT - 1) / UNIT, Integer.MAX_VALUE);
    }

    /** What one holder has taken. One thread at a time lets it grow, and any may close it, after which it cannot grow. */
    public final class Share implements AutoCloseable {
        private final AtomicInteger held = new AtomicInteger();

        /** Returns false if the budget has too little left. It never blocks. */
        boolean growTo(long bytes) {
            int before = held.get();
            int more = unitsOf(bytes) - before;
            return before != CLOSED && (more <= 0 || (free.tryAcquire(more) && keep(before, more)));
        }

        /** Returns false if all holders together would then have more than the ceiling. */
        boolean growWithin(long ceiling, long bytes) {
            long more = (long) (unitsOf(bytes) - held.get()) * UNIT;
            return (more <= 0 || used() + more <= ceiling) && growTo(bytes);
        }

        /** Returns false if the budget has too little left even after the wait. */
        boolean growTo(long bytes, Duration wait) {
            int before = held.get();
            int more = unitsOf(bytes) - before;
            try {
                return growTo(bytes)
                        || (before != CLOSED
                                && free.tryAcquire(more, wait.toNanos(), TimeUnit.NANOSECONDS)
                                && keep(before, more));
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                return false;
            }
        }

        boolean isClosed() {
            return held.get() == CLOSED;
        }

        @Override
        public void close() {
            int taken = held.getAndSet(CLOSED);
            if (taken > 0) {
                free.release(taken);
            }
        }

        private boolean keep(int before, int more) {
            boolean open = held.compareAndSet(before, before + more);
            if (!open) {
                free.release(more);
            }
            return open;
        }
    }
}
