package dev.idem.jdbc.internal;

import static dev.idem.jdbc.internal.SqlStatement.execute;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;

/**
 * The index {@code idem_record_open} on each database. Only an open record that can fall into doubt has a namespace, so the
 * index finds those without reading the rest. No write looks for a namespace, so InnoDB never locks other keys' rows through it.
 */
public enum NamespaceIndex {
    /** A partial index would be a little cheaper, but Druid's wall filter cannot parse one. */
    POSTGRESQL("CREATE INDEX CONCURRENTLY idem_record_open ON idem_record (namespace)") {
        @Override
        public boolean exists(Connection connection) throws SQLException {
            return validity(connection).contains(true);
        }

        @Override
        public String advice() {
            return "run each on its own, outside a transaction: " + DROP_ON_POSTGRESQL + "; " + ddl;
        }

        @Override
        void build(Connection connection) throws SQLException {
            if (validity(connection).contains(false)) {
                execute(connection, DROP_ON_POSTGRESQL);
            }
            super.build(connection);
        }

        private List<Boolean> validity(Connection connection) throws SQLException {
            SqlStatement query = SqlStatement.parse("""
                    SELECT indisvalid FROM pg_catalog.pg_index
                    WHERE indrelid = to_regclass('idem_record') AND indexrelid = to_regclass('idem_record_open')""", 0);
            try {
                return query.query(connection, (row, n) -> row.getBoolean(1));
            } catch (SQLException refused) {
                // ShardingSphere hides the catalog. The driver's list has the index too, but not whether it is valid.
                return super.exists(connection) ? List.of(true) : List.of();
            }
        }
    },

    /** With the expiry in it, the entries of done records are added at its end, and not all over it. */
    MYSQL("ALTER TABLE idem_record ADD INDEX idem_record_open (namespace(100), expires_at), LOCK = NONE") {
        /** At its start and end the build waits for the table's open transactions, and all writers wait behind it. */
        @Override
        void build(Connection connection) throws SQLException {
            long usual = SqlStatement.parse("SELECT @@lock_wait_timeout", 0)
                    .query(connection, (row, n) -> row.getLong(1))
                    .get(0);
            execute(connection, "SET SESSION lock_wait_timeout = 1");
            try {
                super.build(connection);
            } finally {
                execute(connection, "SET SESSION lock_wait_timeout = " + usual);
            }
        }
    },

    H2("CREATE INDEX idem_record_open ON idem_record (namespace, expires_at)");

    /** A build that was broken off leaves an index that no query uses, and that is in the way of the next build. */
    private static final String DROP_ON_POSTGRESQL = "DROP INDEX CONCURRENTLY IF EXISTS idem_record_open";

    /** The statement that adds the index to a table that is in use. */
    final String ddl;

    NamespaceIndex(String ddl) {
        this.ddl = ddl;
    }

    /** Tells an operator how to add the index. */
    public String advice() {
        return "run: " + ddl;
    }

    public boolean exists(Connection connection) throws SQLException {
        DatabaseMetaData database = connection.getMetaData();
        String table = database.storesUpperCaseIdentifiers() ? "IDEM_RECORD" : "idem_record";
        try (ResultSet columns =
                database.getIndexInfo(connection.getCatalog(), connection.getSchema(), table, false, true)) {
            while (columns.next()) {
                if (columns.getInt("ORDINAL_POSITION") == 1
                        && "namespace".equalsIgnoreCase(columns.getString("COLUMN_NAME"))) {
                    return true;
                }
            }
            return false;
        }
    }

    /** Adds the index unless it exists. Only one instance at a time may do so, since two builds deadlock on PostgreSQL. */
    public void add(Connection connection) throws SQLException {
        Dialect.withAutoCommit(true, connection, on -> {
            if (!exists(on)) {
                build(on);
            }
            return true;
        });
    }

    void build(Connection connection) throws SQLException {
        execute(connection, ddl);
    }
}
