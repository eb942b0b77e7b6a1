package dev.idem.jdbc;

import static dev.idem.jdbc.Statements.query;
import static dev.idem.jdbc.Statements.update;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Makes the writes that compete for a record, and finds out what is in the way of one that loses. */
final class Contests {

    private final Connections connections;
    private final Dialect dialect;
    private final Sql sql;
    private final GroupCommit groups;
    private final boolean timeoutEndsTransaction;

    Contests(Connections connections, Dialect dialect, Sql sql, GroupCommit groups) {
        this.connections = connections;
        this.dialect = dialect;
        this.sql = sql;
        this.groups = groups;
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
        List<Object> parameters = sql.running(claim);
        parameters.add(previousOwner);
        return connections.run(claim.joined(), connection -> {
            Found found = tryWrite(connection, claim, sql.takeOver, withLock(claim, parameters));
            return (found == null ? look(connection, claim, sql.read) : found) == Found.Signal.ACQUIRED;
        });
    }

    /** It waits for an overlapping batch, since a try-lock for each row would soon fill the server's lock table. */
    List<Found> all(List<Claim> claims) {
        Claim first = claims.get(0);
        if (dialect != Dialect.POSTGRESQL) {
            return claimEach(claims);
        }
        return connections.run(first.joined(), connection -> {
            try {
                return PostgresBatch.claim(connection, sql, claims);
            } catch (SQLException e) {
                return Collections.nCopies(
                        claims.size(), Objects.requireNonNullElse(conflict(first, e), Found.Signal.BUSY));
            }
        });
    }

    private List<Found> claimEach(List<Claim> claims) {
        Set<Digest> inserted = new HashSet<>();
        Found last = dialect == Dialect.MARIADB && !insertNew(claims, inserted)
                ? Found.Signal.TRANSACTION_LOST
                : Found.Signal.ACQUIRED;
        List<Found> found = new ArrayList<>();
        for (Claim claim : claims) {
            // Stopping at the first that is held lets one of two overlapping batches through.
            boolean stopped = last == Found.Signal.BUSY || last == Found.Signal.TRANSACTION_LOST;
            if (inserted.contains(claim.id())) {
                found.add(Found.Signal.ACQUIRED);
            } else {
                last = stopped ? last : claim(claim);
                found.add(last);
            }
        }
        return found;
    }

    /** Returns false if that cost the transaction. After any other conflict, the rest are tried one by one. */
    private boolean insertNew(List<Claim> claims, Set<Digest> inserted) {
        Claim first = claims.get(0);
        return connections.run(first.joined(), connection -> {
            try {
                for (List<Claim> part : MariaDbBatch.parts(claims)) {
                    inserted.addAll(MariaDbBatch.insert(connection, sql, part));
                }
                return true;
            } catch (SQLException e) {
                return conflict(first, e) != Found.Signal.TRANSACTION_LOST;
            }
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

    private @Nullable Found conflict(Claim claim, SQLException e) throws SQLException {
        Dialect.Conflict conflict = dialect.conflict(e);
        if (conflict == Dialect.Conflict.NONE) {
            throw e;
        }
        if (conflict == Dialect.Conflict.DUPLICATE) {
            return null;
        }
        if (claim.joined() && (conflict == Dialect.Conflict.TRANSACTION_LOST || timeoutEndsTransaction)) {
            Connections.forbidCommit(e);
            return Found.Signal.TRANSACTION_LOST;
        }
        return Found.Signal.BUSY;
    }
}
