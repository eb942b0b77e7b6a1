package dev.idem.jdbc;

import static dev.idem.jdbc.internal.WorkStatements.LIST;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.WorkSql;
import dev.idem.jdbc.internal.WorkStatements;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.jdbc.internal.place.SetupFailures;
import dev.idem.store.Digest;
import dev.idem.store.Tally;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import org.springframework.jdbc.core.RowMapper;

/** The table {@code idem_work} in one database or schema, which {@link JournalTable} and {@link OutboxTable} share. */
final class WorkTable {

    /** A tenant's database may never get the table, and each query that misses it is an error in the server's log. */
    private static final Duration PAUSE_AFTER_A_MISS = Duration.ofSeconds(30);

    final Database database;
    final Dialect dialect;
    final WorkStatements statements;

    private final String place;
    private final boolean create;
    private final Schema schema;

    private volatile long nextLook = System.nanoTime();
    private volatile boolean exists;
    private volatile boolean prepared;

    WorkTable(Database database, String place, boolean create) {
        this.database = database;
        this.dialect = database.dialect;
        this.statements = new WorkStatements(dialect);
        this.place = place;
        this.create = create;
        this.schema = new Schema(
                database,
                "idem_work",
                dialect.schemaResource.replace("schema-", "work-"),
                on -> statements.query(on, WorkSql.CHECK_TABLE, Map.of()::get, (row, n) -> n));
    }

    /** The parts hold no line break, and stored rows depend on how they are joined. */
    static long queue(String namespace, String kind, String name) {
        try {
            byte[] text = String.join("\n", namespace, kind, name).getBytes(UTF_8);
            return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(text))
                    .getLong();
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("Each JVM has SHA-256", e);
        }
    }

    /** Makes the table if that is allowed, and tries each kind of write on a row that is never committed. */
    void prepare() {
        if (prepared) {
            return;
        }
        schema.require(place, create);
        byte[] id = new Digest(
                        ThreadLocalRandom.current().nextLong(),
                        ThreadLocalRandom.current().nextLong())
                .bytes();
        Parameters values = Map.of("id", id, LIST, List.of(id), "owner", 0L, "due_in", 0L)::get;
        try {
            inTransaction(on -> {
                statements.update(on, WorkSql.LOCK_ORDER_KEY, values);
                statements.query(on, WorkSql.LOCK_ROWS, values, (row, n) -> n);
                statements.update(on, WorkSql.RENEW, values);
                return statements.update(on, WorkSql.DELETE_ROWS, values);
            });
        } catch (IdemException.StoreUnavailable e) {
            throw schema.refusal("cannot be written in " + place, e);
        }
        exists = true;
        prepared = true;
    }

    /** Runs a query that locks nothing, on the side pool. Where there is no table it finds nothing. */
    <T> List<T> list(WorkSql sql, Parameters values, RowMapper<T> mapper) {
        return exists()
                ? database.onSidePool(connection ->
                        dialect.readWithoutLocks(connection, on -> statements.query(on, sql, values, mapper)))
                : List.of();
    }

    List<Tally> tallies(String namespace, List<String> kinds) {
        Map<String, Tally> byName = new TreeMap<>();
        List<Tally> byState = list(WorkSql.COUNT, Map.of("namespace", namespace, LIST, kinds)::get, (row, n) -> {
            long count = row.getLong("how_many");
            String state = row.getString("state");
            return new Tally(
                    row.getString("name"),
                    state.equals("S") || state.equals("D") ? 0 : count,
                    state.equals("S") ? count : 0,
                    Math.max(0, row.getLong("clock") - row.getLong("oldest")));
        });
        byState.forEach(tally -> byName.merge(tally.name(), tally, Tally::plus));
        return List.copyOf(byName.values());
    }

    /** Runs work in a transaction that is none of the application's. */
    <T> T inTransaction(Work<T> work) {
        return database.run(false, connection -> dialect.inTransaction(connection, work));
    }

    /** The same, but a conflict with another transaction rolls it back and gives the answer false. */
    boolean tryInTransaction(Work<Boolean> work) {
        return tryAlone(connection -> dialect.inTransaction(connection, work));
    }

    boolean tryAlone(Work<Boolean> work) {
        return database.tryWrite(
                false,
                work,
                Dialect.Failure.DUPLICATE_KEY,
                Dialect.Failure.ROW_LOCKED,
                Dialect.Failure.SERIALIZATION_FAILURE,
                Dialect.Failure.ABORTED_BY_CONFLICT,
                Dialect.Failure.ABORTED_BY_TIMEOUT);
    }

    /** The pause starts only once the database has said that the table is missing, so a slow answer or an outage hides no rows. */
    private boolean exists() {
        if (!exists && System.nanoTime() - nextLook >= 0) {
            RuntimeException failure = schema.failureToRead();
            if (failure == null) {
                exists = true;
            } else if (SetupFailures.mayLackTheTable(failure)) {
                nextLook = System.nanoTime() + PAUSE_AFTER_A_MISS.toNanos();
            } else {
                throw failure;
            }
        }
        return exists;
    }
}
