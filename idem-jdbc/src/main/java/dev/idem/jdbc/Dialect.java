package dev.idem.jdbc;

import dev.idem.SetupException;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;

/** What differs between databases: the clock, and how a write avoids waiting for another open transaction. */
enum Dialect {
    POSTGRESQL("postgresql", "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)"),
    MARIADB("mysql", "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)"),
    MYSQL("mysql", "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)"),
    H2("h2", "CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * 1000 AS BIGINT)");

    /** What a failed write says about another transaction. */
    enum Conflict {
        NONE,
        DUPLICATE,
        BUSY,
        TRANSACTION_LOST
    }

    private final String schema;
    final String now;

    Dialect(String schema, String now) {
        this.schema = schema;
        this.now = now;
    }

    static Dialect of(DatabaseMetaData database) throws SQLException {
        String product = database.getDatabaseProductName();
        return switch (product) {
            case "PostgreSQL" -> POSTGRESQL;
            case "H2" -> H2;
            // Either driver can talk to either server, and only the version is sure to name the server.
            case "MySQL", "MariaDB" -> database.getDatabaseProductVersion().contains("MariaDB") ? MARIADB : MYSQL;
            default ->
                throw new SetupException(
                        "Idem cannot keep its records in " + product + ".",
                        "Use PostgreSQL, MySQL, MariaDB or H2, or set idem.store=redis.");
        };
    }

    String schemaResource() {
        return "dev/idem/jdbc/schema-" + schema + ".sql";
    }

    /** H2's clock stands still for a whole transaction, which would eat into a short ttl. It is this JVM's clock. */
    long earliestNow() {
        return this == H2 ? System.currentTimeMillis() : 0;
    }

    /** Returns the literal that a running record has as its result while it is free until a commit: the one byte F. */
    String freeFlag() {
        return this == POSTGRESQL ? "'F'::bytea" : "X'46'";
    }

    boolean isInnoDb() {
        return this == MARIADB || this == MYSQL;
    }

    /** Ends the WHERE clause of a claim. It takes the lock's number as its one parameter. */
    String tryLock() {
        return this == POSTGRESQL ? " AND pg_try_advisory_xact_lock(?)" : "";
    }

    String withoutWaiting(String write) {
        String prefix = "SET STATEMENT innodb_lock_wait_timeout = 0 FOR ";
        return this == MARIADB && !write.startsWith(prefix) ? prefix + write : write;
    }

    /** For a holder's write, which another caller's look at the row blocks for a moment, and its open transaction for long. */
    String waitingBriefly(String write) {
        return this == MARIADB ? "SET STATEMENT innodb_lock_wait_timeout = 1 FOR " + write : write;
    }

    /** MySQL has no lock timeout for one statement, so the driver cancels it after the shortest time that it can. */
    int claimTimeoutSeconds() {
        return this == MYSQL ? 1 : 0;
    }

    /** IGNORE can hide nothing but the duplicate, because every value is known to fit its column. */
    String insertIfAbsent(String columns, String values, boolean tryLock) {
        String into = "INTO idem_record (" + columns + ") ";
        return switch (this) {
            case POSTGRESQL ->
                "INSERT " + into + "SELECT " + values + " WHERE TRUE" + (tryLock ? tryLock() : "")
                        + " ON CONFLICT DO NOTHING";
            case MARIADB, MYSQL -> "INSERT IGNORE " + into + "VALUES (" + values + ")";
            case H2 -> "INSERT " + into + "VALUES (" + values + ")";
        };
    }

    /** Makes a SELECT see the newest row, where it would see the transaction's snapshot. */
    String newest(String select) {
        return switch (this) {
            case MARIADB -> select + " LOCK IN SHARE MODE NOWAIT";
            case MYSQL -> select + " FOR SHARE NOWAIT";
            case POSTGRESQL, H2 -> select;
        };
    }

    Conflict conflict(SQLException e) {
        if (isInnoDb()) {
            // One driver gives 40001 for a timeout as well, so only the vendor's code tells them apart.
            return switch (e.getErrorCode()) {
                case 1205, 1317, 3572 -> Conflict.BUSY;
                case 1213, 1020 -> Conflict.TRANSACTION_LOST;
                default -> e instanceof SQLTimeoutException && this == MYSQL ? Conflict.BUSY : Conflict.NONE;
            };
        }
        return switch (String.valueOf(e.getSQLState())) {
            case "23505" -> Conflict.DUPLICATE;
            case "HYT00", "90131" -> Conflict.BUSY;
            case "40001", "40P01", "55P03", "57014" -> Conflict.TRANSACTION_LOST;
            default -> Conflict.NONE;
        };
    }
}
