package dev.idem.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Runs one statement. It leaves SQL errors untranslated, since the store goes by their vendor codes. */
final class Statements {

    interface RowReader<T> {
        T read(ResultSet row) throws SQLException;
    }

    private Statements() {}

    /** Returns whether a row was written. */
    static boolean update(Connection connection, String sql, int timeoutSeconds, Object... parameters)
            throws SQLException {
        return count(connection, sql, timeoutSeconds, parameters) > 0;
    }

    /** Returns how many rows were written. */
    static int count(Connection connection, String sql, int timeoutSeconds, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, timeoutSeconds, parameters);
            return statement.executeUpdate();
        }
    }

    /** Returns the driver's count of rows for each list of parameters. */
    static int[] batch(Connection connection, String sql, int timeoutSeconds, List<Object[]> writes)
            throws SQLException {
        if (writes.size() == 1) {
            return new int[] {count(connection, sql, timeoutSeconds, writes.get(0))};
        }
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (Object[] parameters : writes) {
                bind(statement, timeoutSeconds, parameters);
                statement.addBatch();
            }
            return statement.executeBatch();
        }
    }

    /** Returns whether a row was written for each item. */
    static <T> boolean updateEach(
            Connection connection, String sql, int timeoutSeconds, List<T> items, Function<T, Object[]> parameters)
            throws SQLException {
        List<Object[]> writes = items.stream().map(parameters).toList();
        int[] counts = batch(connection, sql, timeoutSeconds, writes);
        for (int i = 0; i < counts.length; i++) {
            // A driver in a bulk mode gives no counts, and is then asked one by one.
            if (counts[i] == Statement.SUCCESS_NO_INFO
                    ? !update(connection, sql, timeoutSeconds, writes.get(i))
                    : counts[i] <= 0) {
                return false;
            }
        }
        return true;
    }

    static <T> List<T> query(Connection connection, String sql, RowReader<T> reader, Object... parameters)
            throws SQLException {
        return query(connection, sql, 0, reader, parameters);
    }

    static <T> List<T> query(
            Connection connection, String sql, int timeoutSeconds, RowReader<T> reader, Object... parameters)
            throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, timeoutSeconds, parameters);
            // MySQL's driver refuses executeQuery for a write that returns rows.
            statement.execute();
            try (ResultSet rows = statement.getResultSet()) {
                List<T> result = new ArrayList<>();
                while (rows.next()) {
                    result.add(reader.read(rows));
                }
                return result;
            }
        }
    }

    /** A timeout of 0 leaves the connection's own in force. */
    private static void bind(PreparedStatement statement, int timeoutSeconds, Object[] parameters) throws SQLException {
        if (timeoutSeconds > 0) {
            statement.setQueryTimeout(timeoutSeconds);
        }
        for (int i = 0; i < parameters.length; i++) {
            statement.setObject(i + 1, parameters[i]);
        }
    }
}
