package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * PostgreSQL's claims that also read the record that is in their way, so that a repeat takes one round trip. A claim that writes
 * its row reads nothing. The read has the statement's snapshot, so it misses a record that was committed a moment ago.
 *
 * <p>Each parameter here must have a type that the driver knows. Otherwise the driver has the statement described, sees a column of
 * unbounded size, and from then on sends a round trip of its own before it. A null has no type, and with {@code
 * stringtype=unspecified} no text has one, so texts are sent in arrays.
 */
final class PostgresClaims {

    private static final Pattern TEXT_PARAMETER = Pattern.compile(":(namespace|operation|caller|key)\\b");

    private static final String COLUMNS =
            "version, state, owner, content, reader, result, lease_until, expires_at, token_until";

    /**
     * Claims new keys that have nothing to do with each other. The subqueries hide the arrays' lengths, with which the server
     * would plan each small group anew. LIMIT 1 keeps the join a look-up by key.
     */
    private static final SqlStatement CLAIM_GROUP = SqlStatement.parse(
            """
            WITH wanted AS (
                SELECT * FROM unnest((SELECT :id::bytea[]), (SELECT :owner::bigint[]), (SELECT :content::bytea[]),
                    (SELECT :reader::bytea[]), (SELECT :lease::bigint[]), (SELECT :lifetime::bigint[]), (SELECT :ttl::bigint[]),
                    (SELECT :namespace::text[]), (SELECT :operation::text[]), (SELECT :caller::text[]), (SELECT :key::text[]),
                    (SELECT :free::bigint[]), (SELECT :version::bigint[]), (SELECT :lock::bigint[]), (SELECT :gate::bigint[]))
                    WITH ORDINALITY
                    AS t (id, owner, content, reader, lease, lifetime, ttl, namespace, operation, caller, record_key, free,
                        version, own_lock, gate, n)),
            claimed AS (
                INSERT INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                    namespace, operation, caller, record_key, result, id, version, state)
                SELECT owner, content, reader, %1$s + lease, %1$s + lifetime, ttl,
                    namespace, operation, caller, record_key, CASE WHEN free = 1 THEN 'F'::bytea END, id, version, 'R'
                FROM wanted WHERE (SELECT %2$s) AND %3$s ON CONFLICT DO NOTHING RETURNING id, owner),
            tried AS (SELECT n, id, (id, owner) IN (SELECT id, owner FROM claimed) AS won FROM wanted)
            SELECT n, won, r.*, %1$s AS clock FROM tried LEFT JOIN LATERAL (
                SELECT %4$s FROM idem_record WHERE id = tried.id AND NOT won AND %5$s LIMIT 1) r ON TRUE""".formatted(
                            PostgresSql.CLOCK,
                            ShortLockWait.LIMIT,
                            PostgresBatch.LOCK_AND_TEST_GATE
                                    .replace(":lock", "own_lock")
                                    .replace(":gate", "gate"),
                            COLUMNS,
                            RecordSql.FITS_A_GROUP),
            0);

    private PostgresClaims() {}

    /** Makes a statement for {@link #claim} from a write that has {@code RETURNING TRUE AS won}. */
    static SqlStatement orRead(String write) {
        return alone("""
                WITH claimed AS (%s)
                SELECT FALSE AS won, %s, %s AS clock FROM idem_record WHERE id = :id AND NOT EXISTS (SELECT won FROM claimed)
                UNION ALL SELECT won, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM claimed""".formatted(write, COLUMNS, PostgresSql.CLOCK));
    }

    /** The same, but the statement reads nothing. */
    static SqlStatement alone(String write) {
        return SqlStatement.parse(TEXT_PARAMETER.matcher(write).replaceAll("($0::text[])[1]"), 0);
    }

    static @Nullable Found claim(Connection connection, SqlStatement statement, Claim claim, Parameters values)
            throws SQLException {
        Parameters typed = name -> switch (name) {
            case "namespace", "operation", "caller", "key" -> new String[] {(String) values.get(name)};
            default -> values.get(name);
        };
        List<Found> rows = statement.query(connection, (row, n) -> answer(claim, row), typed);
        return rows.isEmpty() ? null : rows.get(0);
    }

    static @Nullable Found[] claimGroup(Connection connection, List<Claim> claims, Parameters[] records)
            throws SQLException {
        @Nullable Found[] answers = new Found[claims.size()];
        CLAIM_GROUP.query(
                connection,
                (row, n) -> {
                    int index = row.getInt("n") - 1;
                    answers[index] = answer(claims.get(index), row);
                    return n;
                },
                PostgresBatch.asArrays(List.of(records)));
        return answers;
    }

    /** Where a group has found no record, the expiry reads as 0, and so the record as absent. */
    private static @Nullable Found answer(Claim claim, ResultSet row) throws SQLException {
        return row.getBoolean("won") ? Found.Signal.ACQUIRED : RecordReader.foundWithClaim(claim, row);
    }
}
