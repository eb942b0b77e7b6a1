package dev.idem.spring.internal.tx;

import jakarta.transaction.Synchronization;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.hibernate.FlushMode;
import org.hibernate.engine.spi.SessionImplementor;
import org.hibernate.engine.spi.Status;
import org.jspecify.annotations.Nullable;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.util.ClassUtils;

/**
 * A Hibernate session among this thread's resources. Hibernate's types are loaded only if there is one. This uses
 * Hibernate's SPI, because its API shows neither the queue of writes nor a connection that the session merely keeps.
 */
final class HibernateSession {

    private static final ClassLoader LOADER = HibernateSession.class.getClassLoader();
    private static final boolean JPA = ClassUtils.isPresent("org.springframework.orm.jpa.EntityManagerHolder", LOADER)
            && ClassUtils.isPresent("jakarta.persistence.EntityManager", LOADER);
    private static final boolean HIBERNATE = JPA && ClassUtils.isPresent("org.hibernate.Session", LOADER);

    private final SessionImplementor session;

    private HibernateSession(SessionImplementor session) {
        this.session = session;
    }

    static boolean isPersistenceContext(@Nullable Object resource) {
        return JPA && resource instanceof EntityManagerHolder;
    }

    /** Returns null if the resource holds no open session of Hibernate's. */
    static @Nullable HibernateSession in(@Nullable Object resource) {
        return HIBERNATE
                        && resource instanceof EntityManagerHolder holder
                        && holder.getEntityManager().isOpen()
                        && holder.getEntityManager().getDelegate() instanceof SessionImplementor session
                ? new HibernateSession(session)
                : null;
    }

    Connection connection() {
        return session.getJdbcCoordinator().getLogicalConnection().getPhysicalConnection();
    }

    /** Keeps the commit from flushing, and returns what undoes that. */
    Runnable suspendFlushing() {
        FlushMode before = session.getHibernateFlushMode();
        session.setHibernateFlushMode(FlushMode.MANUAL);
        return () -> session.setHibernateFlushMode(before);
    }

    /** Runs an action between Hibernate's own flush and its commit, and then tells that the commit is next. */
    void afterFlushOfCommit(Runnable action, Runnable commitIsNext, Consumer<Throwable> failed) {
        new AfterFlush(session, action, commitIsNext, failed).register();
    }

    /** A session that is open for a whole request keeps its connection between transactions. It takes a new one when needed. */
    void releaseIdleConnection() {
        var connection = session.getJdbcCoordinator().getLogicalConnection();
        if (!session.isTransactionInProgress()
                && !connection.getResourceRegistry().hasRegisteredResources()) {
            connection.manualDisconnect();
        }
    }

    private record AfterFlush(
            SessionImplementor session, Runnable action, Runnable commitIsNext, Consumer<Throwable> failed)
            implements Synchronization {

        void register() {
            session.getTransaction().registerSynchronization(this);
        }

        @Override
        public void beforeCompletion() {
            try {
                action.run();
            } catch (RuntimeException | Error e) {
                failed.accept(e);
                throw e;
            }
            // Rendering a response may have saved a row. It may also have masked a field, which must not be written.
            if (session.getActionQueue().areInsertionsOrDeletionsQueued()) {
                flushNewAndDeletedRows();
            }
            commitIsNext.run();
        }

        /** A flush skips the changes of read-only entities, so those that have a row are made read-only while it runs. */
        private void flushNewAndDeletedRows() {
            List<Object> stored = Stream.of(
                            session.getPersistenceContextInternal().reentrantSafeEntityEntries())
                    .filter(each -> each.getValue().getStatus() == Status.MANAGED
                            && each.getValue().isExistsInDatabase())
                    .map(Map.Entry::getKey)
                    .toList();
            stored.forEach(entity -> session.setReadOnly(entity, true));
            try {
                session.flush();
            } finally {
                stored.forEach(entity -> session.setReadOnly(entity, false));
            }
        }

        @Override
        public void afterCompletion(int status) {}
    }
}
