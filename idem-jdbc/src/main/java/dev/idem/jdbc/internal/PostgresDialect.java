package dev.idem.jdbc.internal;

import dev.idem.internal.support.Backoff;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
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
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * PostgreSQL. A lock timeout would abort the application's transaction, so a claim first tries an advisory lock on its
 * record, and writes no row if another transaction has that lock. A statement sets a lock timeout only in the
 * transaction of a group commit.
 *
 * <p>Idem's own transactions are never SERIALIZABLE. In those of the application, a first call reads nothing from the
 * table (see {@link PostgresWrite}), so that it conflicts with no call that has another key.
 *
 * <p>Nobody sees a claim that was made in a transaction before the commit. Such a claim writes the record's final expiry
 * at once, if its ttl is long. The completion then changes no indexed column, which makes it a cheap heap-only update.
 */
final class PostgresDialect extends Dialect {

    private static final String CLOCK = "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)";

    /** How long a transaction may take and still keep the expiry that its claim wrote. */
    private static final long EXPIRY_SLACK_MILLIS = 1000;

    /** From this ttl on, the slack keeps a record for at most a thousandth longer than was asked. */
    private static final long MIN_TTL_FOR_FINAL_EXPIRY = 1000 * EXPIRY_SLACK_MILLIS;

    // The six pauses add up to about 65 ms, which outlasts another claim's read of the record.
    private static final int LOCK_TRIES = 6;
    private static final Backoff LOCK_BACKOFF = new Backoff(Duration.ofNanos(1_400_000), Duration.ofMillis(45));

    private static final String TRY_LOCK = "pg_try_advisory_xact_lock(:lock)";
    private static final String LIMIT_WAIT = "set_config('lock_timeout', '50', TRUE) IS NOT NULL";
    private static final SqlStatement SKIP_NONE = parse("SELECT id FROM idem_record WHERE id = :id FOR UPDATE SKIP LOCKED");
private static final SqlStatement END_IF_SILENT = parse("SELECT set_config('idle_in_transaction_session_timeout', '2000', TRUE)");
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

    /**
     * Claims a batch, given as arrays. It waits up to 3 seconds for an overlapping one, because an advisory lock for each
     * record would fill the server's lock table. With {@code :done} it writes the records as done at once, even those
     * from this owner's earlier try, so that {@link #completeAll} need check only one of them.
     *
     * <p>It returns only columns of fixed size, since for any other the driver sends BEGIN in a round trip of its own.
     * LIMIT 1 keeps the last join a look-up by key, even in a plan that was made while the table was small.
     */
    private static final SqlStatement CLAIM_ALL = SqlStatement.parse("""
            WITH wanted AS (
                SELECT * FROM unnest(:id::bytea[], :owner::bigint[], :content::bytea[], :reader::bytea[],
                    :namespace::text[], :operation::text[], :caller::text[], :key::text[])
                WITH ORDINALITY AS t (id, owner, content, reader, namespace, operation, caller, record_key, n)),
            won AS (
                INSERT INTO idem_record AS r (id, version, owner, content, reader, expires_at, state, lease_until, ttl,
                    result, namespace, operation, caller, record_key)
                SELECT id, 1, owner, content, reader, %1$s + :lifetime, CASE WHEN :done THEN 'D' ELSE 'R' END,
                    CASE WHEN NOT :done THEN %1$s + :lease END, CASE WHEN NOT :done THEN :ttl END,
                    CASE WHEN :done THEN ''::bytea WHEN :free = 1 THEN 'F'::bytea END,
                    namespace, operation, caller, record_key
                FROM wanted ORDER BY n
                ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state,
                    expires_at = excluded.expires_at, owner = excluded.owner, content = excluded.content,
                    reader = excluded.reader, lease_until = excluded.lease_until, token_until = excluded.token_until,
                    ttl = excluded.ttl, namespace = excluded.namespace, operation = excluded.operation,
                    caller = excluded.caller, record_key = excluded.record_key, result = excluded.result
                WHERE r.expires_at <= %1$s OR (:done AND r.owner = excluded.owner)
                    OR (r.version = 1 AND r.state = 'R' AND r.result IS NOT NULL AND r.lease_until <= %1$s)
                RETURNING id)
            SELECT version, state = 'D' AS done, r.owner, lease_until, expires_at, %1$s AS clock,
                result IS NOT NULL AS has_result, r.owner = wanted.owner AS own, won.id IS NOT NULL AS won,
                (r.version = 1 AND r.state = 'R' AND r.result IS NOT NULL AND r.lease_until <= %1$s) AS abandoned
            FROM wanted LEFT JOIN won USING (id)
                LEFT JOIN LATERAL (SELECT * FROM idem_record WHERE id = wanted.id AND won.id IS NULL LIMIT 1) r ON TRUE
            ORDER BY n""".formatted(CLOCK), 3);

