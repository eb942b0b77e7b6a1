package dev.idem.jdbc.internal.connection;

import java.sql.SQLException;
import java.time.Duration;

/** Runs work on a connection, and waits only so long for all of it, with the connecting. */
public interface TimedConnector {

    <T> T run(Duration timeout, Work<T> work) throws SQLException;
}
