package dev.idem.bench;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.concurrent.atomic.LongAdder;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The work that every contender guards. It is as small as it can be, so that the guard's cost shows. */
class Business {

    static final LongAdder RUNS = new LongAdder();

    record Receipt(long id, String status) {}

    private final JdbcTemplate jdbc;

    Business(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
        jdbc.execute("CREATE TABLE IF NOT EXISTS purchase (ref VARCHAR(64))");
    }

    static Receipt work() {
        RUNS.increment();
        return new Receipt(1_234_567, "CREATED");
    }

    @Idempotent(key = "#key")
    Receipt guarded(String key) {
        return work();
    }

    @DistributedLock(key = "#key")
    Receipt locked(String key) {
        return work();
    }

    @Transactional
    Receipt insert(String key) {
        jdbc.update("INSERT INTO purchase VALUES (?)", key);
        return work();
    }

    @Idempotent(key = "#key")
    @Transactional
    Receipt guardedInsert(String key) {
        return insert(key);
    }
}
