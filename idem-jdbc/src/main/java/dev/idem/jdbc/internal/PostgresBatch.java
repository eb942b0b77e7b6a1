package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import java.util.List;
import java.util.stream.Stream;

/**
 * PostgreSQL's statements on many records, which it is given as arrays.
 *
 * <p>Design note. A single claim tells others of its uncommitted row with an advisory lock on the record. As many for a batch
 * would fill the server's lock table. So a batch takes shared locks on its operation's few <em>gates</em>, and then tests
 * each record's lock. A single claim takes its record's lock, and then tests its gate. Of two that meet, one therefore sees
 * the other. A test takes a session's lock and frees it within one expression, so nothing stays behind.
 */
final class PostgresBatch {

    /** True if the statement has got its record's lock, and no batch of its operation is open in another transaction. */
    static final String LOCK_AND_TEST_GATE = """
            CASE WHEN NOT pg_try_advisory_xact_lock(:lock) THEN FALSE
                WHEN pg_try_advisory_lock(:gate) THEN pg_advisory_unlock(:gate) ELSE FALSE END""";

    /** Two single claims that test one gate in the same microsecond take each other for a batch. Several make that rare. */
    private static final int GATES = 8;

    private static final String INSERT = """
            INSERT INTO idem_record AS r (id, version, owner, content, reader, expires_at, state, lease_until, ttl,
                result, namespace, operation, caller, record_key)
            SELECT id, 1, owner, content, reader, %1$s + :lifetime, CASE WHEN :done THEN 'D' ELSE 'R' END,
                CASE WHEN NOT :done THEN %1$s + :lease END, CASE WHEN NOT :done THEN :ttl END,
                CASE WHEN :done THEN ''::bytea WHEN :free = 1 THEN 'F'::bytea END,
                namespace, operation, caller, record_key""".formatted(PostgresSql.CLOCK);

    private static final String CLAIMABLE =
            "(r.expires_at <= %1$s OR (r.version = 1 AND r.state = 'R' AND r.result IS NOT NULL AND r.lease_until <= %1$s))"
                    .formatted(PostgresSql.CLOCK);

    /**
     * Claims a batch, and fails after a {@link ShortLockWait} for an overlapping one. With {@code :done} it writes the records
     * as done at once, even those from this owner's earlier try, so that their completion need check only one of them.
     *
     * <p>It replaces rows in a step of its own, because DO UPDATE locks even a row that it leaves alone, and would hold up
     * that row's owner. It returns only columns of fixed size, since for any other the driver sends BEGIN in a round trip of
     * its own. LIMIT 1 keeps the join a look-up by key, even in a plan that was made while the table was small.
     */
    static final SqlStatement CLAIM =
            SqlStatement.parse("""
            WITH wanted AS (
                SELECT t.*, CASE WHEN NOT (SELECT %4$s) THEN FALSE WHEN pg_advisory_xact_lock_shared(gate) IS NULL THEN FALSE
                    WHEN pg_try_advisory_lock_shared(own_lock) THEN pg_advisory_unlock_shared(own_lock) ELSE FALSE END AS unheld
                FROM unnest(:id::bytea[], :owner::bigint[], :content::bytea[], :reader::bytea[], :namespace::text[],
                    :operation::text[], :caller::text[], :key::text[], :lock::bigint[], :gate::bigint[]) WITH ORDINALITY
                    AS t (id, owner, content, reader, namespace, operation, caller, record_key, own_lock, gate, n)),
            inserted AS (%2$s FROM wanted WHERE unheld ORDER BY n ON CONFLICT DO NOTHING RETURNING id),
            tried AS (SELECT wanted.*, id IN (SELECT id FROM inserted) AS is_new FROM wanted),
            seen AS (
                SELECT tried.*, r.version, r.state = 'D' AS done, r.owner AS holder, r.lease_until, r.expires_at,
                    r.result IS NOT NULL AS has_result, r.owner = tried.owner AS own, %3$s AS claimable
                FROM tried LEFT JOIN LATERAL (SELECT * FROM idem_record WHERE id = tried.id AND NOT is_new LIMIT 1) r ON TRUE),
            replaced AS (%2$s FROM seen WHERE (unheld AND claimable) OR (:done AND own) ORDER BY n
                ON CONFLICT (id) DO UPDATE SET version = excluded.version, state = excluded.state,
                    expires_at = excluded.expires_at, owner = excluded.owner, content = excluded.content,
                    reader = excluded.reader, lease_until = excluded.lease_until, token_until = excluded.token_until,
                    ttl = excluded.ttl, namespace = excluded.namespace, operation = excluded.operation,
                    caller = excluded.caller, record_key = excluded.record_key, result = excluded.result
                WHERE %3$s OR (:done AND r.owner = excluded.owner) RETURNING id)
            SELECT version, done, holder AS owner, lease_until, %1$s AS clock, has_result, own,
                is_new OR id IN (SELECT id FROM replaced) AS won, claimable IS NOT FALSE AS absent
            FROM seen ORDER BY n""".formatted(PostgresSql.CLOCK, INSERT, CLAIMABLE, ShortLockWait.LIMIT), 0);

    /** It inserts nothing, since it has locked each row. The planner would give an UPDATE with a join a scan of the table. */
    static final SqlStatement RENEW_UNLOCKED = SqlStatement.parse("""
            INSERT INTO idem_record (id, version, state, lease_until, expires_at)
            SELECT r.id, 1, 'R', %1$s + t.lease, %1$s + t.lifetime
            FROM unnest(:id::bytea[], :owner::bigint[], :lease::bigint[], :lease_and_doubt::bigint[])
                WITH ORDINALITY AS t (id, owner, lease, lifetime, n)
                JOIN LATERAL (SELECT id FROM idem_record WHERE id = t.id AND owner = t.owner AND state = 'R'
                    AND expires_at + 0 > %1$s LIMIT 1 FOR UPDATE SKIP LOCKED) r ON TRUE
            ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, expires_at = excluded.expires_at""".formatted(PostgresSql.CLOCK), 0);

    private PostgresBatch() {}

    /** Returns the key of the advisory lock that a batch with this claim holds. Its high half is "idem" in ASCII. */
    static long gateOf(Claim claim) {
        int hash = 31 * claim.label().namespace().hashCode()
                + claim.label().operation().hashCode();
        return 0x6964656DL << 32
                | Integer.toUnsignedLong(hash * GATES + Math.floorMod(claim.id().low(), GATES));
    }

    /** Returns the values for {@link #CLAIM}: an array for what differs between the records, and the rest as shared. */
    static Parameters claimValues(List<Parameters> records, Parameters shared, boolean done) {
        return name -> switch (name) {
            case "id", "content", "reader", "owner", "lock", "gate" -> array(records, name);
            // A done record has no label, and unnest fills the column of an empty array with NULL.
            case "namespace", "operation", "caller", "key" -> array(done ? List.of() : records, name);
            case "done" -> done;
            default -> shared.get(name);
        };
    }

    static Parameters asArrays(List<Parameters> records) {
        return name -> array(records, name);
    }

    private static Object array(List<Parameters> records, String name) {
        Stream<Object> column = records.stream().map(each -> each.get(name));
        return switch (name) {
            case "id", "content", "reader" -> column.toArray(byte[][]::new);
            case "namespace", "operation", "caller", "key" -> column.toArray(String[]::new);
            default ->
                column.map(Number.class::cast).mapToLong(Number::longValue).toArray();
        };
    }
}
