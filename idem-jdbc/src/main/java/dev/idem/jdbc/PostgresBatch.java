package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Label;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Claims a whole batch in one statement, through PostgreSQL's arrays. In a transaction, where no one sees them before the
 * commit, the records are written as done at once, so that a batch that succeeds need not touch them again.
 */
final class PostgresBatch {
    private static final int WAIT_SECONDS = 3;
    private static final String NOW = Dialect.POSTGRESQL.now;

    private static final String STANDS =
            "SELECT expires_at >= " + NOW + " + ? FROM idem_record WHERE id = ? AND owner = ? AND state = 'D'";

    private static final List<Function<Label, String>> LABEL_PARTS =
            List.of(Label::namespace, Label::operation, Label::caller, Label::key);

    private final Sql sql;
    private final String claimAsRunning;
    private final String claimAsDone;

    PostgresBatch(Sql sql) {
        this.sql = sql;
        this.claimAsRunning = statement(
                "lease_until, ttl, result, namespace, operation, caller, record_key",
                "'R', " + NOW + " + ?, ?, " + sql.freeFlag + ", namespace, operation, caller, record_key",
                sql.isAbandoned("r."));
        // A retry's own records are written anew, since the completion looks at one record and takes the rest to be
        // alike.
        this.claimAsDone =
                statement("result", "'D', ''::bytea", sql.isAbandoned("r.") + " OR r.owner = excluded.owner");
    }

    List<Found> claim(Connection connection, List<Claim> claims) throws SQLException {
        Claim first = claims.get(0);
        boolean done = sql.endsInPlace(first);
        List<Object> parameters = new ArrayList<>(List.of(
                claims.stream().map(claim -> claim.id().bytes()).toArray(byte[][]::new),
                claims.stream().mapToLong(Claim::owner).toArray(),
                claims.stream().map(claim -> claim.content().bytes()).toArray(byte[][]::new),
                claims.stream().map(claim -> claim.caller().bytes()).toArray(byte[][]::new)));
        for (Function<Label, String> part : LABEL_PARTS) {
            parameters.add(
                    done
                            ? new String[0]
                            : claims.stream().map(Claim::label).map(part).toArray(String[]::new));
        }
        parameters.add(sql.life(first));
        if (!done) {
            parameters.addAll(List.of(first.times().lease(), first.times().ttl(), Sql.flagOf(first)));
        }
        return Statements.query(
                connection,
                done ? claimAsDone : claimAsRunning,
                WAIT_SECONDS,
                Rows::foundInBatch,
                parameters.toArray());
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

    private String statement(String columns, String stateAndValues, String alsoReplaced) {
        String replace = Stream.of(Schema.COLUMNS.split(", ", -1))
                .filter(column -> !column.equals("id"))
                .map(column -> column + " = excluded." + column)
                .collect(Collectors.joining(", "));
        return "WITH wanted AS (SELECT * FROM unnest(?::bytea[], ?::bigint[], ?::bytea[], ?::bytea[],"
                + " ?::text[], ?::text[], ?::text[], ?::text[])"
                + " WITH ORDINALITY AS t (id, owner, content, reader, namespace, operation, caller, record_key, n)),"
                + " won AS (INSERT INTO idem_record AS r (id, version, owner, content, reader, expires_at, state, "
                + columns + ")"
                + " SELECT id, " + Sql.VERSION + ", owner, content, reader, " + NOW + " + ?, " + stateAndValues
                + " FROM wanted ORDER BY n ON CONFLICT (id) DO UPDATE SET " + replace
                + " WHERE r.expires_at <= " + NOW + " OR " + alsoReplaced + " RETURNING id)"
                // Columns of fixed size only: for any other the driver spends a round trip on the BEGIN before it.
                + " SELECT version, state = 'D' AS done, r.owner, lease_until, expires_at, " + NOW + " AS now,"
                + " result IS NOT NULL AS has_result, r.owner = wanted.owner AS own, " + sql.isAbandoned("r.")
                + " AS abandoned,"
                + " won.id IS NOT NULL AS won FROM wanted LEFT JOIN won USING (id)"
                // LIMIT keeps this a look-up by key, even in a plan that was made while the table was small.
                + " LEFT JOIN LATERAL (SELECT * FROM idem_record WHERE id = wanted.id AND won.id IS NULL LIMIT 1) r"
                + " ON TRUE ORDER BY n";
    }
}
