package dev.idem.jdbc;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.datasource.ConnectionHandle;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.SimpleConnectionHandle;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Picks the connection for each step, so that a thread that holds one never waits on the same pool for another. */
final class Connections {

    /** Statements on one connection. */
    interface Step<T> {
        T run(Connection connection) throws SQLException;
    }

    private final DataSource pool;
    private final DataSource side;
    private final Probe probe;

    Connections(DataSource pool, DataSource side) {
        this.probe = new Probe(pool);
        // The manager looks through a transaction-aware proxy, and binds its connection to what is behind it.
        this.pool = requireNonNull(probe.getDataSource());
        this.side = side;
    }

    /** Returns the holder of this thread's read-write transaction on the pool, or null. */
    @Nullable
    ConnectionHolder transaction() {
        if (!(TransactionSynchronizationManager.getResource(pool) instanceof ConnectionHolder holder)
                || TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
            return null;
        }
        // A transaction on another database binds a plain holder too, and would never commit it. JPA's is not plain.
        ConnectionHandle handle = holder.getConnectionHandle();
        return (handle != null && !(handle instanceof SimpleConnectionHandle)) || probe.isActive() ? holder : null;
    }

    /** Open-in-view binds an entity manager, which keeps its connection until the request ends. */
    static boolean mayHoldOne() {
        return !TransactionSynchronizationManager.getResourceMap().isEmpty();
    }

    /** Only Boot's plain pool is known to be. A router or a wrapper may pick the database by the calling thread. */
    boolean areAlikeOnEveryThread() {
        return Stream.of(pool, side)
                .allMatch(each -> each.getClass().getName().equals("com.zaxxer.hikari.HikariDataSource"));
    }

    <T> T run(boolean joined, Step<T> step) {
        if (!joined) {
            return alone(mayHoldOne() ? side : pool, step);
        }
        ConnectionHolder holder = requireNonNull(transaction(), "The claim's transaction has ended");
        holder.requested();
        try {
            return step.run(holder.getConnection());
        } catch (SQLException e) {
            throw SerializationFailures.includes(e) ? SerializationFailures.translate(e) : unavailable(e);
        } finally {
            holder.released();
        }
    }

    /** Runs background work, which a busy pool must not starve. */
    <T> T aside(Step<T> step) {
        return alone(side, step);
    }

    /** Runs a step in a short transaction that takes no gap locks. */
    <T> T asideInTransaction(Step<T> step) {
        return aside(connection -> {
            boolean autoCommit = connection.getAutoCommit();
            int isolation = connection.getTransactionIsolation();
            connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            connection.setAutoCommit(false);
            try {
                return committing(connection, step);
            } finally {
                connection.setAutoCommit(autoCommit);
                connection.setTransactionIsolation(isolation);
            }
        });
    }

    /** The database has rolled the transaction back, so what its owner goes on to write must not commit alone. */
    static void forbidCommit(RuntimeException cause) {
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    throw new ConcurrencyFailureException("The database gave up this transaction in a conflict", cause);
                }
            });
        }
    }

    private static <T> T alone(DataSource source, Step<T> step) {
        // A pool refuses an interrupted thread, which must still store its result or give up its lock.
        boolean interrupted = Thread.interrupted();
        try (Connection connection = source.getConnection()) {
            return connection.getAutoCommit() ? step.run(connection) : committing(connection, step);
        } catch (SQLException e) {
            throw unavailable(e);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static <T> T committing(Connection connection, Step<T> step) throws SQLException {
        try {
            T result = step.run(connection);
            connection.commit();
            return result;
        } catch (SQLException | RuntimeException e) {
            try {
                connection.rollback();
            } catch (SQLException alsoFailed) {
                e.addSuppressed(alsoFailed);
            }
            throw e;
        }
    }

    private static IdemException unavailable(SQLException e) {
        return new IdemException.StoreUnavailable("The database failed: " + e.getMessage(), e);
    }

    /** Only a manager may ask a holder whether it belongs to a transaction. */
    private static final class Probe extends DataSourceTransactionManager {
        private static final long serialVersionUID = 1L;

        Probe(DataSource dataSource) {
            super(dataSource);
        }

        boolean isActive() {
            return isExistingTransaction(doGetTransaction());
        }
    }
}
