package dev.idem.jdbc.internal;

import static dev.idem.jdbc.internal.PostgresSql.TRY_LOCK;
import static dev.idem.jdbc.internal.PostgresSql.parse;
import static dev.idem.jdbc.internal.PostgresSql.write;

import dev.idem.internal.support.Backoff;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.jdbc.internal.driver.TransactionMark;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * PostgreSQL. A lock timeout would abort the application's transaction, so a claim first tries an advisory lock on its
 * record, and writes no row if another transaction has that lock. A batch takes no such locks, so a claim that may meet
 * one runs with a {@link ShortLockWait}; see {@link PostgresBatch}.
 *
 * <p>Idem's own transactions are never SERIALIZABLE. In those of the application, a first call reads nothing from the
 * table (see {@link PostgresWrite}), so that it conflicts with no call that has another key.
 *
 * <p>Nobody sees a claim that was made in a transaction before the commit. Such a claim writes the record's final expiry
 * at once, if its ttl is long, and no namespace. The completion then changes no indexed column, which makes it a cheap
 * heap-only update. Should the work commit the connection itself and then fail, its record is in doubt but is not listed.
 */
final class PostgresDialect extends Dialect {

    /** How long a transaction may take and still keep the expiry that its claim wrote. */
    private static final long EXPIRY_SLACK_MILLIS = 1000;

    /** From this ttl on, the slack keeps a record for at most a thousandth longer than was asked. */
    private static final long MIN_TTL_FOR_FINAL_EXPIRY = 1000 * EXPIRY_SLACK_MILLIS;

    // The six pauses add up to about 65 ms, which outlasts another claim's read of the record.
    private static final int LOCK_TRIES = 6;
    private static final Backoff LOCK_BACKOFF = new Backoff(Duration.ofNanos(1_400_000), Duration.ofMillis(45));

    private static final SqlStatement HAS_LOCK = parse("SELECT " + TRY_LOCK);
    private static final SqlStatement SKIP_NONE =
            parse("SELECT id FROM idem_record WHERE id = :id FOR UPDATE SKIP LOCKED");
    private static final SqlStatement END_IF_SILENT =
            parse("SELECT set_config('idle_in_transaction_session_timeout', '2000', TRUE)");
    private static final SqlStatement READ_COMMITTED = parse("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");

    private static final PostgresWrite MARK_COMMIT_WITH_LOCK = write(RecordSql.MARK_COMMIT.standardText, TRY_LOCK);
    private static final PostgresWrite COMPLETE_KEEPING_EXPIRY = write("""
            UPDATE idem_record SET state = 'D', result = :result, lease_until = NULL, ttl = NULL, namespace = NULL,
                operation = NULL, caller = NULL, record_key = NULL, expires_at = GREATEST(expires_at, %1$s + :ttl)
            WHERE id = :id AND owner = :owner""", "");
    private static final PostgresWrite COMPLETE_LATER_KEEPING_EXPIRY = write("""
            UPDATE idem_record SET state = 'D', result = NULL, ttl = NULL, namespace = NULL, operation = NULL,
                caller = NULL, record_key = NULL, lease_until = %1$s + :lease,
                expires_at = GREATEST(expires_at, %1$s + :ttl)
            WHERE id = :id AND owner = :owner""", "");

    /** Changes nothing. It is a write because a SELECT would conflict with other SERIALIZABLE transactions. */
    private static final PostgresWrite CONFIRM_DONE_FOR_WHOLE_TTL = write("""
            UPDATE idem_record SET state = 'D'
            WHERE id = :id AND owner = :owner AND state = 'D' AND expires_at >= %1$s + :ttl""", "");

    /** An upsert cannot delete, so it lets the record expire. */
    private static final PostgresWrite RELEASE_KEY = new PostgresWrite(
            parse(RecordSql.RELEASE_KEY.standardText), write("""
            UPDATE idem_record SET owner = NULL, expires_at = 0
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner""", "").upsert());

    /** One of the statements of {@link PostgresClaims} for a single claim. */
    private record ClaimForm(RecordSql sql, boolean inGroup, boolean reads) {
        SqlStatement statement() {
            String write = PostgresSql.text(sql, inGroup) + " RETURNING TRUE AS won"
                    + (sql.marksItsTransaction() ? ", " + TransactionMark.EXPRESSION : "");
            return reads ? PostgresClaims.orRead(write) : PostgresClaims.alone(write);
        }
    }

