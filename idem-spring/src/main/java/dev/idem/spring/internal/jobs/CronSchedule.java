package dev.idem.spring.internal.jobs;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.Trigger;
import org.springframework.scheduling.TriggerContext;
import org.springframework.scheduling.support.SimpleTriggerContext;

/**
 * Gives each tick of a cron expression one run. It stands in for Spring's trigger and notes each tick that the scheduler is told, so
 * the tick of a run is known and never guessed from the time at which it starts.
 */
final class CronSchedule implements Schedule, Trigger {
    /** A tick gets no run if the scheduler's executor rejects it. Only so many are remembered. */
    private static final int MAX_PENDING = 100;

    /** How long after an expression's last tick the next one is taken to be. */
    private static final Duration AFTER_LAST_TICK = Duration.ofDays(366);

    private final Trigger trigger;

    /** The ticks whose runs have not started. A scheduler with a thread for each run asks for the next tick before that. */
    private final NavigableSet<Instant> pending = new TreeSet<>();

    /** The scheduler shows its own clock when it asks for the first tick. */
    private volatile Clock clock = Clock.systemUTC();

    CronSchedule(Trigger trigger) {
        this.trigger = trigger;
    }

    @Override
    public synchronized @Nullable Instant nextExecution(TriggerContext context) {
        clock = context.getClock();
        Instant tick = trigger.nextExecution(context);
        if (tick != null && pending.add(tick) && pending.size() > MAX_PENDING) {
            pending.pollFirst();
        }
        return tick;
    }

    @Override
    public String name() {
        return "cron";
    }

    /** The key is the instant alone, so instances agree on a tick even while a deployment changes the expression. */
    @Override
    public boolean claimRun(Records records, int index) {
        Instant now = clock.instant();
        Instant tick = Ticks.ofCron(takePending(now), now, this::tickAfter);
        return records.claim(name() + " " + tick, Ticks.ttlOfCron(tick, tickAfter(tick)));
    }

    /** Takes the latest tick that is due. If none is, the run has started a little early. */
    private synchronized Instant takePending(Instant now) {
        Instant tick = Objects.requireNonNullElseGet(pending.floor(now), pending::first);
        pending.remove(tick);
        return tick;
    }

    private Instant tickAfter(Instant tick) {
        SimpleTriggerContext context = new SimpleTriggerContext(clock);
        context.update(tick, tick, tick);
        return Objects.requireNonNullElse(trigger.nextExecution(context), tick.plus(AFTER_LAST_TICK));
    }
}
