package dev.idem.jdbc;

import static dev.idem.jdbc.Statements.query;
import static dev.idem.jdbc.Statements.update;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.TransactionalStore;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Records in the table {@code idem_record}, written in the application's transaction where there is one. */
public final class JdbcStore implements TransactionalStore {

    private final Connections connections;
    private final Dialect dialect;
    private final Sql sql;
    private final boolean timeoutEndsTransaction;

    /**
     * Connects, and checks the table.
     *
     * @param dataSource the one that the application's transactions use
     * @param side a small second pool on the same database, for renewals, the purge and threads that already hold a
     *     connection. With {@code dataSource} here too, a busy pool can hold those up.
     * @param createTable whether to create the table if it is missing
     * @throws SetupException if the database is of another kind, or has no table
     */
    public JdbcStore(DataSource dataSource, DataSource side, boolean createTable) {
        this.connections = new Connections(dataSource, side);
        this.dialect = connections.run(false, connection -> Dialect.of(connection.getMetaData()));
        this.sql = new Sql(dialect);
        this.timeoutEndsTransaction = dialect.isInnoDb()
                && connections
                        .run(false, on -> query(on, "SELECT @@innodb_rollback_on_timeout", row -> row.getBoolean(1)))
                        .contains(true);
        Schema.require(connections, dialect, createTable);
    }

    @Override
    public @Nullable Object currentTransaction() {
        return connections.transaction();
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        // The token is handed out at once, so it must not wait for a commit, or vanish with a rollback.
        insertIfAbsent(sql.issue, id.bytes(), ttlMillis);
    }

    @Override
    public long increment(int counter) {
        Object id = new Digest(0, counter + 1L).bytes();
        List<Long> value = connections.asideInTransaction(on ->
                update(on, sql.increment, 0, id) ? query(on, sql.readCounter, row -> row.getLong(1), id) : List.of());
        if (!value.isEmpty()) {
            return value.get(0);
        }
        insertIfAbsent(sql.startCounter, id);
        return increment(counter);
    }

    @Override
    public Found claim(Claim claim) {
        return contend(claim, claim.token() ? sql.claimToken : sql.insert, Sql.running(claim));
    }

    @Override
    public Found spend(Claim claim) {
        return contend(
                claim,
                sql.spendToken,
                List.of(
                        claim.owner(),
                        claim.content().bytes(),
                        claim.caller().bytes(),
                        claim.id().bytes()));
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        List<Object> parameters = Sql.running(claim);
        parameters.add(previousOwner);
        return connections.run(claim.joined(), connection -> {
            Found found = tryWrite(connection, claim, sql.takeOver, parameters);
            return (found == null ? look(connection, claim, sql.read) : found) == Found.Signal.ACQUIRED;
        });
    }

    @Override
    public boolean renew(Claim claim) {
        Claim.Times times = claim.times();
        Connections.Step<Boolean> renew = connection -> update(
                connection,
                sql.renew,
                0,
                times.lease(),
                times.lease() + times.doubt(),
                claim.id().bytes(),
                claim.owner());
        return claim.joined() ? finish(claim, renew) : connections.aside(renew);
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return finish(
                claim,
                on -> update(
                        on,
                        sql.complete,
                        0,
                        result,
                        dialect.earliestNow(),
                        claim.times().ttl(),
                        claim.id().bytes(),
                        claim.owner()));
    }

    @Override
    public boolean release(Claim claim) {
        String release = claim.token() ? sql.restoreToken : sql.delete;
        return finish(claim, on -> update(on, release, 0, claim.id().bytes(), claim.owner()));
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return connections.run(false, connection -> query(connection, sql.inDoubt, JdbcStore::doubt, namespace, limit));
    }

    @Override
    public boolean purge() {
        return connections.asideInTransaction(connection -> {
            // The time goes in as a value, with which every database uses the index.
            long now = query(connection, sql.clock, row -> row.getLong(1)).get(0);
            List<byte[]> ids = query(connection, sql.lockExpired, row -> row.getBytes(1), now);
            // One by one, since a list of ids can make MySQL scan, and so lock, live rows.
            try (PreparedStatement delete = connection.prepareStatement(sql.deleteById)) {
                for (byte[] id : ids) {
                    delete.setBytes(1, id);
                    delete.addBatch();
                }
                delete.executeBatch();
            }
            return ids.size() == Sql.PURGE_BATCH;
        });
    }

    private void insertIfAbsent(String insert, Object... parameters) {
        connections.run(false, connection -> {
            try {
                return update(connection, insert, 0, parameters);
            } catch (SQLException e) {
                // These are H2's word for a row that is there, and PostgreSQL's for one newer than its snapshot.
                if ("23505".equals(e.getSQLState())
                        || (dialect == Dialect.POSTGRESQL && "40001".equals(e.getSQLState()))) {
                    return false;
                }
                throw e;
            }
        });
    }