    private final int defaultIsolation;
    private final long lockSpace;
    private final Map<RecordSql, PostgresWrite> writes =
            new ConcurrentHashMap<>(Map.of(RecordSql.RELEASE_KEY, RELEASE_KEY));
    private final Map<RecordSql, SqlStatement> groupStatements = new ConcurrentHashMap<>();
    private final Map<ClaimForm, SqlStatement> claimStatements = new ConcurrentHashMap<>();

    PostgresDialect(Set<Feature> features, int defaultIsolation, long lockSpace) {
        super(
                "schema-postgresql.sql",
                PostgresSql.CLOCK,
                NamespaceIndex.POSTGRESQL,
                features,
                sql -> PostgresSql.statement(sql, false));
        this.defaultIsolation = defaultIsolation;
        this.lockSpace = lockSpace;
    }

    /** Adds the features that work through the connection to those given. */
    static PostgresDialect of(Connection connection, Set<Feature> features, long lockSpace) throws SQLException {
        int isolation = connection.getTransactionIsolation();
        FeatureTrial trial = new FeatureTrial(connection, true);
        if (trial.works(on -> PostgresSql.statement(RecordSql.RELEASE_KEY, true).update(on, FeatureTrial.VALUES))) {
            features.add(Feature.GROUP_WRITE);
            features.add(Feature.GROUP_COMPLETION);
        }
        Parameters none = PostgresBatch.claimValues(List.of(), FeatureTrial.VALUES, false);
        if (trial.works(on -> PostgresBatch.CLAIM.query(on, (row, n) -> n, none))) {
            features.add(Feature.BULK_CLAIM);
            if (trial.works(FeatureTrial.query(parse("SELECT 1; SELECT 1")))) {
                features.add(Feature.SEVERAL_STATEMENTS);
            }
        }
        SqlStatement orRead = new ClaimForm(RecordSql.CLAIM_TOKEN, false, true).statement();
        if (trial.works(on -> PostgresClaims.claim(on, orRead, FeatureTrial.CLAIM, FeatureTrial.VALUES) == null)
                && trial.works(on -> PostgresClaims.claimGroup(on, List.of(), new Parameters[0]).length)) {
            features.add(Feature.CLAIM_OR_READ);
        }
        if (trial.works(FeatureTrial.query(SKIP_NONE))) {
            features.add(Feature.SKIP_LOCKED);
        }
        return new PostgresDialect(features, isolation, lockSpace);
    }

    /** What lets a batch's claim through also takes other statements that write in a WITH clause. */
    @Override
    public boolean writesTwoTablesAtOnce() {
        return has(Feature.BULK_CLAIM);
    }

    @Override
    boolean takesArrays() {
        return has(Feature.BULK_CLAIM);
    }

    @Override
    String withoutWaiting() {
        return has(Feature.SKIP_LOCKED) ? "SKIP LOCKED" : "NOWAIT";
    }

    /** Above READ COMMITTED, a concurrent write to any of its rows would fail the statement, so it needs a transaction. */
    @Override
    int renewUnlocked(Connection connection, List<Claim> claims) throws SQLException {
        Work<Integer> renewal = on -> has(Feature.BULK_CLAIM) && has(Feature.SKIP_LOCKED)
                ? PostgresBatch.RENEW_UNLOCKED.update(on, PostgresBatch.asArrays(List.of(parametersOfEach(claims))))
                : super.renewUnlocked(on, claims);
        if (defaultIsolation <= Connection.TRANSACTION_READ_COMMITTED) {
            return renewal.run(connection);
        }
        return inTransaction(connection, on -> {
            END_IF_SILENT.query(on, (row, n) -> n);
            return renewal.run(on);
        });
    }

    @Override
    public <T> Work<T> alone(Work<T> work) {
        return defaultIsolation == Connection.TRANSACTION_SERIALIZABLE
                ? connection -> inTransaction(connection, work)
                : work;
    }

    @Override
    public <T> T inTransaction(Connection connection, Work<T> work) throws SQLException {
        return inTransactionAt(READ_COMMITTED, connection, work);
    }

