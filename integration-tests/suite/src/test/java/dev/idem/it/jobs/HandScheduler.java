package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ScheduledFuture;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.Trigger;
import org.springframework.scheduling.support.SimpleTriggerContext;

/** A scheduler whose tasks run when a test fires them, on the test's thread, so that their failures reach the test. */
final class HandScheduler implements TaskScheduler {
    /** The trigger is null unless the task has a cron expression. */
    private record Entry(Runnable task, Trigger trigger) {}

    private final List<Entry> entries = new CopyOnWriteArrayList<>();

    /** Runs each of the method's tasks once. A cron task runs for its first tick after the given time. */
    void fire(String method, Instant after) {
        List<Entry> found = entries.stream()
                .filter(entry -> entry.task.toString().endsWith("." + method))
                .toList();
        assertThat(found).as("the tasks of " + method).isNotEmpty();
        for (Entry entry : found) {
            if (entry.trigger != null) {
                entry.trigger.nextExecution(new SimpleTriggerContext(Clock.fixed(after, ZoneOffset.UTC)));
            }
            entry.task.run();
        }
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable task, Trigger trigger) {
        entries.add(new Entry(task, trigger));
        return null;
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable task, Instant start) {
        return schedule(task, (Trigger) null);
    }

    @Override
    public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Instant start, Duration period) {
        return schedule(task, start);
    }

    @Override
    public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Duration period) {
        return schedule(task, Instant.now());
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, Instant start, Duration delay) {
        return schedule(task, start);
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, Duration delay) {
        return schedule(task, Instant.now());
    }
}
