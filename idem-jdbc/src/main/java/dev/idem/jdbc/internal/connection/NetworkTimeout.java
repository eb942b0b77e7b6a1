package dev.idem.jdbc.internal.connection;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import org.springframework.jdbc.support.JdbcUtils;

/** Keeps Idem's statements outside the application's transactions from waiting for ever on a silent connection. */
public final class NetworkTimeout {

    /** Longer than the 50 seconds for which InnoDB lets a healthy statement wait for a row. */
    private static final int MILLIS = 60_000;

    private NetworkTimeout() {}

    /** Takes the connection over, and returns one that has a timeout until it is closed. The application's own one stays. */
    public static Connection limit(Connection connection) throws SQLException {
        try {
            if (connection.getNetworkTimeout() > 0) {
                return connection;
            }
            connection.setNetworkTimeout(Runnable::run, MILLIS);
        } catch (SQLFeatureNotSupportedException e) {
            // ShardingSphere has none. Its own pools take one from the driver's socketTimeout.
            return connection;
        } catch (SQLException | RuntimeException e) {
            JdbcUtils.closeConnection(connection);
            throw e;
        }
        return BorrowedConnection.of(connection, () -> {
            try (connection) {
                lift(connection);
            }
        });
    }

    /** Takes Idem's timeout away, for a statement that may be silent for long. */
    public static void lift(Connection connection) throws SQLException {
        if (!connection.isClosed() && connection.getNetworkTimeout() == MILLIS) {
            connection.setNetworkTimeout(Runnable::run, 0);
        }
    }
}
