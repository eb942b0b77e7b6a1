package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether a form of statement works, by running it. A server's version cannot tell: a proxy may report any
 * version, and an SQL firewall or a sharding layer refuses forms that the server behind it knows.
 */
final class FeatureTrial {

    /** The claim that trials use. No record has its id, so their statements write nothing. */
    static final Claim CLAIM = new Claim(
            Digest.NONE,
            0,
            Digest.NONE,
            Digest.NONE,
            false,
            false,
            new Claim.Times(0, 0, 0),
            new Label("", "", "", ""));

    static final Parameters VALUES = Dialect.standardParameters(CLAIM);

    private final Connection connection;
    private final boolean needsSavepoints;

    /** How a statement fails for want of the table, which is created later. It is null if the table is there. */
    private final @Nullable List<?> missingTable;

    /** @param errorsAbort whether a failed statement aborts the open transaction, as it does on PostgreSQL */
    FeatureTrial(Connection connection, boolean errorsAbort) throws SQLException {
        this.connection = connection;
        this.needsSavepoints = errorsAbort && !connection.getAutoCommit();
        this.missingTable = failureOf(query(SqlStatement.parse(RecordSql.CHECK_TABLE.standardText, 0)));
    }

    static Work<?> query(SqlStatement statement) {
        return connection -> statement.query(connection, (row, n) -> n, VALUES);
    }

    /** A statement that gets as far as looking for the missing table has been understood, and so counts as working. */
    boolean works(Work<?> statement) throws SQLException {
        List<?> failure = failureOf(statement);
        return failure == null || failure.equals(missingTable);
    }

    private @Nullable List<?> failureOf(Work<?> statement) throws SQLException {
        Savepoint before = needsSavepoints ? connection.setSavepoint() : null;
        try {
            statement.run(connection);
            return null;
        } catch (SQLException e) {
            Throwable cause = e.getCause();
            return Arrays.asList(e.getSQLState(), e.getErrorCode(), cause == null ? null : cause.getClass());
        } finally {
            // After a success too, since the statement may have changed a setting of the transaction.
            if (before != null) {
                connection.rollback(before);
            }
        }
    }
}
