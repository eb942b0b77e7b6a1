package dev.idem.jdbc;

import static dev.idem.jdbc.internal.place.SetupFailures.unavailable;
import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Interrupts;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.connection.Connector;
import dev.idem.jdbc.internal.connection.TimedConnector;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.jdbc.internal.place.Place;
import dev.idem.jdbc.internal.place.ThreadConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;

/**
 * Runs statements on the right connection: that of the application's transaction, or one from the application's pool or
 * the side pool. A thread that holds a connection never waits for a second from the same pool, which could deadlock.
 */
final class Database {

    final Dialect dialect;
    private final Connector pool;
    private final Connector sidePool;
    private final TimedConnector renewals;
    private final Supplier<@Nullable ConnectionHolder> transaction;

    /** The supplier gives the transaction that a claim of this thread can join, or null. */
    Database(
            Dialect dialect,
            Connector pool,
            Connector sidePool,
            TimedConnector renewals,
            Supplier<@Nullable ConnectionHolder> transaction) {
        this.dialect = dialect;
        this.pool = pool;
        this.sidePool = sidePool;
        this.renewals = renewals;
        this.transaction = transaction;
    }

    /** Connects, to learn the dialect. */
    static Database at(Place.Access place) {
        Dialect dialect = onOwnConnection(
                threadMayHoldConnection() ? place.secondPool() : place.pool(),
                connection -> Dialect.of(connection, place.lockSpace()));
        return new Database(dialect, place.pool(), place.secondPool(), place.renewals(), place.transaction());
    }

    /** Returns the holder of this thread's read-write transaction on this database, or null. */
    @Nullable
    ConnectionHolder currentTransaction() {
        return canJoin() ? transaction.get() : null;
    }

    boolean canJoin() {
        return dialect.has(Dialect.Feature.ATOMIC_COMMIT);
    }

    static boolean threadMayHoldConnection() {
        return ThreadConnections.mayHoldOne();
    }

    /** Runs the work in this thread's transaction if {@code joined}, and otherwise commits it on its own. */
    <T> T run(boolean joined, Work<T> work) {
        if (!joined) {
            return onOwnConnection(threadMayHoldConnection() ? sidePool : pool, dialect.alone(work));
        }
        ConnectionHolder holder = requireNonNull(currentTransaction(), "The claim's transaction has ended");
        holder.requested();
        try {
            return work.run(holder.getConnection());
        } catch (SQLException e) {
            throw dialect.classify(e).isRetryable() ? retryable(e) : unavailable(e);
        } finally {
            holder.released();
        }
    }

    /** Like {@link #run}, but an error that is {@code expected} gives the answer false. */
    boolean tryWrite(boolean joined, Work<Boolean> write, Dialect.Failure... expected) {
        return run(joined, connection -> {
            try {
                return write.run(connection);
            } catch (SQLException e) {
                if (List.of(expected).contains(dialect.classify(e))) {
                    return false;
                }
                throw e;
            }
        });
    }

    /** Runs work that a busy application pool must not hold up. */
    <T> T onSidePool(Work<T> work) {
        return onOwnConnection(sidePool, dialect.alone(work));
    }

    <T> T inTransactionOnSidePool(Work<T> work) {
        return onOwnConnection(sidePool, connection -> dialect.inTransaction(connection, work));
    }

    /** Runs work on a connection that only renewals use, and gives that up once the timeout has passed. */
    <T> T onRenewalConnection(Duration timeout, Work<T> work) {
        try {
            return renewals.run(timeout, work);
        } catch (SQLException e) {
            throw unavailable(e);
        }
    }

    /** Gives a serialization failure or deadlock the type on which applications retry a transaction. */
    static ConcurrencyFailureException retryable(SQLException e) {
        String task = "Writing to Idem's table";
        // Spring has no translation for MariaDB's error 1020, a row that is newer than the snapshot.
        return new SQLExceptionSubclassTranslator().translate(task, null, e)
                        instanceof ConcurrencyFailureException usual
                ? usual
                : new CannotAcquireLockException(task + "; " + e.getMessage(), e);
    }

    private static <T> T onOwnConnection(Connector source, Work<T> work) {
        // A pool refuses an interrupted thread, which must still store its result or give up its lock.
        return Interrupts.setAside(() -> {
            try (Connection connection = source.connect()) {
                return connection.getAutoCommit() ? work.run(connection) : work.runAndCommit(connection);
            } catch (SQLException e) {
                throw unavailable(e);
            }
        });
    }
}
