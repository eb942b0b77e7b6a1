package dev.idem.it.jobs;

import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.springframework.scheduling.Trigger;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Spring's own scheduler with one thread and a clock that may be wrong. It notes what becomes of each firing. */
final class WatchedScheduler extends ThreadPoolTaskScheduler {
    private static final long serialVersionUID = 1L;

    /** The tick is null unless the task has a cron expression. */
    record Firing(String task, Instant tick, boolean ran) {}

    final transient Queue<Throwable> errors = new ConcurrentLinkedQueue<>();
    private final transient Queue<Firing> firings = new ConcurrentLinkedQueue<>();
    private boolean ran;

    WatchedScheduler(Duration skew) {
        setClock(Clock.offset(Clock.systemUTC(), skew));
        setErrorHandler(errors::add);
    }

    void noteRun() {
        ran = true;
    }

    List<Firing> firingsOf(String method) {
        return firings.stream()
                .filter(firing -> firing.task.endsWith("." + method))
                .toList();
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable task, Trigger trigger) {
        AtomicReference<Instant> tick = new AtomicReference<>();
        return super.schedule(() -> watch(task, tick.get()), context -> {
            tick.set(trigger.nextExecution(context));
            return tick.get();
        });
    }

    @Override
    public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Duration period) {
        return super.scheduleAtFixedRate(() -> watch(task, null), period);
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, Instant start, Duration delay) {
        return super.scheduleWithFixedDelay(() -> watch(task, null), start, delay);
    }

    private void watch(Runnable task, Instant tick) {
        ran = false;
        task.run();
        firings.add(new Firing(task.toString(), tick, ran));
    }
}