    private final int defaultIsolation;
    private final long lockSpace;
    private final Map<RecordSql, PostgresWrite> writes =
            new ConcurrentHashMap<>(Map.of(RecordSql.RELEASE_KEY, RELEASE_KEY));
    private final Map<RecordSql, SqlStatement> groupStatements = new ConcurrentHashMap<>();

    PostgresDialect(Set<Feature> features, int defaultIsolation, long lockSpace) { super("schema-postgresql.sql", CLOCK, features, sql -> ownStatement(sql, false));
        this.defaultIsolation = defaultIsolation;
        this.lockSpace = lockSpace;
    }

    /** Adds the features that work through the connection to those given. */
    static PostgresDialect of(Connection connection, Set<Feature> features, long lockSpace) throws SQLException {
        int isolation = connection.getTransactionIsolation();
        FeatureTrial trial = new FeatureTrial(connection, true);
        if (trial.works(on -> ownStatement(RecordSql.RELEASE_KEY, true).update(on, FeatureTrial.VALUES))) {
            features.add(Feature.GROUP_WRITE);
        }
        if (trial.works(on -> CLAIM_ALL.query(on, (row, n) -> n, arrays(List.of(), FeatureTrial.VALUES, false)))) {
            features.add(Feature.BULK_CLAIM);
        }
        if (trial.works(FeatureTrial.query(SKIP_NONE))) {
            features.add(Feature.SKIP_LOCKED);
        }
        return new PostgresDialect(features, isolation, lockSpace);
    }

    private static SqlStatement ownStatement(RecordSql sql, boolean inGroup) {
        String tests = Stream.of(inGroup ? LIMIT_WAIT : "", precondition(sql))
                .filter(test -> !test.isEmpty())
                .collect(Collectors.joining(" AND "));
        String insert = switch (sql) {
            case ISSUE_TOKEN ->
                "INSERT INTO idem_record (id, version, state, expires_at) SELECT :id, 1, 'I', %1$s + :ttl";
            case CLAIM_NEW -> """
                    INSERT INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                        namespace, operation, caller, record_key, result, id, version, state)
                    SELECT :owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                        :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN X'46' END, :id, 1, 'R'""";
            case CREATE_COUNTER -> sql.standardText;
            default -> null;
        };
        return insert != null
                ? parse(insert + (tests.isEmpty() ? "" : " WHERE " + tests) + " ON CONFLICT DO NOTHING")
                : parse(sql.standardText + (tests.isEmpty() ? "" : " AND " + tests));
    }

    private static String precondition(RecordSql sql) {
        return switch (sql) {
            case CLAIM_NEW, CLAIM_EXPIRED_OR_ABANDONED, CLAIM_TOKEN, SPEND_TOKEN, TAKE_OVER -> TRY_LOCK;
            default -> "";
        };
    }

    private static SqlStatement parse(String text) {
        return SqlStatement.parse(inOwnWords(text), 0);
    }

    private static PostgresWrite write(String update, String precondition) {
        return PostgresWrite.of(inOwnWords(update), precondition);
    }

    /** To PostgreSQL, {@code X'46'} is a string of bits and not of bytes. */
    private static String inOwnWords(String text) {
        return text.formatted(CLOCK).replace("X'46'", "'F'::bytea");
    }