    @Override
    public Failure classify(SQLException e) {
        return switch (String.valueOf(e.getSQLState())) {
            case "23505" -> Failure.DUPLICATE_KEY;
            case "40001" -> Failure.SERIALIZATION_FAILURE;
            case "40P01" -> Failure.ABORTED_BY_CONFLICT; // deadlock
            case "55P03", "57014" -> Failure.ABORTED_BY_TIMEOUT; // lock timeout, statement cancelled
            case "25P02" -> Failure.ALREADY_ABORTED;
            default -> Failure.OTHER;
        };
    }

    /** A claim with a lease of zero writes no final expiry: its record is in doubt, and must stay so for the full time. */
    @Override
    public Parameters parameters(Claim claim) {
        Parameters values = super.parameters(claim)
                .with("lock", claim.id().high() ^ lockSpace)
                .with("gate", PostgresBatch.gateOf(claim) ^ lockSpace);
        return hasFinalExpiry(claim) && claim.times().lease() > 0
                ? values.with("lifetime", claim.times().ttl() + EXPIRY_SLACK_MILLIS)
                        .with("namespace", null)
                : values;
    }

    /** In a SERIALIZABLE transaction the read could conflict with other keys, so it is put off until nothing else is left. */
    @Override
    public @Nullable Found claim(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        if (has(Feature.CLAIM_OR_READ) && sql.beginsAClaim() && !isSerializable(claim)) {
            return claimIn(new ClaimForm(sql, false, true), connection, claim, values);
        }
        boolean written = sql.marksItsTransaction()
                ? claimIn(new ClaimForm(sql, false, false), connection, claim, values) != null
                        || claimPastGate(connection, RecordSql.CLAIM_NEW, claim, values)
                : tryClaim(connection, sql, claim, values) || claimPastGate(connection, sql, claim, values);
        return written ? Found.Signal.ACQUIRED : null;
    }

    @Override
    public @Nullable Found[] claimGroup(Connection connection, RecordSql sql, List<Claim> claims) throws SQLException {
        if (has(Feature.CLAIM_OR_READ) && claims.size() == 1) {
            return new @Nullable Found[] {
                claimIn(new ClaimForm(sql, true, true), connection, claims.get(0), parameters(claims.get(0)))
            };
        }
        return has(Feature.CLAIM_OR_READ) && sql == RecordSql.CLAIM_NEW
                ? PostgresClaims.claimGroup(connection, claims, parametersOfEach(claims))
                : super.claimGroup(connection, sql, claims);
    }

    private @Nullable Found claimIn(ClaimForm form, Connection connection, Claim claim, Parameters values)
            throws SQLException {
        return PostgresClaims.claim(
                connection, claimStatements.computeIfAbsent(form, ClaimForm::statement), claim, values);
    }

    /**
     * After a key's last statement has written nothing, only a closed gate may have been the reason, so it is tried again.
     * With SERIALIZABLE that is done after the first, since the caller would read the record next, and that read could conflict.
     */
    private boolean claimPastGate(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        RecordSql last =
                sql == RecordSql.CLAIM_NEW && isSerializable(claim) ? RecordSql.CLAIM_EXPIRED_OR_ABANDONED : sql;
        if ((last != RecordSql.CLAIM_EXPIRED_OR_ABANDONED && last != RecordSql.TAKE_OVER)
                || HAS_LOCK.query(connection, (row, n) -> row.getBoolean(1), values)
                        .contains(false)) {
            return false;
        }
        // A statement that has its record's lock passes a test of that same lock.
        Parameters pastGate = values.with("gate", values.get("lock"));
        Work<Boolean> write = on -> (last != RecordSql.TAKE_OVER && tryClaim(on, RecordSql.CLAIM_NEW, claim, pastGate))
                || tryClaim(on, last, claim, pastGate);
        Work<Boolean> withShortWait = on -> ShortLockWait.run(on, write);
        return claim.joined() ? withShortWait.run(connection) : inTransaction(connection, withShortWait);
    }

    private boolean tryClaim(Connection connection, RecordSql sql, Claim claim, Parameters values) throws SQLException {
        return (sql != RecordSql.CLAIM_NEW && isSerializable(claim))
                ? writeFor(claim, sql).claimByUpsert(connection, values)
                : statement(sql).update(connection, values) > 0;
    }

