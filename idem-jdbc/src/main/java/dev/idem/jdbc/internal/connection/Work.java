package dev.idem.jdbc.internal.connection;

import java.sql.Connection;
import java.sql.SQLException;

/** Statements that run on one connection. */
public interface Work<T> {

    T run(Connection connection) throws SQLException;

    /** Runs the work on a connection without auto-commit, and commits it, or rolls it back if it fails. */
    default T runAndCommit(Connection connection) throws SQLException {
        try {
            T result = run(connection);
            connection.commit();
            return result;
        } catch (SQLException | RuntimeException e) {
            try {
                connection.rollback();
            } catch (SQLException alsoFailed) {
                e.addSuppressed(alsoFailed);
            }
            throw e;
        }
    }
}
