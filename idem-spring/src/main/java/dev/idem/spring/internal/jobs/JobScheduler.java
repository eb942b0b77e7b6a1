package dev.idem.spring.internal.jobs;

import static dev.idem.SetupException.Kind.JOB_SETUP;

import dev.idem.spring.internal.method.GuardedMethod;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ScheduledFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.SchedulingAwareRunnable;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.Trigger;

/** Stands before the application's scheduler, and makes each run of a job a {@link ScheduledRun}. Other tasks pass unchanged. */
final class JobScheduler implements TaskScheduler {
    private final TaskScheduler scheduler;
    private final Map<String, GuardedMethod> jobs;

    /** The jobs are given by the {@linkplain JobAdvice#taskNames names of their tasks}, and more may be added later. */
    JobScheduler(TaskScheduler scheduler, Map<String, GuardedMethod> jobs) {
        this.scheduler = scheduler;
        this.jobs = jobs;
    }

    @Override
    public Clock getClock() {
        return scheduler.getClock();
    }

    @Override
    public @Nullable ScheduledFuture<?> schedule(Runnable task, Trigger trigger) {
        if (!jobs.containsKey(task.toString())) {
            return scheduler.schedule(task, trigger);
        }
        CronSchedule schedule = new CronSchedule(trigger);
        return scheduler.schedule(marked(task, schedule), schedule);
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable task, Instant start) {
        GuardedMethod job = jobs.get(task.toString());
        if (job != null && JobAdapter.runsOncePerTick(job)) {
            throw job.refuse(
                    JOB_SETUP,
                    "it is scheduled to run once after each instance starts, so the instances have no tick in common.",
                    "Put that @Scheduled on a method without @Idempotent. Give that method a @DistributedLock, or let it call a"
                            + " service whose key says what is to be done once.");
        }
        return scheduler.schedule(marked(task, null), start);
    }

    @Override
    public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Instant start, Duration period) {
        return scheduler.scheduleAtFixedRate(marked(task, new RateSchedule(start, period, getClock())), start, period);
    }

    @Override
    public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Duration period) {
        return scheduler.scheduleAtFixedRate(
                marked(task, new RateSchedule(getClock().instant(), period, getClock())), period);
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, Instant start, Duration delay) {
        return scheduler.scheduleWithFixedDelay(marked(task, new DelaySchedule(delay)), start, delay);
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, Duration delay) {
        return scheduler.scheduleWithFixedDelay(marked(task, new DelaySchedule(delay)), delay);
    }

    private Runnable marked(Runnable task, @Nullable Schedule schedule) {
        String name = task.toString();
        return jobs.containsKey(name) ? new JobTask(task, name, schedule) : task;
    }

    private record JobTask(
            Runnable task, String name, @Nullable Schedule schedule) implements SchedulingAwareRunnable {
        @Override
        public void run() {
            new ScheduledRun(name, schedule).run(task);
        }

        /** Spring picks the scheduler that the annotation names by this. */
        @Override
        public @Nullable String getQualifier() {
            return task instanceof SchedulingAwareRunnable aware ? aware.getQualifier() : null;
        }

        @Override
        public String toString() {
            return name;
        }
    }
}
