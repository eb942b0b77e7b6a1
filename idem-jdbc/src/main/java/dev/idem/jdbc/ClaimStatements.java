package dev.idem.jdbc;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.BUSY;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.RecordReader;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.TransactionLostException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Runs the statements that compete for a record. When one writes no row, it reads the record to say why, unless that statement has done so. */
final class ClaimStatements {

    private final Database database;
    private final Dialect dialect;
    private final GroupCommit groupCommit;

    ClaimStatements(Database database, GroupCommit groupCommit) {
        this.database = database;
        this.dialect = database.dialect;
        this.groupCommit = groupCommit;
    }

    Found claim(Claim claim) {
        return acquire(claim, claim.token() ? RecordSql.CLAIM_TOKEN : RecordSql.CLAIM_NEW);
    }

    /** Writes first and reads only if that fails, because a read before an insert takes gap locks that deadlock. */
    Found acquire(Claim claim, RecordSql sql) {
        return acquire(claim, sql, dialect.parameters(claim));
    }

    /** Only a joined claim may have other values than its own, since a group would not use them. */
    Found acquire(Claim claim, RecordSql sql, Parameters values) {
        GroupCommit.Claimed grouped = groupCommit.claim(sql, claim);
        if (grouped.found() != null) {
            return grouped.found();
        }
        return database.run(claim.joined(), connection -> {
            Found found = grouped.ran() ? null : write(connection, claim, sql, values);
            if (found == BUSY && dialect.statement(sql).timeoutSeconds() > 0) {
                // A statement that was cancelled too late has still written its row.
                return read(connection, claim, RecordSql.READ) == ACQUIRED ? ACQUIRED : BUSY;
            }
            if (found == null) {
                found = read(connection, claim, RecordSql.READ_NEWEST);
            }
            if (found == null && !claim.token()) {
                found = write(connection, claim, RecordSql.CLAIM_EXPIRED_OR_ABANDONED, values);
                return found == null ? BUSY : found;
            }
            return found == null ? Found.Signal.NO_SUCH_TOKEN : found;
        });
    }

    boolean takeOver(Claim claim, long previousOwner) {
        Parameters values = dialect.parameters(claim).with("previous_owner", previousOwner);
        return database.run(claim.joined(), connection -> {
            Found found = write(connection, claim, RecordSql.TAKE_OVER, values);
            return (found == null ? read(connection, claim, RecordSql.READ) : found) == ACQUIRED;
        });
    }

    List<Found> claimAll(List<Claim> claims) {
        Found[] answers = new Found[claims.size()];
        if (dialect.has(Dialect.Feature.BULK_CLAIM)) {
            database.run(claims.get(0).joined(), connection -> {
                try {
                    dialect.claimAll(connection, claims, answers);
                } catch (SQLException e) {
                    answerToConflict(claims.get(0), e);
                }
                return answers;
            });
        }
        // Stopping at the first busy record lets one of two overlapping batches get all of its records.
        boolean busy = false;
        for (int i = 0; i < answers.length; i++) {
            if (answers[i] == null) {
                answers[i] = busy ? BUSY : claim(claims.get(i));
                busy = answers[i] == BUSY;
            }
        }
        return List.of(answers);
    }

    /** Returns null if the statement changed no row, and has not seen why. */
    private @Nullable Found write(Connection connection, Claim claim, RecordSql sql, Parameters values)
            throws SQLException {
        try {
            return dialect.claim(connection, sql, claim, values);
        } catch (SQLException e) {
            return answerToConflict(claim, e);
        }
    }

    /** Returns null if there is no live record. */
    private @Nullable Found read(Connection connection, Claim claim, RecordSql sql) throws SQLException {
        try {
            List<Found> rows = dialect.statement(sql)
                    .query(connection, (row, n) -> RecordReader.found(claim, row), dialect.parameters(claim));
            return rows.isEmpty() ? null : rows.get(0);
        } catch (SQLException e) {
            return answerToConflict(claim, e);
        }
    }

    /** Returns null for a duplicate key. Throws if the error is no conflict, or has cost the caller its transaction. */
    private @Nullable Found answerToConflict(Claim claim, SQLException e) throws SQLException {
        Dialect.Failure failure = dialect.classify(e);
        if (claim.joined() && failure.isRetryable()) {
            throw new TransactionLostException(Database.retryable(e));
        }
        if (claim.joined() && failure == Dialect.Failure.ABORTED_BY_TIMEOUT) {
            throw new TransactionLostException(
                    new IdemException.InProgress(claim.label().operation()));
        }
        return switch (failure) {
            case DUPLICATE_KEY -> null;
            case ALREADY_ABORTED, OTHER -> throw e;
            default -> BUSY;
        };
    }
}
