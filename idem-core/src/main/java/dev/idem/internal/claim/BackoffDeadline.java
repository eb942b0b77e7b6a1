package dev.idem.internal.claim;

import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.support.Backoff;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** How long one call goes on waiting for a key, and its growing pauses between polls of the store. */
final class BackoffDeadline {
    private static final Backoff PAUSES = new Backoff(Duration.ofMillis(2), Duration.ofMillis(100));

    private final Scheduler clock;
    private final long start;
    private final long limit;
    private int pauses;

    BackoffDeadline(Duration limit, Scheduler clock) {
        this.clock = clock;
        this.start = clock.nanoTime();
        this.limit = Math.min(TimeUnit.NANOSECONDS.convert(limit), Long.MAX_VALUE / 2);
    }

    long nanosLeft() {
        return limit - (clock.nanoTime() - start);
    }

    /** Sleeps, or returns false if the time is up and at least {@code leastNanos} have passed since the start. */
    boolean pause(long leastNanos) throws InterruptedException {
        long left = nanosLeft() + Math.max(0, leastNanos - limit);
        if (left > 0) {
            clock.sleep(Math.min(left, PAUSES.pause(pauses++).toNanos()));
        }
        return left > 0;
    }
}
