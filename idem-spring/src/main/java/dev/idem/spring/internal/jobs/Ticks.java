package dev.idem.spring.internal.jobs;

import java.time.Duration;
import java.time.Instant;
import java.util.function.UnaryOperator;

/**
 * The arithmetic of schedules. A tick is an instant at which a run is due, however early or late that run starts.
 *
 * <p>Records cannot be kept for ever, so a tick may be claimed only until {@link #LATENESS} after the tick that follows it. A run that
 * starts later than that cannot find out whether its tick has had a run, and takes the oldest tick that may still be claimed. That tick
 * is in the past too, so no run takes a tick before its time.
 */
final class Ticks {
    static final Duration LATENESS = Duration.ofMinutes(10);

    /** A record is kept this much longer than its tick may be claimed, for an instance whose clock is behind. */
    static final Duration CLOCK_SKEW = Duration.ofMinutes(10);

    private static final Duration MARGIN = LATENESS.plus(CLOCK_SKEW);
    private static final Duration SHORTEST_TTL = Duration.ofMillis(1);

    private Ticks() {}

    /** Returns the tick that a run of a cron job claims. The function gives the tick that follows another. */
    static Instant ofCron(Instant due, Instant now, UnaryOperator<Instant> next) {
        Instant limit = now.minus(LATENESS);
        Instant tick = due;
        for (Instant following = next.apply(tick); !following.isAfter(limit); following = next.apply(tick)) {
            tick = following;
        }
        return tick;
    }

    /** Returns the tick that a run at a fixed rate claims. */
    static Instant ofRate(Instant due, Instant now, Duration period) {
        Duration overdue = Duration.between(due, now.minus(LATENESS));
        return overdue.isNegative() ? due : due.plus(period.multipliedBy(overdue.dividedBy(period)));
    }

    /** Numbers the periods from 1970, so that instances agree on them whenever each has started. */
    static long numberOfPeriod(Instant tick, Duration period) {
        return Duration.between(Instant.EPOCH, tick).dividedBy(period);
    }

    static Duration ttlOfCron(Instant tick, Instant following) {
        return Duration.between(tick, following).plus(MARGIN);
    }

    /** The record of a period is also read for each tick of the next period, and such a tick may be claimed for a period more. */
    static Duration ttlOfRate(Duration period) {
        return period.multipliedBy(3).plus(MARGIN);
    }

    /**
     * The record must be gone when the same instance comes again, one delay later. The store's clock rounds, and may be a little slower
     * than the scheduler's.
     */
    static Duration ttlOfDelay(Duration delay) {
        Duration ttl = delay.minus(delay.dividedBy(100)).minusMillis(5);
        return ttl.compareTo(SHORTEST_TTL) < 0 ? SHORTEST_TTL : ttl;
    }
}
