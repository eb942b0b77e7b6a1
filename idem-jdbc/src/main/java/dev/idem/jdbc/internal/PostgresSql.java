package dev.idem.jdbc.internal;

import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Writes the statements of {@link RecordSql} as PostgreSQL needs them. In a text, {@code %1$s} stands for the {@link #CLOCK}. */
final class PostgresSql {

    static final String CLOCK = "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)";

    static final String TRY_LOCK = "pg_try_advisory_xact_lock(:lock)";

    private PostgresSql() {}

    static SqlStatement statement(RecordSql sql, boolean inGroup) {
        return SqlStatement.parse(text(sql, inGroup), 0);
    }

    /** @param inGroup whether it is sent with the statements of other callers, and so may wait only briefly for a row */
    static String text(RecordSql sql, boolean inGroup) {
        String tests = Stream.of(inGroup ? ShortLockWait.LIMIT : "", precondition(sql))
                .filter(test -> !test.isEmpty())
                .collect(Collectors.joining(" AND "));
        String insert = switch (sql) {
            case ISSUE_TOKEN ->
                "INSERT INTO idem_record (id, version, state, expires_at) SELECT :id, 1, 'I', %1$s + :ttl";
            case CLAIM_NEW, CLAIM_AND_MARK, CLAIM_WITH_JOURNAL -> """
                    INSERT INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                        namespace, operation, caller, record_key, result, id, version, state)
                    SELECT :owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                        :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN X'46' END, :id, :version, 'R'""";
            case CREATE_COUNTER, CLAIM_AS_DONE -> sql.standardText;
            default -> null;
        };
        String write = insert != null
                ? insert + (tests.isEmpty() ? "" : " WHERE " + tests) + " ON CONFLICT DO NOTHING"
                : sql.standardText + (tests.isEmpty() ? "" : " AND " + tests);
        return inPostgresSyntax(
                switch (sql) {
                    case CLAIM_WITH_JOURNAL ->
                        "WITH claimed AS (" + write + " RETURNING id) " + WorkSql.JOURNAL_COLUMNS + " SELECT "
                                + WorkSql.JOURNAL_VALUES.replace("{clock}", CLOCK) + " FROM claimed";
                    case COMPLETE_WITH_JOURNAL ->
                        "WITH done AS (" + write
                                + " RETURNING id) DELETE FROM idem_work WHERE id = :id AND EXISTS (SELECT id FROM done)";
                    default -> write;
                });
    }

    /** Returns the test of advisory locks that the statement must pass before it writes, or an empty text if it has none. */
    static String precondition(RecordSql sql) {
        return switch (sql) {
            case CLAIM_NEW, CLAIM_AND_MARK, CLAIM_AS_DONE, CLAIM_WITH_JOURNAL, CLAIM_EXPIRED_OR_ABANDONED, TAKE_OVER ->
                PostgresBatch.LOCK_AND_TEST_GATE;
            case CLAIM_TOKEN, SPEND_TOKEN -> TRY_LOCK;
            default -> "";
        };
    }

    static SqlStatement parse(String text) {
        return SqlStatement.parse(inPostgresSyntax(text), 0);
    }

    static PostgresWrite write(String update, String precondition) {
        return PostgresWrite.of(inPostgresSyntax(update), precondition);
    }

    /** To PostgreSQL, {@code X'46'} is a string of bits and not of bytes. */
    private static String inPostgresSyntax(String text) {
        return text.formatted(CLOCK).replace("X'46'", "'F'::bytea");
    }
}