    @Override
    String withoutWaiting() {
        return has(Feature.SKIP_LOCKED) ? "SKIP LOCKED" : "NOWAIT";
    }

    /** Above READ COMMITTED, a concurrent write to any of its rows would fail the statement, so it needs a transaction. */
    @Override
    <T> T commitAtOnce(Connection connection, Work<T> statement) throws SQLException {
        if (defaultIsolation <= Connection.TRANSACTION_READ_COMMITTED) {
            return statement.run(connection);
        }
        return inTransaction(connection, on -> {
            END_IF_SILENT.query(on, (row, n) -> n);
            return statement.run(on);
        });
    }

    @Override
    public <T> Work<T> alone(Work<T> work) {
        return defaultIsolation == Connection.TRANSACTION_SERIALIZABLE ? connection -> inTransaction(connection, work) : work;
    }

    /** {@code setTransactionIsolation} would change the session, which PgBouncer then lends to other clients. */
    @Override
    public <T> T inTransaction(Connection connection, Work<T> work) throws SQLException {
        if (!connection.getAutoCommit()) {
            // The pool's test query may have begun a transaction, whose isolation can no longer be set.
            connection.commit();
        }
        return super.inTransaction(connection, on -> {
            READ_COMMITTED.update(on);
            return work.run(on);
        });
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
        Parameters values = super.parameters(claim).with("lock", claim.id().high() ^ lockSpace);
        return hasFinalExpiry(claim) && claim.times().lease() > 0
                ? values.with("lifetime", claim.times().ttl() + EXPIRY_SLACK_MILLIS)
                : values;
    }

    /** With SERIALIZABLE, an expired record is claimed before the caller reads it, since that read could conflict. */
    @Override
    public boolean claim(Connection connection, RecordSql sql, Claim claim, Parameters values) throws SQLException {
        if (!isSerializable(claim)) {
            return super.claim(connection, sql, claim, values);
        }
        return sql == RecordSql.CLAIM_NEW
                ? super.claim(connection, sql, claim, values)
                        || claim(connection, RecordSql.CLAIM_EXPIRED_OR_ABANDONED, claim, values)
                : writeFor(claim, sql).claimByUpsert(connection, values);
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
                .computeIfAbsent(sql, unused -> ownStatement(sql, true))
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
        Parameters values = arrays(records, records.get(0), hasFinalExpiry(claims.get(0)));
        // If the statement fails in a conflict, it has waited already, so no claim is to be tried again alone.
        Arrays.fill(answers, Found.Signal.BUSY);
        CLAIM_ALL.query(connection, (row, n) -> answers[n] = RecordReader.foundInBatch(row), values);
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
        return writes.computeIfAbsent(sql, unused -> write(sql.standardText, precondition(sql)));
    }

    private boolean isSerializable(Claim claim) {
        if (!claim.joined()) {
            return false;
        }
        Integer declared = TransactionSynchronizationManager.getCurrentTransactionIsolationLevel();
        return (declared == null ? defaultIsolation : declared) == Connection.TRANSACTION_SERIALIZABLE;
    }

    private static boolean hasFinalExpiry(Claim claim) {
        return claim.joined() && claim.times().ttl() >= MIN_TTL_FOR_FINAL_EXPIRY;
    }

    /** Returns the values for {@link #CLAIM_ALL}: an array for what differs between the records, and the rest as shared. */
    private static Parameters arrays(List<Parameters> records, Parameters shared, boolean done) {
        return name -> {
            Stream<Object> column = records.stream().map(each -> each.get(name));
            return switch (name) {
                case "id", "content", "reader" -> column.toArray(byte[][]::new);
                case "owner" -> column.mapToLong(Long.class::cast).toArray();
                // A done record has no label, and unnest fills the column of an empty array with NULL.
                case "namespace", "operation", "caller", "key" -> done ? new String[0] : column.toArray(String[]::new);
                case "done" -> done;
                default -> shared.get(name);
            };
        };
    }
}
