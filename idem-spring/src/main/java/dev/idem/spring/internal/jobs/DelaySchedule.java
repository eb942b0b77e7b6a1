package dev.idem.spring.internal.jobs;

import java.time.Duration;

/**
 * Keeps a fixed delay between the end of a run and the start of the next, on whichever instance. Its one record is held during the run,
 * and expires a delay later by the store's clock.
 */
final class DelaySchedule implements Schedule {
    private final Duration delay;

    DelaySchedule(Duration delay) {
        this.delay = delay;
    }

    @Override
    public String name() {
        return "delay " + delay;
    }

    @Override
    public boolean claimRun(Records records, int index) {
        return records.claimUntilRunEnds(name() + " #" + index, Ticks.ttlOfDelay(delay));
    }
}
