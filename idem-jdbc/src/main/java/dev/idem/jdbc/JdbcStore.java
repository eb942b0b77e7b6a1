package dev.idem.jdbc;

import static dev.idem.jdbc.Statements.query;
import static dev.idem.jdbc.Statements.update;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.TransactionalStore;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Records in the table {@code idem_record}, written in the application's transaction where there is one. */
public final class JdbcStore implements TransactionalStore {

    /** A larger result would hold up the rest of its group for longer than its own commit takes. */
    private static final int MAX_GROUPED_BYTES = 16 << 10;

    private final Connections connections;
    private final Dialect dialect;
    private final Sql sql;
    private final GroupCommit groups;
    private final Contests contests;

    /**
     * Connects, and checks the table.
     *
     * @param dataSource the one that the application's transactions use
     * @param side a small second pool on the same database, for renewals, the purge and threads that already hold a
     *     connection. With {@code dataSource} here too, a busy pool can hold those up.
     * @param createTable whether to create the table if it is missing
     * @throws dev.idem.SetupException if the database is of another kind, or has no table
     */
    public JdbcStore(DataSource dataSource, DataSource side, boolean createTable) {
        this.connections = new Connections(dataSource, side);
        this.dialect = connections.run(false, connection -> Dialect.of(connection.getMetaData()));
        this.sql = new Sql(dialect);
        this.groups = new GroupCommit(connections, dialect);
        this.contests = new Contests(connections, dialect, sql, groups);
        Schema.require(connections, dialect, createTable);
    }

    @Override
    public @Nullable Object currentTransaction() {
        return connections.transaction();
    }

    @Override
    public void forbidCommit(RuntimeException reason) {
        Connections.forbidCommit(reason);
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        // The token is handed out at once, so it must not wait for a commit, or vanish with a rollback.
        if (groups.write(sql.issue, id.bytes(), ttlMillis) == GroupCommit.Result.LEFT) {
            insertIfAbsent(sql.issue, id.bytes(), ttlMillis);
        }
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
        return contests.claim(claim);
    }

    @Override
    public List<Found> claimAll(List<Claim> claims) {
        return contests.all(claims);
    }

    @Override
    public Found spend(Claim claim) {
        return contests.contend(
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
        return contests.takeOver(claim, previousOwner);
    }

    @Override
    public boolean renew(Claim claim) {
        return renewAll(List.of(claim));
    }

    @Override
    public boolean renewAll(List<Claim> claims) {
        Claim first = claims.get(0);
        if (first.joined()) {
            // A batch, a completion or an earlier try may have written the records as done.
            return finish(first, on -> Statements.updateEach(on, sql.reopen, 0, claims, sql::reopening));
        }
        return connections.aside(
                on -> Statements.updateEach(on, sql.renew, dialect.claimTimeoutSeconds(), claims, Sql::renewal));
    }

    @Override
    public boolean markCommit(Claim claim) {
        Object[] mark = sql.commitMark(claim);
        if (!claim.joined()) {
            return connections.aside(on -> update(on, sql.markCommit, dialect.claimTimeoutSeconds(), mark));
        }
        return finish(claim, on -> contests.writeAsHolder(on, claim, sql.markCommitJoined, List.of(mark)));
    }

    @Override
    public boolean completeLater(Claim claim) {
        return finish(claim, on -> update(on, sql.completingLater(claim), 0, sql.laterCompletion(claim)));
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return finish(claim, result.length <= MAX_GROUPED_BYTES, sql.completing(claim), sql.completion(claim, result));
    }

    @Override
    public boolean completeAll(List<Claim> claims) {
        Claim first = claims.get(0);
        if (dialect == Dialect.MARIADB) {
            return MariaDbBatch.parts(claims).stream()
                    .allMatch(part -> finish(first, on -> MariaDbBatch.complete(on, sql, part)));
        }
        // A statement for each, sent together. One over all their ids keeps a plan that was made for an empty table.
        return finish(
                first,
                on -> (sql.endsInPlace(first) && PostgresBatch.stands(on, first))
                        || Statements.updateEach(
                                on, sql.completing(first), 0, claims, claim -> sql.completion(claim, new byte[0])));
    }

    @Override
    public boolean release(Claim claim) {
        String release = claim.token() ? sql.restoreToken : sql.delete;
        return finish(claim, true, release, claim.id().bytes(), claim.owner());
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return connections.run(false, connection -> query(connection, sql.inDoubt, Rows::doubt, namespace, limit));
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

    private boolean finish(Claim claim, boolean small, String write, Object... parameters) {
        GroupCommit.Result grouped = small ? groups.writeFor(claim, write, parameters) : GroupCommit.Result.LEFT;
        return grouped == GroupCommit.Result.LEFT
                ? finish(claim, on -> update(on, write, 0, parameters))
                : grouped == GroupCommit.Result.WRITTEN;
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
}
