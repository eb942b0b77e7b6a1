package dev.idem.spring.internal.tx;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.InvalidDataAccessApiUsageException;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * After an SQL error that the application swallowed, PostgreSQL's driver reports a commit although it rolled back. JDBC
 * shows that state only through a further statement before each commit, so this asks the driver's internal connection.
 */
final class AbortedTransactions {

    private static final ClassLoader LOADER = AbortedTransactions.class.getClassLoader();
    private static final String CONNECTION = "org.postgresql.core.BaseConnection";
    private static final @Nullable Method STATE = ClassUtils.isPresent(CONNECTION, LOADER)
                    && ClassUtils.isPresent("org.springframework.jdbc.datasource.ConnectionHolder", LOADER)
            ? ClassUtils.getMethod(ClassUtils.resolveClassName(CONNECTION, LOADER), "getTransactionState")
            : null;

    private AbortedTransactions() {}

    /**
     * Returns whether the transaction with this resource is aborted. The driver knows without asking the server.
     *
     * @throws InvalidDataAccessApiUsageException if its connection is not known, and one of this thread's is aborted
     */
    static boolean include(@Nullable Object resource) {
        return STATE != null && Jdbc.include(resource, STATE);
    }

    /** Returns whether there are connections, and the transaction on each of them is aborted. */
    static boolean includeAll(Collection<Connection> connections) {
        Method state = STATE;
        return state != null
                && !connections.isEmpty()
                && connections.stream().allMatch(each -> Jdbc.isAborted(each, state));
    }

    /** A class of its own, so that it is loaded only with spring-jdbc. */
    private static final class Jdbc {

        static boolean include(@Nullable Object resource, Method state) {
            HibernateSession session = HibernateSession.in(resource);
            if (session != null) {
                return isAborted(session.connection(), state);
            }
            if (resource instanceof ConnectionHolder) {
                return holdsAborted(resource, state);
            }
            if (TransactionSynchronizationManager.getResourceMap().values().stream()
                    .anyMatch(each -> holdsAborted(each, state))) {
                // Not a TransactionException, after which Spring would skip the rollback.
                throw new InvalidDataAccessApiUsageException("PostgreSQL has already given up a transaction of this"
                        + " thread. The application probably caught an SQL error and went on.");
            }
            return false;
        }

        private static boolean holdsAborted(Object resource, Method state) {
            return resource instanceof ConnectionHolder holder
                    && holder.getConnectionHandle() != null
                    && isAborted(holder.getConnection(), state);
        }

        private static boolean isAborted(Connection connection, Method state) {
            try {
                Class<?> driver = state.getDeclaringClass();
                return connection.isWrapperFor(driver)
                        && "FAILED"
                                .equals(String.valueOf(ReflectionUtils.invokeMethod(state, connection.unwrap(driver))));
            } catch (SQLException e) {
                // A connection that cannot answer will fail its commit as well.
                return false;
            }
        }
    }
}
