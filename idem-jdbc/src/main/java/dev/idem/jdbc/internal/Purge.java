package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;

/**
 * Deletes a batch of expired records. It finds them without a lock, and then locks them by id. Locking them through the
 * index on expiry would make InnoDB lock the gaps in it too, unless the transaction is READ COMMITTED, and a server with
 * {@code binlog_format=STATEMENT} lets no such transaction write.
 */
public final class Purge {

    private static final SqlStatement ONE_ID = SqlStatement.parse(":id", 0);

    private Purge() {}

    /** Returns whether there may be more to delete. */
    public static boolean run(Dialect dialect, Connection connection) throws SQLException {
        Parameters[] expired = dialect.readWithoutLocks(connection, on -> findExpired(dialect, on));
        return expired.length > 0
                && dialect.inTransaction(connection, on -> deleteUnlocked(dialect, on, expired))
                && expired.length == RecordSql.PURGE_BATCH;
    }

    /** The time is read first and sent as a value, because only then does every database use the index. */
    private static Parameters[] findExpired(Dialect dialect, Connection connection) throws SQLException {

        return ids(
                dialect.statement(RecordSql.FIND_EXPIRED),
                connection,
                Map.of("now", dialect.readClock(connection))::get);
    }

    /** Returns whether it deleted any. A record that has been claimed anew, or is being claimed, stays. */
    private static boolean deleteUnlocked(Dialect dialect, Connection connection, Parameters[] expired)
            throws SQLException {
        Parameters[] locked;
        try {
            locked = ids(ONE_ID.repeatedIn(dialect.lockExpired(), ", ", expired.length), connection, expired);
        } catch (SQLException e) {
            if (dialect.classify(e) == Dialect.Failure.ABORTED_BY_TIMEOUT) {
                // Without SKIP LOCKED, one locked row puts off the whole batch until the next purge.
                return false;
            }
            throw e;
        }
        // A DELETE for each id, since one with a list of ids can make MySQL scan, and so lock, live rows.
        dialect.statement(RecordSql.DELETE_BY_ID).batch(connection, locked);
        return locked.length > 0;
    }

    private static Parameters[] ids(SqlStatement query, Connection connection, Parameters... values)
            throws SQLException {
        List<Parameters> ids = query.query(connection, (row, n) -> Map.of("id", row.getBytes(1))::get, values);
        return ids.toArray(Parameters[]::new);
    }
}
