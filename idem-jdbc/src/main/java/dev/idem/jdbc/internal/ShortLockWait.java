package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.connection.Work;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import org.springframework.jdbc.core.RowMapper;

/**
 * Lets statements in a PostgreSQL transaction give up on a locked row. A lock timeout aborts the transaction, so they run
 * after a savepoint. The transaction's own lock timeout is put back afterwards.
 */
final class ShortLockWait {

    /** A test that is always true, and limits each wait for a lock to 50 ms until the transaction ends. */
    static final String LIMIT = "set_config('lock_timeout', '50', TRUE) IS NOT NULL";

    private static final String BEGIN =
            "SELECT CASE WHEN set_config('idem.lock_timeout', current_setting('lock_timeout'),"
                    + " TRUE) IS NOT NULL THEN " + LIMIT + " END";
    private static final String END =
            "SELECT set_config('lock_timeout', current_setting('idem.lock_timeout'), TRUE) IS NOT NULL";

    private static final String LOCK_NOT_AVAILABLE = "55P03";
    private static final String NO_SUCH_SAVEPOINT = "3B001";

    private ShortLockWait() {}

    /** Returns the work's answer, or false if it met a locked row and has been undone. */
    static boolean run(Connection connection, Work<Boolean> work) throws SQLException {
        Savepoint before = connection.setSavepoint();
        boolean answer = false;
        try {
            SqlStatement.execute(connection, BEGIN);
            answer = work.run(connection);
            SqlStatement.execute(connection, END);
        } catch (SQLException e) {
            rethrowUnless(LOCK_NOT_AVAILABLE, e);
            connection.rollback(before);
        }
        connection.releaseSavepoint(before);
        return answer;
    }

    /** Like {@link #run} for one query, but in one round trip. The mapper gets no rows if it met a locked one. */
    static void query(Connection connection, SqlStatement query, RowMapper<?> mapper, SqlStatement.Parameters values)
            throws SQLException {
        String text = String.join("; ", "SAVEPOINT idem", BEGIN, query.text(), END, "RELEASE SAVEPOINT idem");
        try {
            new SqlStatement(text, query.parameterNames(), 0).queryAfter(2, connection, mapper, values);
        } catch (SQLException e) {
            rethrowUnless(LOCK_NOT_AVAILABLE, e);
            try {
                SqlStatement.execute(connection, "ROLLBACK TO SAVEPOINT idem; RELEASE SAVEPOINT idem");
            } catch (SQLException again) {
                // With autosave=always, the driver has already rolled back to a savepoint of its own.
                rethrowUnless(NO_SUCH_SAVEPOINT, again);
            }
        }
    }

    private static void rethrowUnless(String state, SQLException e) throws SQLException {
        if (!state.equals(e.getSQLState())) {
            throw e;
        }
    }
}
