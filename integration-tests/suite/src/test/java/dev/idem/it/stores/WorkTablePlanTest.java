package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Servers;
import dev.idem.servers.Database;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

/** How PostgreSQL reads and stores {@code idem_work}. */
@Tag("once")
class WorkTablePlanTest {

    /** PostgreSQL keeps the plans that it made while the table was idle, however large that then grows. */
    @Test
    void plansThatAreMadeForAnEmptyAndVacuumedTableFindRowsByTheirIds() {
        try (SingleConnectionDataSource connection =
                new SingleConnectionDataSource(Servers.POSTGRESQL.get().create(), Database.USER, "", true)) {
            new ResourceDatabasePopulator(new ClassPathResource("dev/idem/jdbc/work-postgresql.sql"))
                    .execute(connection);
            JdbcTemplate jdbc = new JdbcTemplate(connection);
            jdbc.execute("VACUUM ANALYZE idem_work");
            jdbc.execute("SET plan_cache_mode = force_generic_plan");
            jdbc.execute("PREPARE one AS UPDATE idem_work SET state = 'D' WHERE id = $1");
            jdbc.execute("PREPARE many AS DELETE FROM idem_work WHERE id = ANY($1)");

            assertThat(jdbc.queryForList("SELECT id FROM idem_work")).isEmpty();
            assertThat(jdbc.queryForList("EXPLAIN EXECUTE one('')").toString()).contains("idem_work_pkey");
            assertThat(jdbc.queryForList("EXPLAIN EXECUTE many('{}')").toString())
                    .contains("idem_work_pkey");
        }
    }

    @Test
    void aLargePayloadIsCompressedWithLz4() {
        try (OpenStore open = PoolSetup.POSTGRESQL.open()) {
            open.store().outbox().prepare();

            open.jdbc()
                    .update(
                            "INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner, payload) VALUES ('', 'O', 'P', 0, 0, 0, 0, ?)",
                            (Object) new byte[100_000]);

            assertThat(open.jdbc().queryForObject("SELECT pg_column_compression(payload) FROM idem_work", String.class))
                    .isEqualTo("lz4");
        }
    }
}
