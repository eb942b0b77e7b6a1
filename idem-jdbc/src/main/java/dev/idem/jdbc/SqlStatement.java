package dev.idem.jdbc;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.jdbc.core.SqlParameter;
import org.springframework.jdbc.core.namedparam.EmptySqlParameterSource;
import org.springframework.jdbc.core.namedparam.NamedParameterUtils;

/**
 * A statement with named parameters, parsed once. Unlike a {@code JdbcTemplate} it runs on the connection that it is
 * given and leaves errors untranslated, because a {@link Dialect} needs their vendor codes.
 *
 * @param timeoutSeconds when the driver cancels the statement, or 0 to leave the connection's own timeout in force
 */
record SqlStatement(String text, List<String> parameterNames, int timeoutSeconds) {

    /** The values of the named parameters for one record. A statement that spans several records takes one for each. */
    interface Parameters {
        @Nullable
        Object get(String name);

        default Parameters with(String addedName, Object value) {
            return name -> name.equals(addedName) ? value : get(name);
        }
    }

    static SqlStatement parse(String sql, int timeoutSeconds) {
        List<SqlParameter> parameters = NamedParameterUtils.buildSqlParameterList(
                NamedParameterUtils.parseSqlStatement(sql), EmptySqlParameterSource.INSTANCE);
        List<String> names = parameters.stream().map(SqlParameter::getName).toList();
        return new SqlStatement(NamedParameterUtils.parseSqlStatementIntoString(sql), names, timeoutSeconds);
    }

    /** Returns how many rows were written. */
    int update(Connection connection, Parameters... records) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(text)) {
            return bind(statement, records).executeUpdate();
        }
    }

    /** Runs the statement for each record in one JDBC batch, and returns the driver's row counts. */
    int[] batch(Connection connection, Parameters[] records) throws SQLException {
        if (records.length == 1) {
            return new int[] {update(connection, records[0])};
        }
        try (PreparedStatement statement = connection.prepareStatement(text)) {
            for (Parameters parameters : records) {
                bind(statement, parameters).addBatch();
            }
            return statement.executeBatch();
        }
    }

    /** Runs a {@link #batch}, and returns whether it wrote a row for every record. */
    boolean updateEach(Connection connection, Parameters[] records) throws SQLException {
        int[] counts = batch(connection, records);
        for (int i = 0; i < counts.length; i++) {
            // A driver in a bulk mode gives no counts, so the statement is repeated to get one.
            if ((counts[i] == Statement.SUCCESS_NO_INFO ? update(connection, records[i]) : counts[i]) <= 0) {
                return false;
            }
        }
        return true;
    }

    <T> List<T> query(Connection connection, RowMapper<T> mapper, Parameters... records) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(text)) {
            // MySQL's driver refuses executeQuery for a write that returns rows.
            bind(statement, records).execute();
            try (ResultSet rows = statement.getResultSet()) {
                List<T> result = new ArrayList<>();
                while (rows.next()) {
                    result.add(mapper.mapRow(rows, result.size()));
                }
                return result;
            }
        }
    }

    private PreparedStatement bind(PreparedStatement statement, Parameters... records) throws SQLException {
        if (timeoutSeconds > 0) {
            statement.setQueryTimeout(timeoutSeconds);
        }
        int index = 1;
        for (Parameters parameters : records) {
            for (String name : parameterNames) {
                statement.setObject(index++, parameters.get(name));
            }
        }
        return statement;
    }
}
