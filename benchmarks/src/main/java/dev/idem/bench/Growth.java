package dev.idem.bench;

import dev.idem.bench.app.Business;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

/** Compares tables of one million and ten million records, while 2,000 records a second expire and are purged. */
final class Growth {
    private static final String NOW = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";

    private Growth() {}

    static void compare(Testbed testbed) throws Exception {
        try (ConfigurableApplicationContext small = filled(testbed, 1_000_000);
                ConfigurableApplicationContext large = filled(testbed, 10_000_000)) {
            List<JdbcTemplate> tables = Stream.of(small, large)
                    .map(app -> app.getBean(JdbcTemplate.class))
                    .toList();
            for (JdbcTemplate table : tables) {
                table.update(
                        "INSERT INTO idem_record (id, version, state, expires_at) SELECT sha256(int8send(-i)), 1, 'I', "
                                + NOW + " + i / 2 FROM generate_series(1::bigint, 200000) i");
                table.execute("CHECKPOINT");
            }
            long heapBefore = Comparison.heapInUse();
            testbed.onThreads("A transaction with one insert", 16)
                    .add("1 million records", testbed.calls.fresh(small.getBean(Business.class)::guardedInsert))
                    .add("10 million records", testbed.calls.fresh(large.getBean(Business.class)::guardedInsert))
                    .run();
            System.out.printf(
                    "  The heap went from %d to %d MiB. Expired and not yet purged: %s%n",
                    heapBefore,
                    Comparison.heapInUse(),
                    tables.stream()
                            .map(table -> table.queryForObject(
                                    "SELECT COUNT(*) FROM idem_record WHERE expires_at < ?",
                                    Long.class,
                                    System.currentTimeMillis()))
                            .toList());
        }
    }

    /** The indexes are built after the rows, which is faster, and leaves room in their pages as use would. */
    private static ConfigurableApplicationContext filled(Testbed testbed, int records) {
        ConfigurableApplicationContext app = testbed.start(
                Business.class, "--spring.datasource.url=" + testbed.servers.newDatabase(), "--idem.purge-interval=1s");
        JdbcTemplate jdbc = app.getBean(JdbcTemplate.class);
        jdbc.execute(
                "SET maintenance_work_mem = '1GB'; ALTER TABLE idem_record DROP CONSTRAINT idem_record_pkey; DROP INDEX idem_record_expiry;"
                        + " INSERT INTO idem_record (id, version, state, expires_at, owner, content, reader, result)"
                        + " SELECT id, 1, 'D', (SELECT " + NOW + ") + 86400000 + i, i, id, id, id || id"
                        + " FROM (SELECT i, decode(md5(i::text), 'hex') AS id FROM generate_series(1::bigint, "
                        + records + ") i) ids;"
                        + " ALTER TABLE idem_record ADD PRIMARY KEY (id) WITH (fillfactor = 70);"
                        + " CREATE INDEX idem_record_expiry ON idem_record (expires_at)");
        jdbc.execute("VACUUM ANALYZE idem_record");
        return app;
    }
}
