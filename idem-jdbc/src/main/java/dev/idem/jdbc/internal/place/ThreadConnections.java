package dev.idem.jdbc.internal.place;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHandle;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.SimpleConnectionHandle;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** The connections that Spring has bound to this thread. */
public final class ThreadConnections {

    private static final ClassLoader LOADER = ThreadConnections.class.getClassLoader();
    private static final boolean HIBERNATE = ClassUtils.isPresent("org.hibernate.Session", LOADER)
            && ClassUtils.isPresent("org.springframework.orm.jpa.EntityManagerHolder", LOADER);

    private final Map<DataSource, TransactionProbe> probes = new ConcurrentHashMap<>();

    ThreadConnections() {}

    /** Any bound resource counts: with open-in-view, an entity manager keeps its connection until the request ends. */
    public static boolean mayHoldOne() {
        return !TransactionSynchronizationManager.getResourceMap().isEmpty();
    }

    /** A transaction manager unwraps a {@code TransactionAwareDataSourceProxy}, and binds its connection to the target. */
    static DataSource keyOf(DataSource source) {
        return requireNonNull(new TransactionProbe(source).getDataSource());
    }

    /** Returns the holder of this thread's read-write transaction on the data source, or null. */
    @Nullable
    ConnectionHolder transactionOn(DataSource source) {
        if (!(TransactionSynchronizationManager.getResource(source) instanceof ConnectionHolder holder)
                || TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
            return null;
        }
        // JpaTransactionManager binds a handle of its own kind. A SimpleConnectionHandle is also bound when this pool
        // is used in a transaction on another database, which would never commit it, so the probe must decide.
        ConnectionHandle handle = holder.getConnectionHandle();
        return (handle != null && !(handle instanceof SimpleConnectionHandle))
                        || probes.computeIfAbsent(source, TransactionProbe::new).isActive()
                ? holder
                : null;
    }

    /** Returns the connection of the data source that this thread holds, in a transaction of any kind or none, or null. */
    static @Nullable Connection heldOf(DataSource source) {
        Connection held = null;
        if (TransactionSynchronizationManager.getResource(source) instanceof ConnectionHolder holder
                && holder.getConnectionHandle() != null) {
            held = holder.getConnection();
        } else if (HIBERNATE) {
            held = HibernateTenants.keptBySession(source);
        }
        return held == null || isStillLazy(held) ? null : held;
    }

    /** Only its text tells that a lazy proxy has no connection yet. Any other question would make it take one. */
    static boolean isStillLazy(Connection connection) {
        return connection.toString().contains("Lazy Connection proxy");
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
