package dev.idem.it.stores;

import org.springframework.jdbc.core.JdbcTemplate;

/** Tells a test that statements have reached a lock that it holds in PostgreSQL. */
public final class LockWaits {

    private LockWaits() {}

    /** Counts the connections to the template's database that are waiting for a lock. */
    public static long count(JdbcTemplate postgresql) {
        return postgresql.queryForObject(
                "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()",
                Long.class);
    }
}
