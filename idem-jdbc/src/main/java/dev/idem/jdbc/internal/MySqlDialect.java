package dev.idem.jdbc.internal;

import static dev.idem.jdbc.internal.FeatureTrial.query;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * MySQL and MariaDB. A claim must not wait for a row that another transaction holds. With {@link Feature#SET_STATEMENT}
 * it does not wait at all. Without it, as on MySQL, the statement is cancelled after a second.
 */
final class MySqlDialect extends Dialect {

    static final String CLOCK = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)";

    /** Far below the server's limits on the size of a packet and on the number of parameters. */
    private static final int MAX_ROWS = 1000;

    // The statements on many records. In each, %s is a part that is repeated for every record.
    private static final String CLAIM_ALL = MySqlGroups.AT_ONCE + MySqlGroups.INSERT_CLAIMS + "%s RETURNING id";
    private static final SqlStatement CLAIM_ALL_ROW = parse(MySqlGroups.CLAIM_ROW);

    /** The index hint keeps a small table from being scanned, and so locked, as a whole. {@code %2$s} is the ttl. */
    private static final String COMPLETE_ALL = """
            UPDATE idem_record FORCE INDEX (PRIMARY) SET state = 'D', result = X'', lease_until = NULL, ttl = NULL,
                namespace = NULL, operation = NULL, caller = NULL, record_key = NULL,
                expires_at = COALESCE(NULLIF(%1$s + %2$s, expires_at), expires_at + 1)
            WHERE expires_at + 0 > %1$s AND (%%s)""";

    private static final SqlStatement COMPLETE_ALL_ROW = parse("(id = :id AND owner = :owner)");

    /** MariaDB would commit each statement of a JDBC batch. This block commits once, and returns a digit per write. */
    private static final String WRITE_GROUP = """
            BEGIN NOT ATOMIC DECLARE counts TEXT DEFAULT '';
                DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
                START TRANSACTION; %s; SET counts = CONCAT(counts, ROW_COUNT()); COMMIT; SELECT counts; END""";

    private static final String BETWEEN_WRITES = "; SET counts = CONCAT(counts, ROW_COUNT()); ";

    private static final String READ_AND_SHARE = RecordSql.READ.standardText + " LOCK IN SHARE MODE";
    private static final String READ_WITHOUT_WAITING = RecordSql.READ.standardText + " FOR SHARE NOWAIT";

    // These have the forms of CLAIM_ALL and WRITE_GROUP, but write nothing and end no transaction.
    private static final SqlStatement CLAIM_NONE = parse(MySqlGroups.AT_ONCE + """
            INSERT IGNORE INTO idem_record (id) SELECT id FROM idem_record WHERE 1 = 0 RETURNING id""");
    private static final SqlStatement EMPTY_GROUP = parse("BEGIN NOT ATOMIC DECLARE counts TEXT; SELECT counts; END");

    /** The read is a string, so that the server need not parse it for a first call. */
    private static final String READ_LATER = "EXECUTE IMMEDIATE '"
            + (MySqlGroups.AT_ONCE + READ_AND_SHARE.formatted(CLOCK))
                    .replace("'", "''")
                    .replace(":id", "?") + "' USING :id";

    private static final SqlStatement READ_AFTER_NO_WRITE = orRead(RecordSql.RELEASE_KEY);

    private static final SqlStatement REPEATABLE_READ = parse("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");

    private final Failure lockTimeout;
    private final int defaultIsolation;
    private final Map<RecordSql, SqlStatement> groupStatements = new ConcurrentHashMap<>();
    private final Map<RecordSql, SqlStatement> claimsOrReads = new ConcurrentHashMap<>();
    private final MySqlGroups groups;

    MySqlDialect(Set<Feature> features, boolean rollsBackOnTimeout, int defaultIsolation) {
        super("schema-mysql.sql", CLOCK, NamespaceIndex.MYSQL, features, sql -> switch (sql) {
            case CLAIM_NEW, CLAIM_EXPIRED_OR_ABANDONED, CLAIM_TOKEN, SPEND_TOKEN, TAKE_OVER ->
                waiting(0, text(sql), features.contains(Feature.SET_STATEMENT));
            // The owner waits out another caller's locking read of its row, but not that caller's whole transaction.
            case RENEW, MARK_COMMIT -> waiting(1, text(sql), features.contains(Feature.SET_STATEMENT));
            case READ_NEWEST ->
                features.contains(Feature.SHARE_NOWAIT)
                        ? parse(READ_WITHOUT_WAITING)
                        : waiting(0, READ_AND_SHARE, features.contains(Feature.SET_STATEMENT));
            default -> parse(text(sql));
        });
        this.defaultIsolation = defaultIsolation;
        this.groups = new MySqlGroups(features.contains(Feature.SET_STATEMENT));
        this.lockTimeout = rollsBackOnTimeout ? Failure.ABORTED_BY_TIMEOUT : Failure.ROW_LOCKED;
    }

    /** Adds the features that work through the connection to those given. */
    static MySqlDialect of(Connection connection, Set<Feature> features) throws SQLException {
        FeatureTrial trial = new FeatureTrial(connection, false);
        if (trial.works(query(waiting(0, "SELECT 1", true)))) {
            features.add(Feature.SET_STATEMENT);
            if (trial.works(query(CLAIM_NONE))) {
                features.add(Feature.BULK_CLAIM);
            }
            if (trial.works(query(EMPTY_GROUP))) {
                features.add(Feature.GROUP_WRITE);
            }
            if (trial.works(MySqlDialect::readAfterNoWrite)) {
                features.add(Feature.CLAIM_OR_READ);
            }
        } else if (trial.works(query(parse("SELECT 1 FOR SHARE NOWAIT")))) {
            features.add(Feature.SHARE_NOWAIT);
        }
        MySqlGroups groups = new MySqlGroups(features.contains(Feature.SET_STATEMENT));
        if (trial.works(on -> groups.complete(on, new Parameters[] {FeatureTrial.VALUES}))) {
            features.add(Feature.GROUP_COMPLETION);
        }
        List<Boolean> rollsBack =
                parse("SELECT @@innodb_rollback_on_timeout").query(connection, (row, n) -> row.getBoolean(1));
        return new MySqlDialect(features, rollsBack.contains(true), connection.getTransactionIsolation());
    }

    private static SqlStatement orRead(RecordSql write) {
        return parse(MySqlGroups.WRITE_OR_READ.formatted(MySqlGroups.AT_ONCE + text(write), 1, READ_LATER));
    }

    /** A block that returns no rows counts as a claim that has won, so a driver or proxy must not lose them. */
    private static boolean readAfterNoWrite(Connection connection) throws SQLException {
        // The first needs no table, so it also tells on a first start.
        for (SqlStatement block : List.of(EMPTY_GROUP, READ_AFTER_NO_WRITE)) {
            if (block.queryIfAny(connection, (row, n) -> n, FeatureTrial.VALUES) == null) {
                throw new SQLException("The rows of a block did not arrive");
            }
        }
        return true;
    }

    /** IGNORE can hide no error but the duplicate key, because every value is known to fit its column. */
    private static String text(RecordSql sql) {
        return switch (sql) {
            case ISSUE_TOKEN -> """
                    INSERT IGNORE INTO idem_record (id, version, state, expires_at) VALUES (:id, 1, 'I', %1$s + :ttl)""";
            case CLAIM_NEW -> MySqlGroups.INSERT_CLAIMS + MySqlGroups.CLAIM_ROW;
            case CREATE_COUNTER -> """
                    INSERT IGNORE INTO idem_record (id, version, state, expires_at, owner)
                    VALUES (:id, 1, 'C', 9223372036854775807, 0)""";
            default -> sql.standardText;
        };
    }

    /** Limits how long a statement waits for a row lock. A cancellation sooner than a second would hit slow statements. */
    private static SqlStatement waiting(int seconds, String text, boolean withSetStatement) {
        return withSetStatement
                ? parse("SET STATEMENT innodb_lock_wait_timeout = " + seconds + " FOR " + text)
                : SqlStatement.parse(text.formatted(CLOCK), 1);
    }

    private static SqlStatement parse(String text) {
        return SqlStatement.parse(text.formatted(CLOCK), 0);
    }

    /** MySQL's driver gives the SQL state 40001 to a lock timeout too, so only the vendor's code tells them apart. */
    @Override
    public Failure classify(SQLException e) {
        return switch (e.getErrorCode()) {
            case 1205, 1317, 3572 -> lockTimeout; // lock timeout, statement cancelled, NOWAIT
            case 1213, 1020 -> Failure.ABORTED_BY_CONFLICT; // deadlock, row changed since the snapshot
            default -> e instanceof SQLTimeoutException && !has(Feature.SET_STATEMENT) ? lockTimeout : Failure.OTHER;
        };
    }

    @Override
    String keyHint() {
        return "FORCE INDEX (PRIMARY)";
    }

    /** Plain inserts would all get a shared lock on the deleted row, and then deadlock. */
    @Override
    String insertingInTurn() {
        return "ON DUPLICATE KEY UPDATE owner = :owner";
    }

    @Override
    String updateUnlocked(Supplier<String> changes, Supplier<String> condition) {
        return updateSkippingLocked(condition.get(), changes.get());
    }

    /** An UPDATE may not read its own table in a subquery. The LIMIT keeps the server from merging the two. */
    static String updateSkippingLocked(String condition, String changes) {
        return "UPDATE (SELECT id AS unlocked_id FROM " + MySqlGroups.BY_KEY + " WHERE " + condition + " LIMIT "
                + Integer.MAX_VALUE + " FOR UPDATE SKIP LOCKED) unlocked STRAIGHT_JOIN " + MySqlGroups.BY_KEY
                + " ON id = unlocked_id SET " + changes;
    }

    /** Under SERIALIZABLE each SELECT would wait for the application's transactions, and hold up those that insert. */
    @Override
    public <T> T inTransaction(Connection connection, Work<T> work) throws SQLException {
        if (defaultIsolation != Connection.TRANSACTION_SERIALIZABLE) {
            return super.inTransaction(connection, work);
        }
        return inTransactionAt(REPEATABLE_READ, connection, work);
    }

    /** In a SERIALIZABLE transaction, InnoDB locks what a plain SELECT reads. With auto-commit it never does. */
    @Override
    public <T> T readWithoutLocks(Connection connection, Work<T> queries) throws SQLException {
        return withAutoCommit(true, connection, queries);
    }

    @Override
    public @Nullable Found claim(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        if (!has(Feature.CLAIM_OR_READ) || !sql.beginsAClaim()) {
            return super.claim(connection, sql, claim, values);
        }
        List<Found> rows = claimsOrReads
                .computeIfAbsent(sql, MySqlDialect::orRead)
                .queryIfAny(connection, (row, n) -> RecordReader.foundWithClaim(claim, row), values);
        return rows == null ? Found.Signal.ACQUIRED : rows.isEmpty() ? null : rows.get(0);
    }

    @Override
    public @Nullable Found[] claimGroup(Connection connection, RecordSql sql, List<Claim> claims) throws SQLException {
        if (claims.size() == 1) {
            return new @Nullable Found[] {claim(connection, sql, claims.get(0), parameters(claims.get(0)))};
        }
        return has(Feature.CLAIM_OR_READ) && sql == RecordSql.CLAIM_NEW
                ? MySqlGroups.claim(connection, claims, parametersOfEach(claims))
                : super.claimGroup(connection, sql, claims);
    }

    /** Settles only the claims that had no row. One locked row fails its part, and ends the bulk insert. */
    @Override
    public void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {
        int index = 0;
        for (List<Claim> part : partition(claims)) {
            Set<Digest> inserted = Set.copyOf(CLAIM_ALL_ROW
                    .repeatedIn(CLAIM_ALL, ", ", part.size())
                    .query(connection, (row, n) -> RecordReader.digest(row, "id"), parametersOfEach(part)));
            for (Claim claim : part) {
                answers[index++] = inserted.contains(claim.id()) ? Found.Signal.ACQUIRED : null;
            }
        }
    }

    @Override
    public List<List<Claim>> partition(List<Claim> claims) {
        return IntStream.iterate(0, from -> from < claims.size(), from -> from + MAX_ROWS)
                .mapToObj(from -> claims.subList(from, Math.min(from + MAX_ROWS, claims.size())))
                .toList();
    }

    /** The server spends most of a small write on parsing its statement, so one statement completes all the claims. */
    @Override
    public boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        long ttl = claims.get(0).times().ttl();
        SqlStatement statement = COMPLETE_ALL_ROW.repeatedIn(COMPLETE_ALL.formatted(CLOCK, ttl), " OR ", claims.size());
        return statement.update(connection, parametersOfEach(claims)) == claims.size();
    }

    @Override
    public int[] writeGroup(Connection connection, RecordSql sql, Parameters[] records) throws SQLException {

        boolean isLone = records.length == 1 && has(Feature.SET_STATEMENT);
        if (sql == RecordSql.COMPLETE && has(Feature.GROUP_COMPLETION) && !isLone) {
            return groups.complete(connection, records);
        }
        SqlStatement statement = groupStatements.computeIfAbsent(sql, unused -> waiting(0, text(sql), true));
        if (records.length == 1) {
            return statement.batch(connection, records);
        }
        SqlStatement block = statement.repeatedIn(WRITE_GROUP, BETWEEN_WRITES, records.length);
        List<String> counts = block.query(connection, (row, n) -> row.getString(1), records);
        return counts.get(0).chars().map(digit -> digit - '0').toArray();
    }
}
