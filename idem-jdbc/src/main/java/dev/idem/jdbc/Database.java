package dev.idem.jdbc;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.Work;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.datasource.ConnectionHandle;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.SimpleConnectionHandle;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Runs statements on the right connection: that of the application's transaction, or one from the application's pool or
 * the side pool. A thread that holds a connection never waits for a second from the same pool, which could deadlock.
 */
final class Database {

    final Dialect dialect;
    private final DataSource pool;
    private final DataSource sidePool;
    private final TransactionProbe probe;

    Database(DataSource pool, DataSource sidePool) {
        this.probe = new TransactionProbe(pool);
        // A transaction manager unwraps a TransactionAwareDataSourceProxy, and binds its connection to the target.
        this.pool = requireNonNull(probe.getDataSource());
        this.sidePool = sidePool;
        this.dialect = onOwnConnection(threadMayHoldConnection() ? sidePool : this.pool, Dialect::of);
    }

    /** Returns the holder of this thread's read-write transaction on the application's pool, or null. */
    @Nullable
    ConnectionHolder currentTransaction() {
        if (!(TransactionSynchronizationManager.getResource(pool) instanceof ConnectionHolder holder)
                || TransactionSynchronizationManager.isCurrentTransactionReadOnly()
                || !dialect.has(Dialect.Feature.ATOMIC_COMMIT)) {
            return null;
        }
        // JpaTransactionManager binds a handle of its own kind. A SimpleConnectionHandle is also bound when this pool
        // is used in a transaction on another database, which would never commit it, so the probe must decide.
        ConnectionHandle handle = holder.getConnectionHandle();
        return (handle != null && !(handle instanceof SimpleConnectionHandle)) || probe.isActive() ? holder : null;
    }

    /** Any bound resource counts: with open-in-view, an entity manager keeps its connection until the request ends. */
    static boolean threadMayHoldConnection() {
        return !TransactionSynchronizationManager.getResourceMap().isEmpty();
    }

    /** Compares the exact class, by name since Hikari is optional: a subclass or wrapper may route by thread. */
    boolean hasPlainHikariPools() {
        return Stream.of(pool, sidePool)
                .allMatch(each -> each.getClass().getName().equals("com.zaxxer.hikari.HikariDataSource"));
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

    /** Runs work that a busy application pool must not hold up, such as the renewal of a lease. */
    <T> T onSidePool(Work<T> work) {
        return onOwnConnection(sidePool, dialect.alone(work));
    }

    <T> T inTransactionOnSidePool(Work<T> work) {
        return onOwnConnection(sidePool, connection -> dialect.inTransaction(connection, work));
    }

    /** Gives a serialization failure or deadlock the type on which applications retry a transaction. */
    static ConcurrencyFailureException retryable(SQLException e) {
        String task = "Writing to idem_record";
        // Spring has no translation for MariaDB's error 1020, a row that is newer than the snapshot.
        return new SQLExceptionSubclassTranslator().translate(task, null, e)
                        instanceof ConcurrencyFailureException usual
                ? usual
                : new CannotAcquireLockException(task + "; " + e.getMessage(), e);
    }

    private static <T> T onOwnConnection(DataSource source, Work<T> work) {
        // A pool refuses an interrupted thread, which must still store its result or give up its lock.
        boolean interrupted = Thread.interrupted();
        try (Connection connection = source.getConnection()) {
            return connection.getAutoCommit() ? work.run(connection) : work.runAndCommit(connection);
        } catch (SQLException e) {
            throw unavailable(e);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static IdemException unavailable(SQLException e) {
        return new IdemException.StoreUnavailable("The database failed: " + e.getMessage(), e);
    }

    /**
     * Spring has no public way to ask whether a transaction is open on one given DataSource, and {@code
     * ConnectionHolder.isTransactionActive} is protected. This subclass asks through the manager's protected methods.
     */
    private static final class TransactionProbe extends DataSourceTransactionManager {
        private static final long serialVersionUID = 1L;

        TransactionProbe(DataSource dataSource) {
            super(dataSource);
        }

        boolean isActive() {
            return isExistingTransaction(doGetTransaction());
        }
    }
}
