package dev.idem.jdbc.internal.connection;

import java.sql.Connection;
import java.sql.SQLException;

/** Gives connections, which their users close. */
public interface Connector {

    Connection connect() throws SQLException;
}
