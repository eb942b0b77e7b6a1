package dev.idem.spring.internal.jobs;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One run that a scheduler has started on this thread. It lets a job's advice tell the scheduler's call from a call by other code. */
final class ScheduledRun implements AutoCloseable {
    private static final ThreadLocal<@Nullable ScheduledRun> CURRENT = new ThreadLocal<>();

    private final String taskName;
    private final @Nullable Schedule schedule;
    private @Nullable JobRecords records;

    /** The schedule is null for a task that runs only once. */
    ScheduledRun(String taskName, @Nullable Schedule schedule) {
        this.taskName = taskName;
        this.schedule = schedule;
    }

    void run(Runnable task) {
        CURRENT.set(this);
        try (ScheduledRun unused = this) {
            task.run();
        } finally {
            CURRENT.remove();
        }
    }

    /** Returns this thread's run if its task has one of these names. It does so once, since a further call comes from inside the job. */
    static @Nullable ScheduledRun take(Set<String> taskNames) {
        ScheduledRun run = CURRENT.get();
        if (run == null || !taskNames.contains(run.taskName)) {
            return null;
        }
        CURRENT.remove();
        return run;
    }

    @Nullable
    Schedule schedule() {
        return schedule;
    }

    /** Returns the job's records, and closes them when the task ends. For a reactive job that is later than the end of its advice. */
    JobRecords open(Job job) {
        records = new JobRecords(job);
        return records;
    }

    @Override
    public void close() {
        if (records != null) {
            records.close();
        }
    }
}
