package dev.idem.jdbc;

import dev.idem.internal.support.Backoff;
import dev.idem.jdbc.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * PostgreSQL. A lock timeout would abort the application's transaction, so a claim first tries an advisory lock on its
 * record, and writes no row if another transaction has that lock. A statement sets a lock timeout only with {@code
 * :grouped}, when it runs in the transaction of a {@link GroupCommit}.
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

    private static final SqlStatement MARK_COMMIT_WITH_LOCK = parse("""
            UPDATE idem_record SET result = NULL, lease_until = %1$s + :lease, expires_at = %1$s + :lease_and_doubt
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner AND state = 'R'
                AND pg_try_advisory_xact_lock(:lock)""");
    private static final SqlStatement COMPLETE_KEEPING_EXPIRY = parse("""
            UPDATE idem_record SET state = 'D', result = :result, lease_until = NULL, ttl = NULL, namespace = NULL,
                operation = NULL, caller = NULL, record_key = NULL, expires_at = GREATEST(expires_at, %1$s + :ttl)
            WHERE id = :id AND owner = :owner""");
    private static final SqlStatement COMPLETE_LATER_KEEPING_EXPIRY = parse("""
            UPDATE idem_record SET state = 'D', result = NULL, ttl = NULL, namespace = NULL, operation = NULL,
                caller = NULL, record_key = NULL, lease_until = %1$s + :lease,
                expires_at = GREATEST(expires_at, %1$s + :ttl)
            WHERE id = :id AND owner = :owner""");
    private static final SqlStatement IS_DONE_FOR_WHOLE_TTL = parse("""
            SELECT expires_at >= %1$s + :ttl FROM idem_record WHERE id = :id AND owner = :owner AND state = 'D'""");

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

    PostgresDialect() {
        super("schema-postgresql.sql", true, sql -> parse(text(sql)));
    }

    private static String text(RecordSql sql) {
        return switch (sql) {
            case ISSUE_TOKEN -> """
                    INSERT INTO idem_record (id, version, state, expires_at) SELECT :id, 1, 'I', %1$s + :ttl
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                    ON CONFLICT DO NOTHING""";
            case CLAIM_NEW -> """
                    INSERT INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                        namespace, operation, caller, record_key, result, id, version, state)
                    SELECT :owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                        :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN 'F'::bytea END, :id, 1, 'R'
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND pg_try_advisory_xact_lock(:lock) ON CONFLICT DO NOTHING""";
            case CLAIM_EXPIRED_OR_ABANDONED -> """
                    UPDATE idem_record SET token_until = NULL, version = 1, state = 'R', owner = :owner,
                        content = :content, reader = :reader, lease_until = %1$s + :lease,
                        expires_at = %1$s + :lifetime, ttl = :ttl, namespace = :namespace, operation = :operation,
                        caller = :caller, record_key = :key, result = CASE WHEN :free = 1 THEN 'F'::bytea END
                    WHERE id = :id AND (expires_at + 0 <= %1$s
                        OR (version = 1 AND state = 'R' AND result IS NOT NULL AND lease_until <= %1$s))
                        AND pg_try_advisory_xact_lock(:lock)""";
            case CLAIM_TOKEN -> """
                    UPDATE idem_record SET token_until = COALESCE(token_until, expires_at), version = 1, state = 'R',
                        owner = :owner, content = :content, reader = :reader, lease_until = %1$s + :lease,
                        expires_at = %1$s + :lifetime, ttl = :ttl, namespace = :namespace, operation = :operation,
                        caller = :caller, record_key = :key, result = CASE WHEN :free = 1 THEN 'F'::bytea END
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND id = :id AND expires_at + 0 > %1$s AND version = 1 AND (state = 'I'
                        OR (state = 'R' AND result IS NOT NULL AND lease_until <= %1$s AND token_until > %1$s))
                        AND pg_try_advisory_xact_lock(:lock)""";
            case SPEND_TOKEN -> """
                    UPDATE idem_record SET token_until = COALESCE(token_until, expires_at),
                        expires_at = COALESCE(token_until, expires_at), state = 'D', owner = :owner, content = :content,
                        reader = :reader, result = NULL, lease_until = NULL, ttl = NULL, namespace = NULL,
                        operation = NULL, caller = NULL, record_key = NULL
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND id = :id AND expires_at + 0 > %1$s AND version = 1 AND (state = 'I'
                        OR (state = 'R' AND result IS NOT NULL AND lease_until <= %1$s AND token_until > %1$s))
                        AND pg_try_advisory_xact_lock(:lock)""";
            case TAKE_OVER -> """
                    UPDATE idem_record SET version = 1, state = 'R', owner = :owner, content = :content,
                        reader = :reader, lease_until = %1$s + :lease, expires_at = %1$s + :lifetime, ttl = :ttl,
                        namespace = :namespace, operation = :operation, caller = :caller, record_key = :key, result = NULL
                    WHERE id = :id AND expires_at + 0 > %1$s AND owner = :previous_owner AND state = 'R'
                        AND result IS NULL AND lease_until <= %1$s AND pg_try_advisory_xact_lock(:lock)""";
            case RENEW_IN_TRANSACTION -> """
                    UPDATE idem_record SET version = 1, state = 'R', owner = :owner, content = :content,
                        reader = :reader, lease_until = %1$s + :lease, expires_at = %1$s + :lifetime, ttl = :ttl,
                        namespace = :namespace, operation = :operation, caller = :caller, record_key = :key,
                        result = CASE WHEN :free = 1 THEN 'F'::bytea END
                    WHERE id = :id AND owner = :owner""";
            case COMPLETE -> """
                    UPDATE idem_record SET state = 'D', result = :result, lease_until = NULL, ttl = NULL,
                        namespace = NULL, operation = NULL, caller = NULL, record_key = NULL, expires_at = %1$s + :ttl
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND id = :id AND expires_at + 0 > %1$s AND owner = :owner""";
            case RELEASE_KEY -> """
                    DELETE FROM idem_record
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND id = :id AND expires_at + 0 > %1$s AND owner = :owner""";
            case RELEASE_TOKEN -> """
                    UPDATE idem_record SET state = 'I', expires_at = token_until, owner = NULL, content = NULL,
                        reader = NULL, result = NULL, lease_until = NULL, ttl = NULL, namespace = NULL,
                        operation = NULL, caller = NULL, record_key = NULL
                    WHERE CASE WHEN :grouped THEN set_config('lock_timeout', '50', TRUE) IS NOT NULL ELSE TRUE END
                        AND id = :id AND expires_at + 0 > %1$s AND owner = :owner""";
            case CREATE_COUNTER -> """
                    INSERT INTO idem_record (id, version, state, expires_at, owner)
                    SELECT :id, 1, 'C', 9223372036854775807, 0 ON CONFLICT DO NOTHING""";
            default -> sql.standardText;
        };
    }

    private static SqlStatement parse(String text) {
        return SqlStatement.parse(text.formatted(CLOCK), 0);
    }

    @Override
    Failure classify(SQLException e) {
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
    Parameters parameters(Claim claim) {
        return hasFinalExpiry(claim) && claim.times().lease() > 0
                ? super.parameters(claim).with("lifetime", claim.times().ttl() + EXPIRY_SLACK_MILLIS)
                : super.parameters(claim);
    }

    /**
     * Marking a commit takes the advisory lock, or other claims would block on the row until the transaction ends. The
     * lock is only tried, because a repeat that waits for this record in a transaction keeps it for as long as it waits.
     */
    @Override
    boolean writeAsOwner(Connection connection, RecordSql sql, Claim claim, Parameters values) throws SQLException {
        int triesWithLock = sql == RecordSql.MARK_COMMIT_IN_TRANSACTION ? LOCK_TRIES : 0;
        for (int i = 0; i < triesWithLock; i++) {
            if (MARK_COMMIT_WITH_LOCK.update(connection, values) > 0) {
                return true;
            }
            LockSupport.parkNanos(LOCK_BACKOFF.pause(i).toNanos());
        }
        return statementFor(claim, sql).update(connection, values) > 0;
    }

    @Override
    void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {
        boolean done = hasFinalExpiry(claims.get(0));
        Parameters[] records = parametersOfEach(claims);
        Parameters values = name -> switch (name) {
            case "id", "content", "reader" -> column(records, name).toArray(byte[][]::new);
            case "owner" -> claims.stream().mapToLong(Claim::owner).toArray();
            // A done record has no label, and unnest fills the column of an empty array with NULL.
            case "namespace", "operation", "caller", "key" ->
                done ? new String[0] : column(records, name).toArray(String[]::new);
            case "done" -> done;
            default -> records[0].get(name);
        };
        // If the statement fails in a conflict, it has waited already, so no claim is to be tried again alone.
        Arrays.fill(answers, Found.Signal.BUSY);
        CLAIM_ALL.query(connection, (row, n) -> answers[n] = RecordReader.foundInBatch(row), values);
    }

    /** Sends a statement per claim, since one over all ids would keep a plan that was made for an empty table. */
    @Override
    boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        Claim first = claims.get(0);
        boolean doneAlready = hasFinalExpiry(first)
                && IS_DONE_FOR_WHOLE_TTL
                        .query(connection, (row, n) -> row.getBoolean(1), parameters(first))
                        .contains(true);
        return doneAlready || statementFor(first, RecordSql.COMPLETE).updateEach(connection, parametersOfEach(claims));
    }

    private SqlStatement statementFor(Claim claim, RecordSql sql) {
        return switch (sql) {
            case COMPLETE -> hasFinalExpiry(claim) ? COMPLETE_KEEPING_EXPIRY : statement(sql);
            case COMPLETE_LATER -> hasFinalExpiry(claim) ? COMPLETE_LATER_KEEPING_EXPIRY : statement(sql);
            default -> statement(sql);
        };
    }

    private static boolean hasFinalExpiry(Claim claim) {
        return claim.joined() && claim.times().ttl() >= MIN_TTL_FOR_FINAL_EXPIRY;
    }

    private static Stream<Object> column(Parameters[] records, String name) {
        return Stream.of(records).map(parameters -> parameters.get(name));
    }
}
