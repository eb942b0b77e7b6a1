package dev.idem.spring.internal.jobs;

import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** One {@code @Scheduled} annotation of one bean. It decides which of this instance's runs are repeats of another instance's. */
interface Schedule {
    /** The records of one job, which all instances share. */
    interface Records {
        /** Makes a record, and returns false if there is one already. */
        boolean claim(String key, Duration ttl);

        /** The same, but the ttl counts from the end of the run. */
        boolean claimUntilRunEnds(String key, Duration ttl);

        /** Makes a record that holds a tick and returns null, or returns the tick of the record that is there already. */
        @Nullable
        Instant putIfAbsent(String key, Instant tick, Duration ttl);
    }

    /** The tick of a record that stands for no run. It is more than a period before any other. */
    Instant NO_RUN = Instant.MIN;

    /** Returns the kind of schedule with its period. It is part of stored ids. */
    String name();

    /**
     * Returns whether the run that is starting may go on. It is called once for each run.
     *
     * @param index tells apart those schedules of the method that have the same name
     */
    boolean claimRun(Records records, int index);
}
