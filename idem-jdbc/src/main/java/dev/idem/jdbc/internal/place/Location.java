package dev.idem.jdbc.internal.place;

import dev.idem.jdbc.internal.connection.BorrowedConnection;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.util.ClassUtils;

/**
 * Where a connection's statements look for the table. The URL may hold a password, so it is never shown.
 *
 * @param searchPath PostgreSQL's list of schemas, if it was read. {@code setSchema} could not put such a list back.
 */
record Location(
        @Nullable String url,
        @Nullable String catalog,
        @Nullable String schema,
        @Nullable String searchPath) {

    /**
     * Reads the location.
     *
     * @param switched whether the application may have changed it with SQL, of which a driver knows nothing
     */
    static Location of(Connection connection, boolean switched) throws SQLException {
        String url = connection.getMetaData().getURL();
        if (switched && isPostgres(connection)) {
            List<@Nullable String> row = row(connection, "SELECT current_schema(), current_setting('search_path')");
            return new Location(url, connection.getCatalog(), row.get(0), row.get(1));
        }
        if (switched && isMySql(connection)) {
            return new Location(url, row(connection, "SELECT DATABASE()").get(0), null, null);
        }
        return new Location(url, connection.getCatalog(), connection.getSchema(), null);
    }

    /** Lists each schema or catalog in which the connection sees the table. A replica has none of its own. */
    static List<Location> withTable(Connection connection) throws SQLException {
        DatabaseMetaData database = connection.getMetaData();
        boolean postgres = isPostgres(connection);
        boolean mySql = isMySql(connection);
        if (postgres && isBehindPooler(connection)) {
            // A search path that Idem set to visit a schema could stay on the server's connection, for other clients.
            return List.of();
        }
        String table = database.storesUpperCaseIdentifiers() ? "IDEM_RECORD" : "idem_record";
        List<Location> found = new ArrayList<>();
        try (ResultSet tables = database.getTables(null, null, table, null)) {
            while (tables.next()) {
                String schema = tables.getString("TABLE_SCHEM");
                found.add(new Location(
                        database.getURL(),
                        mySql ? tables.getString("TABLE_CAT") : connection.getCatalog(),
                        schema,
                        postgres ? '"' + schema.replace("\"", "\"\"") + '"' : null));
            }
        }
        String readOnly = postgres ? "SELECT current_setting('transaction_read_only')" : "SELECT @@read_only";
        boolean replica = !found.isEmpty()
                && (postgres || mySql)
                && !List.of("0", "off")
                        .contains(
                                String.valueOf(row(connection, readOnly).get(0)).toLowerCase(Locale.ROOT));
        return replica ? List.of() : found;
    }

    /** Takes the connection over, and returns one that is here until it is closed. */
    Connection visitWith(Connection connection) throws SQLException {
        try {
            Location before = of(connection, true);
            if (isReachedAt(before)) {
                commit(connection);
                return connection;
            }
            move(connection);
            return BorrowedConnection.of(connection, () -> {
                try (connection) {
                    before.move(connection);
                }
            });
        } catch (SQLException | RuntimeException e) {
            JdbcUtils.closeConnection(connection);
            throw e;
        }
    }

    void move(Connection connection) throws SQLException {
        if (searchPath != null) {
            try (PreparedStatement set = connection.prepareStatement("SELECT set_config('search_path', ?, FALSE)")) {
                set.setString(1, searchPath);
                set.execute();
            }
        } else if (schema != null) {
            connection.setSchema(schema);
        } else if (catalog != null) {
            connection.setCatalog(catalog);
        }
        commit(connection);
    }

    /** True if both are one schema, though they may have different search paths. */
    boolean isSameSchema(Location other) {
        return Objects.equals(url, other.url)
                && Objects.equals(catalog, other.catalog)
                && Objects.equals(schema, other.schema);
    }

    @Override
    public String toString() {
        return String.valueOf(schema != null ? schema : catalog);
    }

    /** On PostgreSQL a rollback would undo the choice of a schema, even one that the pool made when it connected. */
    static void commit(Connection connection) throws SQLException {
        if (!connection.getAutoCommit()) {
            connection.commit();
        }
    }

    /** The URL is left out, since that of a second pool may have other parameters. */
    private boolean isReachedAt(Location other) {
        return equals(new Location(url, other.catalog, other.schema, other.searchPath));
    }

    private static boolean isPostgres(Connection connection) throws SQLException {
        return connection.getMetaData().getDatabaseProductName().equals("PostgreSQL");
    }

    /** A pooler such as PgBouncer gives the driver a process id that it has made up. */
    private static boolean isBehindPooler(Connection connection) throws SQLException {
        Class<?> driver = ClassUtils.resolveClassName("org.postgresql.PGConnection", null);
        Object told = Layers.call(connection.unwrap(driver), "getBackendPID");
        return !String.valueOf(told)
                .equals(row(connection, "SELECT pg_backend_pid()").get(0));
    }

    private static boolean isMySql(Connection connection) throws SQLException {
        return List.of("MySQL", "MariaDB").contains(connection.getMetaData().getDatabaseProductName());
    }

    private static List<@Nullable String> row(Connection connection, String query) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(query)) {
            row.next();
            List<@Nullable String> columns = new ArrayList<>();
            for (int i = 1; i <= row.getMetaData().getColumnCount(); i++) {
                columns.add(row.getString(i));
            }
            return columns;
        }
    }
}
