package dev.idem.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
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
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            bind(statement, timeoutSeconds, parameters);
            return statement.executeUpdate() > 0;
        }
    }

    /** Returns whether a row was written for each item. */
    static <T> boolean updateEach(
            Connection connection, String sql, int timeoutSeconds, List<T> items, Function<T, Object[]> parameters)
            throws SQLException {
        if (items.size() > 1) {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                for (T item : items) {
                    bind(statement, timeoutSeconds, parameters.apply(item));
                    statement.addBatch();
                }
                int[] counts = statement.executeBatch();
                // A driver in a bulk mode gives no counts, and is then asked one by one.
                if (Arrays.stream(counts).noneMatch(count -> count == Statement.SUCCESS_NO_INFO)) {
                    return Arrays.stream(counts).allMatch(count -> count > 0);
                }
            }
        }
        for (T item : items) {
            if (!update(connection, sql, timeoutSeconds, parameters.apply(item))) {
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
            try (ResultSet rows = statement.executeQuery()) {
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
