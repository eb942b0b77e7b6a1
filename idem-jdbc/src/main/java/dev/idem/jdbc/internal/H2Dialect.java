package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.connection.Work;
import dev.idem.store.Claim;
import dev.idem.store.Store.Renewal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** H2, which takes every statement as {@link RecordSql} has it. It runs in this JVM, so it has no round trips to save. */
final class H2Dialect extends Dialect {

    /** The local time, less the zone's offset. Druid's wall filter cannot parse H2's {@code EXTRACT(EPOCH ...)}. */
    private static final String CLOCK = """
            (DATEDIFF('MILLISECOND', '1970-01-01', CURRENT_TIMESTAMP) - 1000 * DATEDIFF('TIMEZONE_SECOND',
                CAST('1970-01-01 00:00:00Z' AS TIMESTAMP WITH TIME ZONE), CURRENT_TIMESTAMP))""";

    H2Dialect(Set<Feature> features) {
        super(
                "schema-h2.sql",
                CLOCK,
                NamespaceIndex.H2,
                features,
                sql -> SqlStatement.parse(sql.standardText.formatted(CLOCK), 0));
    }

    /** H2 runs a locking subquery anew for each row of an UPDATE, so each claim gets a statement of its own. */
    @Override
    public List<Renewal> renewEach(Connection connection, List<Claim> claims) throws SQLException {
        List<Renewal> answers = new ArrayList<>();
        for (Claim claim : claims) {
            answers.addAll(super.renewEach(connection, List.of(claim)));
        }
        return answers;
    }

    /** H2 can set the isolation of a session only, so it is set back. No proxy shares H2's sessions among clients. */
    @Override
    public <T> T inTransaction(Connection connection, Work<T> work) throws SQLException {
        int isolation = connection.getTransactionIsolation();
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        try {
            return super.inTransaction(connection, work);
        } finally {
            connection.setTransactionIsolation(isolation);
        }
    }

    /** H2's clock stands still for a whole transaction, which would shorten a ttl, so the JVM's time is sent too. */
    @Override
    public SqlStatement.Parameters parameters(Claim claim) {
        return super.parameters(claim).with("earliest_now", earliestNow());
    }

    @Override
    public long earliestNow() {
        return System.currentTimeMillis();
    }

    @Override
    public Failure classify(SQLException e) {
        return switch (String.valueOf(e.getSQLState())) {
            case "23505" -> Failure.DUPLICATE_KEY;
            case "HYT00", "90131" -> Failure.ROW_LOCKED; // lock timeout, concurrent update
            case "40001" -> Failure.ABORTED_BY_CONFLICT; // deadlock
            case "57014" -> Failure.ABORTED_BY_TIMEOUT;
            default -> Failure.OTHER;
        };
    }
}
