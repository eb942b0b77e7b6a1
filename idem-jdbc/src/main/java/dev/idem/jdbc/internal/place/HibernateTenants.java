package dev.idem.jdbc.internal.place;

import dev.idem.jdbc.internal.connection.BorrowedConnection;

import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Collection;
import java.util.Map;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.hibernate.engine.spi.SessionImplementor;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.AbstractDataSource;
import org.springframework.orm.jpa.EntityManagerFactoryInfo;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.function.SingletonSupplier;

/**
 * Gives the connections that Hibernate's multi-tenancy would use on this thread. Hibernate chooses the schema after it has
 * taken a connection, so the application's own {@link DataSource} does not show it.
 *
 * <p>This class must not be loaded unless Hibernate and spring-orm are present.
 */
final class HibernateTenants extends AbstractDataSource {

    private final DataSource source;
    private final Supplier<? extends Collection<?>> factories;

    private HibernateTenants(DataSource source, Supplier<? extends Collection<?>> factories) {
        this.source = source;
        this.factories = SingletonSupplier.of(factories);
    }

    static DataSource of(DataSource source, Supplier<? extends Collection<?>> factories) {
        return new HibernateTenants(source, factories);
    }

    /** Returns the connection that a session of this thread keeps between transactions, or null. */
    static @Nullable Connection keptBySession(DataSource source) {
        for (Map.Entry<Object, Object> bound :
                TransactionSynchronizationManager.getResourceMap().entrySet()) {
            if (bound.getValue() instanceof EntityManagerHolder holder
                    && holder.getEntityManager().isOpen()
                    && bound.getKey() instanceof EntityManagerFactoryInfo factory
                    && Layers.same(factory.getDataSource(), source)
                    && holder.getEntityManager().getDelegate() instanceof SessionImplementor session
                    && session.getJdbcCoordinator().getLogicalConnection().isPhysicallyConnected()) {
                return connectionOf(session);
            }
        }
        return null;
    }

    @Override
    public Connection getConnection() throws SQLException {
        for (Object factory : factories.get()) {
            if (factory instanceof EntityManagerFactoryInfo info && Layers.same(info.getDataSource(), source)) {
                EntityManager session = ((EntityManagerFactory) factory).createEntityManager();
                try {
                    return BorrowedConnection.of(
                            connectionOf(session.unwrap(SessionImplementor.class)), session::close);
                } catch (RuntimeException e) {
                    session.close();
                    throw e;
                }
            }
        }
        return source.getConnection();
    }

    @Override
    public Connection getConnection(String user, String password) throws SQLException {
        throw new SQLFeatureNotSupportedException("Hibernate chooses the user");
    }

    private static Connection connectionOf(SessionImplementor session) {
        return session.getJdbcCoordinator().getLogicalConnection().getPhysicalConnection();
    }
}
