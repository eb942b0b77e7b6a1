package dev.idem.spring.internal.jobs;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the ticks that get a run at least one period apart, though each instance counts its ticks from its own start.
 *
 * <p>Design note. Time is cut into numbered periods, and the record of each holds the tick that has run in it. That alone would allow
 * two runs just either side of a boundary, so a tick is also skipped if the record of the period before holds one that is too close.
 * If that period has no record it is given an empty one, so that no slower instance can run in it afterwards. An instance's own ticks
 * are exactly a period apart, so it never skips one because of another. It remembers the last record, so a run asks the store once.
 */
final class RateSchedule implements Schedule {
    private record Period(long number, Instant tick) {}

    private final Duration period;
    private final Clock clock;

    /** Not a monitor, which would pin a virtual thread while it waits for the store. */
    private final Lock claiming = new ReentrantLock();

    private Instant nextDue;
    private @Nullable Period last;

    RateSchedule(Instant start, Duration period, Clock clock) {
        this.nextDue = start;
        this.period = period;
        this.clock = clock;
    }

    @Override
    public String name() {
        return "rate " + period;
    }

    /** Runs that catch up may start on several threads at once, and must claim their periods in order. */
    @Override
    public boolean claimRun(Records records, int index) {
        claiming.lock();
        try {
            return claimNextTick(records, index);
        } finally {
            claiming.unlock();
        }
    }

    private boolean claimNextTick(Records records, int index) {
        Instant tick = Ticks.ofRate(nextDue, clock.instant(), period);
        nextDue = nextDue.plus(period);
        long number = Ticks.numberOfPeriod(tick, period);
        String prefix = name() + " #" + index + " ";
        Duration ttl = Ticks.ttlOfRate(period);

        Instant before = last != null && last.number == number - 1
                ? last.tick
                : records.putIfAbsent(prefix + (number - 1), NO_RUN, ttl);
        if (before != null && before.plus(period).isAfter(tick)) {
            return false;
        }
        Instant other = records.putIfAbsent(prefix + number, tick, ttl);
        last = new Period(number, Objects.requireNonNullElse(other, tick));
        return other == null;
    }
}
