package dev.idem.bench.durable;

import static java.util.Objects.requireNonNull;

import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A PostgreSQL server that can count statements, and the applications that use it, each with its own database. */
final class Testbed implements AutoCloseable {

    /** Ends a query with which a benchmark checks a turn. */
    static final String NOT_COUNTED = " /* check */";

    /** What the server has run. A commit is that of a transaction that has written, and BEGIN and COMMIT are no statements. */
    record Counts(long commits, List<Query> queries) {
        long statements() {
            return queries.stream().mapToLong(Query::calls).sum();
        }
    }

    record Query(String sql, long calls, double meanMillis, long pages) {}

    private final Database server = Database.postgresql();
    private final FaultyLink link = new FaultyLink(server.port());
    private final JdbcTemplate admin;
    private final List<Application> applications = new ArrayList<>();

    Testbed() {
        admin = new JdbcTemplate(new DriverManagerDataSource(server.create(), Database.USER, ""));
        admin.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements");
        server.crash();
        admin.execute("CREATE EXTENSION pg_stat_statements");
        track("none");
        link.delay(Duration.ofNanos(500_000));
    }

    String newDatabase() {
        return server.create();
    }

    /** Returns a new database whose replies are held back for half a millisecond. */
    String newDistantDatabase() {
        return server.through(link.port(), newDatabase());
    }

    /** The application runs until {@link #stopApplications}. */
    Application start(String url, Class<?>... beans) {
        Application application = new Application(url, new Receiver(), beans);
        applications.add(application);
        return application;
    }

    void stopApplications() {
        applications.forEach(Application::close);
        applications.clear();
    }

    /** Counts statements in the application's database, and commits on the whole server. Timed turns are spared this cost. */
    Counts count(Application application, Callable<?> work) throws Exception {
        String database = application.jdbc.queryForObject("SELECT current_database()", String.class);
        track("top");
        admin.execute("SELECT pg_stat_statements_reset()");
        long before = nextTransactionId();
        work.call();
        Counts counts = new Counts(
                nextTransactionId() - before,
                admin.query(
                        "SELECT query, calls, mean_exec_time, shared_blks_hit + shared_blks_read FROM pg_stat_statements"
                                + " JOIN pg_database ON oid = dbid WHERE datname = ? AND query !~ '^(BEGIN|COMMIT)|/\\* check \\*/' ORDER BY calls DESC",
                        (row, number) -> new Query(row.getString(1), row.getLong(2), row.getDouble(3), row.getLong(4)),
                        database));
        track("none");
        return counts;
    }

    @Override
    public void close() throws IOException {
        stopApplications();
        link.close();
        server.close();
    }

    private long nextTransactionId() {
        return requireNonNull(admin.queryForObject("SELECT txid_snapshot_xmax(txid_current_snapshot())", Long.class));
    }

    private void track(String statements) {
        admin.execute("ALTER SYSTEM SET pg_stat_statements.track = '" + statements + "'");
        admin.execute("SELECT pg_reload_conf()");
        Machine.until(
                "the setting",
                () -> statements.equals(admin.queryForObject("SHOW pg_stat_statements.track", String.class)));
    }
}
