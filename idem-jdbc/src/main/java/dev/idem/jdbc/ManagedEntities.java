package dev.idem.jdbc;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import org.hibernate.engine.jdbc.connections.spi.ConnectionProvider;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.engine.spi.SessionImplementor;
import org.hibernate.metamodel.mapping.AttributeMapping;
import org.hibernate.persister.entity.EntityPersister;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Keeps the entities in this thread's Hibernate sessions in sync with a row whose status is changed by plain SQL. A flush
 * writes every column of a dirty entity, and would otherwise put the old status back.
 *
 * <p>It needs Hibernate's SPI, because JPA can neither list a session's entities nor change their loaded state, and
 * {@code refresh} would discard the application's unflushed changes.
 *
 * <p>This class must not be loaded unless Hibernate and spring-orm are present.
 */
final class ManagedEntities {

    private record Managed(SessionImplementor session, Object entity, EntityEntry entry, StatusMapping mapping) {}

    private final List<Managed> entities = new ArrayList<>(1);

    /**
     * Finds the entities that were loaded from one row.
     *
     * @throws IllegalStateException if there may be one whose status cannot be kept in sync
     */
    ManagedEntities(StatusColumn column, Object id) {
        for (Object resource :
                TransactionSynchronizationManager.getResourceMap().values()) {
            if (resource instanceof EntityManagerHolder holder
                    && holder.getEntityManager().isOpen()
                    && holder.getEntityManager().getDelegate() instanceof SessionImplementor session
                    && mayUseDataSource(session, column.dataSource())) {
                collect(session, column, id);
            }
        }
    }

    /** Throws {@link IllegalStateException} unless each entity can hold the state. */
    void requireCanHold(Enum<?> state, Object stored) {
        for (Managed each : entities) {
            for (AttributeMapping attribute : each.mapping.statusAttributes) {
                each.mapping.valueOf(attribute, state, stored, each.session);
            }
        }
    }

    /** Gives each entity the state that the row now has, as if it had been loaded with it. */
    void applyStatus(Enum<?> state, Object stored) {
        for (Managed each : entities) {
            // A read-only entity has no loaded state.
            Object[] loaded = each.entry.getLoadedState();
            for (AttributeMapping attribute : each.mapping.statusAttributes) {
                Object value = each.mapping.valueOf(attribute, state, stored, each.session);
                int position = attribute.getStateArrayPosition();
                // If the entity was loaded with this state, any other value is the application's unflushed change.
                if (loaded == null || !value.equals(loaded[position])) {
                    attribute.setValue(each.entity, value);
                }
                if (loaded != null) {
                    loaded[position] = value;
                }
            }
        }
    }

    private void collect(SessionImplementor session, StatusColumn column, Object id) {
        Map<EntityPersister, StatusMapping> mappings = new HashMap<>();
        for (Map.Entry<Object, EntityEntry> each :
                session.getPersistenceContextInternal().reentrantSafeEntityEntries()) {
            EntityEntry entry = each.getValue();
            StatusMapping mapping =
                    mappings.computeIfAbsent(entry.getPersister(), type -> new StatusMapping(type, column));
            if (!mapping.statusAttributes.isEmpty() && mapping.isEntityOfRow(each.getKey(), entry, id, session)) {
                entities.add(new Managed(session, each.getKey(), entry, mapping));
            }
        }
    }

    /** Another database may have a table of the same name. A multi-tenant session names no DataSource, so it counts. */
    private static boolean mayUseDataSource(SessionImplementor session, DataSource dataSource) {
        ConnectionProvider provider = session.getFactory().getServiceRegistry().getService(ConnectionProvider.class);
        return provider == null
                || !provider.isUnwrappableAs(DataSource.class)
                || target(provider.unwrap(DataSource.class)).equals(target(dataSource));
    }

    private static DataSource target(DataSource source) {
        DataSource behind = source instanceof DelegatingDataSource proxy ? proxy.getTargetDataSource() : null;
        return behind == null ? source : target(behind);
    }
}
