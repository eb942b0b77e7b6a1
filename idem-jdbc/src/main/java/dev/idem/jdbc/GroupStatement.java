package dev.idem.jdbc;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Runs one statement for many records, in one round trip and one transaction. It fails sooner than wait for a row, since
 * the transaction that holds one may itself be waiting for another of the group.
 */
final class GroupStatement {

    private static final String BEGIN = "BEGIN NOT ATOMIC DECLARE counts TEXT DEFAULT '';"
            + " DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END; START TRANSACTION; ";
    private static final String COUNT = "; SET counts = CONCAT(counts, ROW_COUNT()); ";
    private static final String END = "COMMIT; SELECT counts; END";

    private final Dialect dialect;
    private final String sql;

    GroupStatement(Dialect dialect, String write) {
        this.dialect = dialect;
        this.sql = dialect == Dialect.POSTGRESQL
                ? write.replaceFirst(" WHERE ", " WHERE set_config('lock_timeout', '50', TRUE) IS NOT NULL AND ")
                : dialect.withoutWaiting(write);
    }

    /** MySQL cannot keep one statement from waiting, and H2 has no round trip to save. */
    static boolean suits(Dialect dialect) {
        return dialect == Dialect.POSTGRESQL || dialect == Dialect.MARIADB;
    }

    /** Tells the database's own refusal from a lost connection, after which the writes may have taken effect. */
    static boolean wasRolledBack(@Nullable Throwable failure) {
        return failure instanceof SQLException e
                && !(e instanceof SQLTransientConnectionException)
                && e.getSQLState() != null
                && !e.getSQLState().startsWith("08");
    }

    /** Returns how many rows each write changed. */
    int[] run(Connection connection, List<Object[]> writes) throws SQLException {
        // PostgreSQL commits a JDBC batch as a whole, where MariaDB would commit each statement.
        return dialect == Dialect.POSTGRESQL || writes.size() == 1
                ? Statements.batch(connection, sql, 0, writes)
                : Statements.query(
                                connection,
                                BEGIN + (sql + COUNT).repeat(writes.size()) + END,
                                row -> row.getString(1)
                                        .chars()
                                        .map(digit -> digit - '0')
                                        .toArray(),
                                writes.stream().flatMap(Arrays::stream).toArray())
                        .get(0);
    }
}
