package dev.idem.jdbc;

import static dev.idem.jdbc.Statements.query;
import static dev.idem.jdbc.Statements.update;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.TransactionLostException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Makes the writes that compete for a record, and finds out what is in the way of one that loses. */
final class Contests {

    // The pauses double, and add up to 63 ms, which outlasts another claim's look at the record.
    private static final int LOCK_TRIES = 6;
    private static final long LOCK_PAUSE_NANOS = 1_000_000;

    private final Connections connections;
    private final Dialect dialect;
    private final Sql sql;
    private final GroupCommit groups;
    private final PostgresBatch postgresBatch;
    private final boolean timeoutEndsTransaction;

    Contests(Connections connections, Dialect dialect, Sql sql, GroupCommit groups) {
        this.connections = connections;
        this.dialect = dialect;
        this.sql = sql;
        this.groups = groups;
        this.postgresBatch = new PostgresBatch(sql);
        this.timeoutEndsTransaction = dialect.isInnoDb()
                && connections
                        .run(false, on -> query(on, "SELECT @@innodb_rollback_on_timeout", row -> row.getBoolean(1)))
                        .contains(true);
    }

    Found claim(Claim claim) {
        return contend(claim, claim.token() ? sql.claimToken : sql.insert, sql.running(claim));
    }

    /** Writes first and reads only if that fails, because a read before an insert takes gap locks that deadlock. */
    Found contend(Claim claim, String write, List<Object> values) {
        Object[] parameters = withLock(claim, values);
        GroupCommit.Result grouped = groups.writeFor(claim, write, parameters);
        if (grouped == GroupCommit.Result.WRITTEN) {
            return Found.Signal.ACQUIRED;
        }
        return connections.run(claim.joined(), connection -> {
            Found found = grouped == GroupCommit.Result.LEFT ? tryWrite(connection, claim, write, parameters) : null;
            if (found == Found.Signal.BUSY && dialect == Dialect.MYSQL) {
                // A statement that the driver cancelled too late has still written.
                return look(connection, claim, sql.read) == Found.Signal.ACQUIRED ? Found.Signal.ACQUIRED : found;
            }
            if (found == null) {
                found = look(connection, claim, sql.readNewest);
            }
            if (found == null && !claim.token()) {
                found = tryWrite(connection, claim, sql.replaceExpired, parameters);
                return found == null ? Found.Signal.BUSY : found;
            }
            return found == null ? Found.Signal.NO_SUCH_TOKEN : found;
        });
    }

    boolean takeOver(Claim claim, long previousOwner) {
        // The earlier attempt may have had an effect, so the record must fall back into doubt if this one dies too.
        Claim unflagged = claim.joined() ? claim.inTransaction() : claim.by(claim.owner(), claim.times());
        List<Object> parameters = sql.running(unflagged);
        parameters.add(previousOwner);
        return connections.run(claim.joined(), connection -> {
            Found found = tryWrite(connection, claim, sql.takeOver, withLock(claim, parameters));
            return (found == null ? look(connection, claim, sql.read) : found) == Found.Signal.ACQUIRED;
        });
    }

    /**
     * Writes, in an open transaction, a record that the claim already holds. On PostgreSQL it takes the record's advisory
     * lock, without which other claims would hang on the row until the transaction ends. It does not queue for that lock:
     * a repeat that waits for this very record, inside a transaction, keeps the lock for as long as it waits.
     */
    boolean writeAsHolder(Connection connection, Claim claim, String write, List<Object> values) throws SQLException {
        for (int i = 0; dialect == Dialect.POSTGRESQL && i < LOCK_TRIES; i++) {
            if (update(connection, write + dialect.tryLock(), 0, withLock(claim, values))) {
                return true;
            }
            LockSupport.parkNanos(LOCK_PAUSE_NANOS << i);
        }
        return update(connection, write, 0, values.toArray());
    }

    /** It waits for an overlapping batch, since a try-lock for each row would soon fill the server's lock table. */
    List<Found> all(List<Claim> claims) {
        Claim first = claims.get(0);
        if (dialect != Dialect.POSTGRESQL) {
            return claimEach(claims);
        }
        return connections.run(first.joined(), connection -> {
            try {
                return postgresBatch.claim(connection, claims);
            } catch (SQLException e) {
                return Collections.nCopies(
                        claims.size(), Objects.requireNonNullElse(conflict(first, e), Found.Signal.BUSY));
            }
        });
    }

    private List<Found> claimEach(List<Claim> claims) {
        Set<Digest> inserted = dialect == Dialect.MARIADB ? insertNew(claims) : Set.of();
        Found last = Found.Signal.ACQUIRED;
        List<Found> found = new ArrayList<>();
        for (Claim claim : claims) {
            if (inserted.contains(claim.id())) {
                found.add(Found.Signal.ACQUIRED);
            } else {
                // Stopping at the first that is held lets one of two overlapping batches through.
                last = last == Found.Signal.BUSY ? last : claim(claim);
                found.add(last);
            }
        }
        return found;
    }

    /** Returns the ids that were inserted. After a conflict, the rest are left to be tried one by one. */
    private Set<Digest> insertNew(List<Claim> claims) {
        Claim first = claims.get(0);
        return connections.run(first.joined(), connection -> {
            Set<Digest> inserted = new HashSet<>();
            try {
                for (List<Claim> part : MariaDbBatch.parts(claims)) {
                    inserted.addAll(MariaDbBatch.insert(connection, sql, part));
                }
            } catch (SQLException e) {
                conflict(first, e);
            }
            return inserted;
        });
    }

    private Object[] withLock(Claim claim, List<Object> parameters) {
        List<Object> all = new ArrayList<>(parameters);
        if (!dialect.tryLock().isEmpty()) {
            all.add(claim.id().high());
        }
        return all.toArray();
    }

    /** Returns null if the statement changed no row. */
    private @Nullable Found tryWrite(Connection connection, Claim claim, String write, Object[] parameters)
            throws SQLException {
        try {
            return update(connection, write, dialect.claimTimeoutSeconds(), parameters) ? Found.Signal.ACQUIRED : null;
        } catch (SQLException e) {
            return conflict(claim, e);
        }
    }

    /** Returns null if there is no live record to be seen. */
    private @Nullable Found look(Connection connection, Claim claim, String read) throws SQLException {
        try {
            List<Optional<Found>> rows = query(connection, read, row -> Rows.found(claim, row), (Object)
                    claim.id().bytes());
            return rows.isEmpty() ? null : rows.get(0).orElse(null);
        } catch (SQLException e) {
            return conflict(claim, e);
        }
    }

    /** Returns null for a row that is there already, and throws if the failure has cost a joined claim its transaction. */
    private @Nullable Found conflict(Claim claim, SQLException e) throws SQLException {
        Dialect.Conflict conflict = dialect.conflict(e);
        if (conflict == Dialect.Conflict.NONE) {
            throw e;
        }
        if (conflict == Dialect.Conflict.DUPLICATE) {
            return null;
        }
        if (claim.joined() && (conflict == Dialect.Conflict.TRANSACTION_LOST || timeoutEndsTransaction)) {
            throw new TransactionLostException(
                    SerializationFailures.includes(e)
                            ? SerializationFailures.translate(e)
                            : new IdemException.InProgress(claim.label().operation()));
        }
        return Found.Signal.BUSY;
    }
}
