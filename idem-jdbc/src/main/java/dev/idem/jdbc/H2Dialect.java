package dev.idem.jdbc;

import dev.idem.store.Claim;
import java.sql.SQLException;

/** H2, which takes every statement as {@link RecordSql} has it. It runs in this JVM, so it has no round trips to save. */
final class H2Dialect extends Dialect {

    private static final String CLOCK = "CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) * 1000 AS BIGINT)";

    H2Dialect() {
        super("schema-h2.sql", false, sql -> SqlStatement.parse(sql.standardText.formatted(CLOCK), 0));
    }

    /** H2's clock stands still for a whole transaction, which would shorten a ttl, so the JVM's time is sent too. */
    @Override
    SqlStatement.Parameters parameters(Claim claim) {
        return super.parameters(claim).with("earliest_now", System.currentTimeMillis());
    }

    @Override
    Failure classify(SQLException e) {
        return switch (String.valueOf(e.getSQLState())) {
            case "23505" -> Failure.DUPLICATE_KEY;
            case "HYT00", "90131" -> Failure.ROW_LOCKED; // lock timeout, concurrent update
            case "40001" -> Failure.ABORTED_BY_CONFLICT; // deadlock
            case "57014" -> Failure.ABORTED_BY_TIMEOUT;
            default -> Failure.OTHER;
        };
    }
}