    /** Writes first and reads only if that fails, because a read before an insert takes gap locks that deadlock. */
    private Found contend(Claim claim, String write, List<Object> parameters) {
        return connections.run(claim.joined(), connection -> {
            Found found = tryWrite(connection, claim, write, parameters);
            if (found == Found.Signal.BUSY && dialect == Dialect.MYSQL) {
                // A statement that the driver cancelled too late has still written.
                return look(connection, claim, sql.read) == Found.Signal.ACQUIRED ? Found.Signal.ACQUIRED : found;
            }
            if (found == null) {
                found = look(connection, claim, sql.readNewest);
            }
            if (found == null && !claim.token()) {
                found = tryWrite(connection, claim, sql.replaceExpired, parameters);
                return found == null ? Found.Signal.BUSY : found;
            }
            return found == null ? Found.Signal.NO_SUCH_TOKEN : found;
        });
    }

    /** Returns null if the statement changed no row. */
    private @Nullable Found tryWrite(Connection connection, Claim claim, String write, List<Object> parameters)
            throws SQLException {
        List<Object> all = new ArrayList<>(parameters);
        if (!dialect.tryLock().isEmpty()) {
            all.add(claim.id().high());
        }
        try {
            return update(connection, write, dialect.claimTimeoutSeconds(), all.toArray())
                    ? Found.Signal.ACQUIRED
                    : null;
        } catch (SQLException e) {
            return conflict(claim, e);
        }
    }

    /** Returns null if there is no live record to be seen. */
    private @Nullable Found look(Connection connection, Claim claim, String read) throws SQLException {
        try {
            List<Optional<Found>> rows = query(connection, read, row -> found(claim, row), (Object)
                    claim.id().bytes());
            return rows.isEmpty() ? null : rows.get(0).orElse(null);
        } catch (SQLException e) {
            return conflict(claim, e);
        }
    }

    private @Nullable Found conflict(Claim claim, SQLException e) throws SQLException {
        Dialect.Conflict conflict = dialect.conflict(e);
        if (conflict == Dialect.Conflict.NONE) {
            throw e;
        }
        if (conflict == Dialect.Conflict.DUPLICATE) {
            return null;
        }
        if (claim.joined() && (conflict == Dialect.Conflict.TRANSACTION_LOST || timeoutEndsTransaction)) {
            Connections.forbidCommit(e);
            return Found.Signal.TRANSACTION_LOST;
        }
        return Found.Signal.BUSY;
    }

    private boolean finish(Claim claim, Connections.Step<Boolean> write) {
        return connections.run(claim.joined(), connection -> {
            try {
                return write.run(connection);
            } catch (SQLException e) {
                // PostgreSQL has aborted the transaction after an earlier error, and the claim with it.
                if ("25P02".equals(e.getSQLState())) {
                    return false;
                }
                throw e;
            }
        });
    }

    private static Optional<Found> found(Claim claim, ResultSet row) throws SQLException {
        long now = row.getLong(9);
        if (row.getLong("expires_at") <= now) {
            return Optional.empty();
        }
        if (row.getInt("version") != Sql.VERSION) {
            throw new SQLException("A record has format " + row.getInt("version") + ", from a newer release of Idem");
        }
        String state = row.getString("state");
        if (state.equals("I")) {
            // The token is good, so the write failed because an open transaction is spending it.
            return Optional.of(Found.Signal.BUSY);
        }
        long owner = row.getLong("owner");
        if (owner == claim.owner()) {
            return Optional.of(Found.Signal.ACQUIRED);
        }
        Found.State unfinished = row.getLong("lease_until") > now ? Found.State.RUNNING : Found.State.IN_DOUBT;
        return Optional.of(new Found.Existing(
                state.equals("D") ? Found.State.DONE : unfinished,
                owner,
                digest(row, "content"),
                digest(row, "reader"),
                Objects.requireNonNullElse(row.getBytes("result"), new byte[0])));
    }

    private static Doubt doubt(ResultSet row) throws SQLException {
        Claim claim = new Claim(
                digest(row, "id"),
                row.getLong("owner"),
                digest(row, "content"),
                digest(row, "reader"),
                row.getObject("token_until") != null,
                false,
                new Claim.Times(0, 0, row.getLong("ttl")),
                new Label(
                        row.getString("namespace"),
                        row.getString("operation"),
                        row.getString("caller"),
                        row.getString("record_key")));
        return new Doubt(claim, Instant.ofEpochMilli(row.getLong("lease_until")));
    }

    private static Digest digest(ResultSet row, String column) throws SQLException {
        return Digest.read(ByteBuffer.wrap(row.getBytes(column)));
    }
}
