package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Label;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Claims a whole batch in one statement, through PostgreSQL's arrays. In a transaction, where no one sees them before the
 * commit, the records are written as done at once, so that a batch that succeeds need not touch them again.
 */
final class PostgresBatch {
    private static final int WAIT_SECONDS = 3;
    private static final String NOW = Dialect.POSTGRESQL.now;

    private static final String RUNNING = claim(
            "lease_until, ttl, namespace, operation, caller, record_key",
            "'R', " + NOW + " + ?, ?, ?, ?, ?, record_key");
    private static final String DONE = claim("result", "'D', ''::bytea");
    private static final String STANDS =
            "SELECT expires_at >= " + NOW + " + ? FROM idem_record WHERE id = ? AND owner = ? AND state = 'D'";

    private PostgresBatch() {}

    static List<Found> claim(Connection connection, Sql sql, List<Claim> claims) throws SQLException {
        Claim first = claims.get(0);
        boolean done = sql.endsInPlace(first);
        List<Object> parameters = new ArrayList<>(List.of(
                claims.stream().map(claim -> claim.id().bytes()).toArray(byte[][]::new),
                claims.stream().mapToLong(Claim::owner).toArray(),
                claims.stream().map(claim -> claim.content().bytes()).toArray(byte[][]::new),
                claims.stream()
                        .limit(done ? 0 : claims.size())
                        .map(claim -> claim.label().key())
                        .toArray(String[]::new),
                first.caller().bytes(),
                sql.life(first)));
        if (!done) {
            Label label = first.label();
            parameters.addAll(List.of(
                    first.times().lease(), first.times().ttl(), label.namespace(), label.operation(), label.caller()));
        }
        return Statements.query(
                connection, done ? DONE : RUNNING, WAIT_SECONDS, Rows::foundInBatch, parameters.toArray());
    }

    /** Returns whether records that were written as done still have their whole ttl ahead, going by one of them. */
    static boolean stands(Connection connection, Claim claim) throws SQLException {
        return Statements.query(
                        connection,
                        STANDS,
                        row -> row.getBoolean(1),
                        claim.times().ttl(),
                        claim.id().bytes(),
                        claim.owner())
                .contains(true);
    }

    private static String claim(String columns, String stateAndValues) {
        String replace = Stream.of(Schema.COLUMNS.split(", ", -1))
                .filter(column -> !column.equals("id"))
                .map(column -> column + " = excluded." + column)
                .collect(Collectors.joining(", "));
        return "WITH wanted AS (SELECT * FROM unnest(?::bytea[], ?::bigint[], ?::bytea[], ?::text[])"
                + " WITH ORDINALITY AS t (id, owner, content, record_key, n)),"
                + " won AS (INSERT INTO idem_record AS r (id, version, owner, content, reader, expires_at, state, "
                + columns + ")"
                + " SELECT id, " + Sql.VERSION + ", owner, content, ?, " + NOW + " + ?, " + stateAndValues
                + " FROM wanted ORDER BY n ON CONFLICT (id) DO UPDATE SET " + replace
                + " WHERE r.expires_at <= " + NOW + " RETURNING id)"
                // Columns of fixed size only: for any other the driver spends a round trip on the BEGIN before it.
                + " SELECT version, state = 'D' AS done, r.owner, lease_until, expires_at, " + NOW + " AS now,"
                + " won.id IS NOT NULL AS won FROM wanted LEFT JOIN won USING (id)"
                // LIMIT keeps this a look-up by key, even in a plan that was made while the table was small.
                + " LEFT JOIN LATERAL (SELECT * FROM idem_record WHERE id = wanted.id AND won.id IS NULL LIMIT 1) r"
                + " ON TRUE ORDER BY n";
    }
}
