package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A change to one record on PostgreSQL, as an UPDATE and as an upsert that has the same effect.
 *
 * <p>In a SERIALIZABLE transaction an UPDATE counts as a read of all that it scanned, which is the whole of a small table,
 * or a page of the index. Transactions with different keys then fail each other. {@code INSERT ... ON CONFLICT DO UPDATE}
 * finds its row without such a read. If there is no row, it inserts a placeholder that has expired, and so counts as absent.
 */
record PostgresWrite(SqlStatement plain, SqlStatement upsert) {

    private static final long PLACEHOLDER_EXPIRY = -1;

    private static final Pattern UPDATE = Pattern.compile(
            "UPDATE idem_record SET (?<changes>.*)\\sWHERE id = :id AND (?<condition>.*)", Pattern.DOTALL);

    /** The columns that statements read. An upsert must say that it means those of the existing row. */
    private static final String COLUMN =
            "(?<![:\\w])(version|state|owner|result|lease_until|expires_at|token_until)\\b";

    /**
     * @param update has the form {@code UPDATE idem_record SET ... WHERE id = :id AND ...}
     * @param precondition a test that must come before any wait for the row, or an empty text
     */
    static PostgresWrite of(String update, String precondition) {
        Matcher parts = UPDATE.matcher(update);
        if (!parts.matches()) {
            throw new IllegalArgumentException("Not an UPDATE of one record: " + update);
        }
        String upsert = "INSERT INTO idem_record AS r (id, version, state, expires_at) SELECT :id, 1, 'D', "
                + PLACEHOLDER_EXPIRY + (precondition.isEmpty() ? "" : " WHERE " + precondition)
                + " ON CONFLICT (id) DO UPDATE SET " + parts.group("changes").replaceAll(COLUMN + "(?! =)", "r.$1")
                + " WHERE " + parts.group("condition").replaceAll(COLUMN, "r.$1");
        return new PostgresWrite(
                SqlStatement.parse(precondition.isEmpty() ? update : update + " AND " + precondition, 0),
                SqlStatement.parse(upsert, 0));
    }

    /** Changes records that the transaction's claims own. Returns whether it wrote all of them. */
    boolean writeEach(Connection connection, boolean serializable, Parameters... records) throws SQLException {
        if (!serializable) {
            return plain.updateEach(connection, records);
        }
        List<Long> expiries = upsert.batchReturning(connection, "expires_at", records);
        return expiries.size() == records.length && !expiries.contains(PLACEHOLDER_EXPIRY);
    }

    /** An upsert locks even a row that it leaves alone. A savepoint undoes that, or a repeat would hold up the owner. */
    boolean claimByUpsert(Connection connection, Parameters values) throws SQLException {
        Savepoint before = connection.setSavepoint();
        boolean written = writeEach(connection, true, values);
        if (!written) {
            connection.rollback(before);
        }
        connection.releaseSavepoint(before);
        return written;
    }
}