    @Override
    public boolean renewAll(Connection connection, List<Claim> claims) throws SQLException {
        return isSerializable(claims.get(0))
                ? writeFor(claims.get(0), RecordSql.RENEW_IN_TRANSACTION)
                        .writeEach(connection, true, parametersOfEach(claims))
                : super.renewAll(connection, claims);
    }

    @Override
    public int[] writeGroup(Connection connection, RecordSql sql, Parameters[] records) throws SQLException {
        return groupStatements
                .computeIfAbsent(sql, unused -> PostgresSql.statement(sql, true))
                .batch(connection, records);
    }

    /**
     * Marking a commit takes the advisory lock, or other claims would block on the row until the transaction ends. The
     * lock is only tried, because a repeat that waits for this record in a transaction keeps it for as long as it waits.
     */
    @Override
    public boolean writeAsOwner(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        int triesWithLock = sql == RecordSql.MARK_COMMIT_IN_TRANSACTION ? LOCK_TRIES : 0;
        for (int i = 0; i < triesWithLock; i++) {
            if (MARK_COMMIT_WITH_LOCK.writeEach(connection, isSerializable(claim), values)) {
                return true;
            }
            LockSupport.parkNanos(LOCK_BACKOFF.pause(i).toNanos());
        }
        return writeFor(claim, sql).writeEach(connection, isSerializable(claim), values);
    }

    @Override
    public void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {
        List<Parameters> records = List.of(parametersOfEach(claims));
        Parameters values = PostgresBatch.claimValues(records, records.get(0), hasFinalExpiry(claims.get(0)));
        // If the statement fails in a conflict, it has waited already, so no claim is to be tried again alone.
        Arrays.fill(answers, Found.Signal.BUSY);
        RowMapper<Found> answer = (row, n) -> answers[n] = RecordReader.foundInBatch(row);
        if (!claims.get(0).joined()) {
            PostgresBatch.CLAIM.query(connection, answer, values);
        } else if (has(Feature.SEVERAL_STATEMENTS)) {
            ShortLockWait.query(connection, PostgresBatch.CLAIM, answer, values);
        } else {
            ShortLockWait.run(
                    connection,
                    on -> !PostgresBatch.CLAIM.query(on, answer, values).isEmpty());
        }
    }

    /** Sends a statement per claim, since one over all ids would keep a plan that was made for an empty table. */
    @Override
    public boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        Claim first = claims.get(0);
        boolean serializable = isSerializable(first);
        boolean doneAlready = has(Feature.BULK_CLAIM)
                && hasFinalExpiry(first)
                && CONFIRM_DONE_FOR_WHOLE_TTL.writeEach(connection, serializable, parameters(first));
        return doneAlready
                || writeFor(first, RecordSql.COMPLETE).writeEach(connection, serializable, parametersOfEach(claims));
    }

    private PostgresWrite writeFor(Claim claim, RecordSql sql) {
        if (hasFinalExpiry(claim) && (sql == RecordSql.COMPLETE || sql == RecordSql.COMPLETE_LATER)) {
            return sql == RecordSql.COMPLETE ? COMPLETE_KEEPING_EXPIRY : COMPLETE_LATER_KEEPING_EXPIRY;
        }
        return writes.computeIfAbsent(sql, unused -> write(sql.standardText, PostgresSql.precondition(sql)));
    }

    private boolean isSerializable(Claim claim) {
        return claim.joined() && needsUpsertsInThisTransaction();
    }

    /** What lets a batch's claim through also takes the function that sets the mark. */
    @Override
    public long earlyCompletionMillis(Claim claim) {
        return has(Feature.CLAIM_OR_READ) && has(Feature.BULK_CLAIM) && hasFinalExpiry(claim) ? EXPIRY_SLACK_MILLIS : 0;
    }

    @Override
    public boolean showsEachRollback() {
        return true;
    }

    @Override
    public boolean needsUpsertsInThisTransaction() {
        Integer declared = TransactionSynchronizationManager.getCurrentTransactionIsolationLevel();
        return (declared == null ? defaultIsolation : declared) == Connection.TRANSACTION_SERIALIZABLE;
    }

    private static boolean hasFinalExpiry(Claim claim) {
        return claim.joined() && claim.times().ttl() >= MIN_TTL_FOR_FINAL_EXPIRY;
    }
}
