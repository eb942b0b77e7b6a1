package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.driver.StatementTimeout;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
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
 * @param timeoutSeconds when the statement is cancelled, or 0 for never
 */
public record SqlStatement(String text, List<String> parameterNames, int timeoutSeconds) {

    /** The values of the named parameters for one record. A statement that spans several records takes one for each. */
    public interface Parameters {
        @Nullable
        Object get(String name);

        default Parameters with(String addedName, @Nullable Object value) {
            return name -> name.equals(addedName) ? value : get(name);
        }
    }

    static SqlStatement parse(String sql, int timeoutSeconds) {
        List<SqlParameter> parameters = NamedParameterUtils.buildSqlParameterList(
                NamedParameterUtils.parseSqlStatement(sql), EmptySqlParameterSource.INSTANCE);
        List<String> names = parameters.stream().map(SqlParameter::getName).toList();
        return new SqlStatement(NamedParameterUtils.parseSqlStatementIntoString(sql), names, timeoutSeconds);
    }

    /** Runs a text that has no parameters, and ignores what it returns. */
    static void execute(Connection connection, String text) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(text);
        } catch (RuntimeException e) {
            throw new SQLException(e.getMessage(), e);
        }
    }

    /** Returns a statement that has this one, once for each of several records, in the place of {@code %s} in the whole. */
    SqlStatement repeatedIn(String whole, String separator, int times) {
        String parts = String.join(separator, Collections.nCopies(times, text));
        return new SqlStatement(whole.formatted(parts), parameterNames, 0);
    }

    /** Returns how many rows were written. */
    public int update(Connection connection, Parameters... records) throws SQLException {
        try (PreparedStatement statement = prepare(connection, null)) {
            return inTime(bind(statement, records), PreparedStatement::executeUpdate);
        }
    }

    /** Runs the statement for each record in one JDBC batch, and returns the driver's row counts. */
    public int[] batch(Connection connection, Parameters[] records) throws SQLException {
        try (PreparedStatement statement = prepare(connection, null)) {
            return runForEach(statement, records);
        }
    }

    /** Runs a {@link #batch}, and returns the new value of a column in each row that was written. */
    List<Long> batchReturning(Connection connection, String column, Parameters[] records) throws SQLException {
        try (PreparedStatement statement = prepare(connection, column)) {
            runForEach(statement, records);
            return mapRows(statement.getGeneratedKeys(), (row, n) -> row.getLong(1));
        }
    }

    /** Runs a {@link #batch}, and returns whether it wrote a row for every record. */
    public boolean updateEach(Connection connection, Parameters[] records) throws SQLException {
        int[] counts = batch(connection, records);
        for (int i = 0; i < counts.length; i++) {
            // A driver in a bulk mode gives no counts, so the statement is repeated to get one.
            if ((counts[i] == Statement.SUCCESS_NO_INFO ? update(connection, records[i]) : counts[i]) <= 0) {
                return false;
            }
        }
        return true;
    }

    public <T> List<T> query(Connection connection, RowMapper<T> mapper, Parameters... records) throws SQLException {
        return queryAfter(0, connection, mapper, records);
    }

    /** Runs a block that may end in a query. Returns null if it did not. */
    <T> @Nullable List<T> queryIfAny(Connection connection, RowMapper<T> mapper, Parameters... records)
            throws SQLException {
        try (PreparedStatement statement = prepare(connection, null)) {
            return inTime(bind(statement, records), PreparedStatement::execute)
                    ? mapRows(statement.getResultSet(), mapper)
                    : null;
        }
    }

    /** Runs a text of several statements, and returns the rows of the one that comes after the {@code skipped} ones. */
    <T> List<T> queryAfter(int skipped, Connection connection, RowMapper<T> mapper, Parameters... records)
            throws SQLException {
        try (PreparedStatement statement = prepare(connection, null)) {
            // MySQL's driver refuses executeQuery for a write that returns rows.
            inTime(bind(statement, records), PreparedStatement::execute);
            for (int i = 0; i < skipped; i++) {
                statement.getMoreResults();
            }
            return mapRows(statement.getResultSet(), mapper);
        }
    }

    private PreparedStatement prepare(Connection connection, @Nullable String returnedColumn) throws SQLException {
        try {
            return returnedColumn == null
                    ? connection.prepareStatement(text)
                    : connection.prepareStatement(text, new String[] {returnedColumn});
        } catch (RuntimeException e) {
            // ShardingSphere parses the text here, and refuses it with unchecked exceptions.
            throw new SQLException(e.getMessage(), e);
        }
    }

    private int[] runForEach(PreparedStatement statement, Parameters[] records) throws SQLException {
        if (records.length == 1) {
            return new int[] {inTime(bind(statement, records), PreparedStatement::executeUpdate)};
        }
        for (Parameters parameters : records) {
            bind(statement, parameters).addBatch();
        }
        return inTime(statement, PreparedStatement::executeBatch);
    }

    private <T> T inTime(PreparedStatement statement, StatementTimeout.Execution<T> execution) throws SQLException {
        return timeoutSeconds == 0
                ? execution.run(statement)
                : StatementTimeout.run(statement, timeoutSeconds, execution);
    }

    private static <T> List<T> mapRows(ResultSet rows, RowMapper<T> mapper) throws SQLException {
        try (rows) {
            List<T> result = new ArrayList<>();
            while (rows.next()) {
                result.add(mapper.mapRow(rows, result.size()));
            }
            return result;
        }
    }

    private PreparedStatement bind(PreparedStatement statement, Parameters... records) throws SQLException {
        int index = 1;
        for (Parameters parameters : records) {
            for (String name : parameterNames) {
                statement.setObject(index++, parameters.get(name));
            }
        }
        return statement;
    }
}
