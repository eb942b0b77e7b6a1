package dev.idem.jdbc;

import dev.idem.jdbc.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;

/**
 * MySQL and MariaDB. A claim must not wait for a row that another transaction holds. MariaDB can set the lock timeout
 * of one statement. MySQL cannot, so its driver cancels the statement after a second, and it writes nothing in bulk.
 */
final class MySqlDialect extends Dialect {

    private static final String CLOCK = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)";

    /** Far below the server's limits on the size of a packet and on the number of parameters. */
    private static final int MAX_ROWS = 1000;

    // MariaDB's bulk statements. In each, %2$s is a part that is repeated for every record.
    private static final String CLAIM_ALL = """
            SET STATEMENT innodb_lock_wait_timeout = 0 FOR
            INSERT IGNORE INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                namespace, operation, caller, record_key, result, id, version, state)
            VALUES %2$s RETURNING id""";
    private static final SqlStatement CLAIM_ALL_ROW = parse("""
            (:owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN X'46' END, :id, 1, 'R')""");

    /** The index hint keeps a small table from being scanned, and so locked, as a whole. {@code %3$s} is the ttl. */
    private static final String COMPLETE_ALL = """
            UPDATE idem_record FORCE INDEX (PRIMARY) SET state = 'D', result = X'', lease_until = NULL, ttl = NULL,
                namespace = NULL, operation = NULL, caller = NULL, record_key = NULL, expires_at = %1$s + %3$s
            WHERE expires_at + 0 > %1$s AND (%2$s)""";

    private static final SqlStatement COMPLETE_ALL_ROW = parse("(id = :id AND owner = :owner)");

    /** MariaDB would commit each statement of a JDBC batch. This block commits once, and returns a digit per write. */
    private static final String WRITE_GROUP = """
            BEGIN NOT ATOMIC DECLARE counts TEXT DEFAULT '';
                DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
                START TRANSACTION; %2$s; SET counts = CONCAT(counts, ROW_COUNT()); COMMIT; SELECT counts; END""";

    private static final String BETWEEN_WRITES = "; SET counts = CONCAT(counts, ROW_COUNT()); ";

    private final boolean mariaDb;
    private final Failure lockTimeout;
    private final Map<RecordSql, SqlStatement> groupStatements = new ConcurrentHashMap<>();

    MySqlDialect(boolean mariaDb, boolean rollsBackOnTimeout) {
        super("schema-mysql.sql", mariaDb, sql -> switch (sql) {
            case CLAIM_NEW, CLAIM_EXPIRED_OR_ABANDONED, CLAIM_TOKEN, SPEND_TOKEN, TAKE_OVER -> waiting(0, sql, mariaDb);
            // The owner waits out another caller's locking read of its row, but not that caller's whole transaction.
            case RENEW, MARK_COMMIT -> waiting(1, sql, mariaDb);
            default -> parse(text(sql, mariaDb));
        });
        this.mariaDb = mariaDb;
        this.lockTimeout = rollsBackOnTimeout ? Failure.ABORTED_BY_TIMEOUT : Failure.ROW_LOCKED;
    }

    static MySqlDialect of(Connection connection) throws SQLException {
        // Either driver can talk to either server, and only the version is sure to name the server.
        boolean mariaDb = connection.getMetaData().getDatabaseProductVersion().contains("MariaDB");
        List<Boolean> rollsBack =
                parse("SELECT @@innodb_rollback_on_timeout").query(connection, (row, n) -> row.getBoolean(1));
        return new MySqlDialect(mariaDb, rollsBack.contains(true));
    }

    /** IGNORE can hide no error but the duplicate key, because every value is known to fit its column. */
    private static String text(RecordSql sql, boolean mariaDb) {
        return switch (sql) {
            case ISSUE_TOKEN -> """
                    INSERT IGNORE INTO idem_record (id, version, state, expires_at) VALUES (:id, 1, 'I', %1$s + :ttl)""";
            case CLAIM_NEW -> """
                    INSERT IGNORE INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                        namespace, operation, caller, record_key, result, id, version, state)
                    VALUES (:owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                        :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN X'46' END, :id, 1, 'R')""";
            case CREATE_COUNTER -> """
                    INSERT IGNORE INTO idem_record (id, version, state, expires_at, owner)
                    VALUES (:id, 1, 'C', 9223372036854775807, 0)""";
            case READ_NEWEST -> mariaDb ? """
                    SELECT version, state, owner, content, reader, result, lease_until, expires_at, %1$s AS clock,
                        token_until FROM idem_record WHERE id = :id LOCK IN SHARE MODE NOWAIT""" : """
                    SELECT version, state, owner, content, reader, result, lease_until, expires_at, %1$s AS clock,
                        token_until FROM idem_record WHERE id = :id FOR SHARE NOWAIT""";
            default -> sql.standardText;
        };
    }

    /** Limits how long a statement waits for a row lock. A driver's timeout cannot be shorter than one second. */
    private static SqlStatement waiting(int seconds, RecordSql sql, boolean mariaDb) {
        return mariaDb
                ? parse("SET STATEMENT innodb_lock_wait_timeout = " + seconds + " FOR " + text(sql, true))
                : SqlStatement.parse(text(sql, false).formatted(CLOCK), 1);
    }

    private static SqlStatement parse(String text) {
        return SqlStatement.parse(text.formatted(CLOCK), 0);
    }

    /** MySQL's driver gives the SQL state 40001 to a lock timeout too, so only the vendor's code tells them apart. */
    @Override
    Failure classify(SQLException e) {
        return switch (e.getErrorCode()) {
            case 1205, 1317, 3572 -> lockTimeout; // lock timeout, statement cancelled, NOWAIT
            case 1213, 1020 -> Failure.ABORTED_BY_CONFLICT; // deadlock, row changed since the snapshot
            default -> e instanceof SQLTimeoutException && !mariaDb ? lockTimeout : Failure.OTHER;
        };
    }

    /** Settles only the claims that had no row. One locked row fails its part, and ends the bulk insert. */
    @Override
    void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {
        int index = 0;
        for (List<Claim> part : partition(claims)) {
            Set<Digest> inserted = Set.copyOf(repeat(CLAIM_ALL, CLAIM_ALL_ROW, ", ", part.size(), 0)
                    .query(connection, (row, n) -> RecordReader.digest(row, "id"), parametersOfEach(part)));
            for (Claim claim : part) {
                answers[index++] = inserted.contains(claim.id()) ? Found.Signal.ACQUIRED : null;
            }
        }
    }

    @Override
    List<List<Claim>> partition(List<Claim> claims) {
        int size = mariaDb ? MAX_ROWS : claims.size();
        return IntStream.iterate(0, from -> from < claims.size(), from -> from + size)
                .mapToObj(from -> claims.subList(from, Math.min(from + size, claims.size())))
                .toList();
    }

    /** MariaDB spends most of a small write on parsing its statement, so one statement completes all the claims. */
    @Override
    boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        if (!mariaDb) {
            return super.completeAll(connection, claims);
        }
        long ttl = claims.get(0).times().ttl();
        SqlStatement statement = repeat(COMPLETE_ALL, COMPLETE_ALL_ROW, " OR ", claims.size(), ttl);
        return statement.update(connection, parametersOfEach(claims)) == claims.size();
    }

    @Override
    int[] writeGroup(Connection connection, RecordSql sql, Parameters[] records) throws SQLException {
        SqlStatement statement = groupStatements.computeIfAbsent(sql, unused -> waiting(0, sql, mariaDb));
        if (records.length == 1) {
            return statement.batch(connection, records);
        }
        SqlStatement block = repeat(WRITE_GROUP, statement, BETWEEN_WRITES, records.length, 0);
        List<String> counts = block.query(connection, (row, n) -> row.getString(1), records);
        return counts.get(0).chars().map(digit -> digit - '0').toArray();
    }

    private static SqlStatement repeat(String whole, SqlStatement part, String separator, int times, long ttl) {
        String parts = String.join(separator, Collections.nCopies(times, part.text()));
        return new SqlStatement(whole.formatted(CLOCK, parts, ttl), part.parameterNames(), 0);
    }
}
