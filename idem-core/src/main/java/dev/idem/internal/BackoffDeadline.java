package dev.idem.internal;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** How long one call goes on waiting, and its growing pauses between polls of the store. */
public final class BackoffDeadline {

    /** A purge or a gap lock looks like a holder for a moment, so even a call that must not wait polls this long. */
    public static final long BUSY_GRACE = TimeUnit.MILLISECONDS.toNanos(200);

    private static final long LONGEST_PAUSE = TimeUnit.MILLISECONDS.toNanos(100);

    private final long start = System.nanoTime();
    private final long limit;
    private long pause = TimeUnit.MILLISECONDS.toNanos(2);

    public BackoffDeadline(Duration limit) {
        this.limit = Math.min(TimeUnit.NANOSECONDS.convert(limit), Long.MAX_VALUE / 2);
    }

    public long nanosLeft() {
        return limit - (System.nanoTime() - start);
    }

    /** Sleeps, or returns false if the time is up and at least {@code leastNanos} have passed. */
    public boolean pause(long leastNanos) throws InterruptedException {
        long left = nanosLeft() + Math.max(0, leastNanos - limit);
        if (left <= 0) {
            return false;
        }
        // Uneven pauses keep two instances that block each other from doing so again.
        TimeUnit.NANOSECONDS.sleep(Math.min(left, ThreadLocalRandom.current().nextLong(pause / 2, pause)));
        pause = Math.min(pause * 2, LONGEST_PAUSE);
        return true;
    }
}
