package dev.idem.spring.internal.tx;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionManager;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.transaction.interceptor.TransactionAttributeSource;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.function.SingletonSupplier;

/** What Spring's transaction advice is going to do for one method. */
public final class DeclaredTransaction {

    private final TransactionAttribute attribute;

    /** Looked up late, since proxies are made before the managers. */
    private final Supplier<TransactionManager> manager;

    private DeclaredTransaction(TransactionAttribute attribute, Supplier<TransactionManager> manager) {
        this.attribute = attribute;
        this.manager = SingletonSupplier.of(manager);
    }

    /** Returns null unless the advice is Spring's transaction advice, and has something to do for the method. */
    public static @Nullable DeclaredTransaction of(BeanFactory beans, Object advice, Method method, Class<?> type) {
        if (!(advice instanceof TransactionInterceptor interceptor)) {
            return null;
        }
        TransactionAttributeSource source = interceptor.getTransactionAttributeSource();
        TransactionAttribute attribute = source == null ? null : source.getTransactionAttribute(method, type);
        return attribute == null
                ? null
                : new DeclaredTransaction(attribute, () -> new ManagerLookup(beans, interceptor).find(attribute, type));
    }

    /** A reactive transaction cannot hold the record. */
    public boolean isReactive() {
        return !(manager.get() instanceof PlatformTransactionManager);
    }

    /** Returns whether the method always runs in a read-write transaction. */
    public boolean alwaysWrites() {
        return !attribute.isReadOnly() && alwaysHasOne();
    }

    public boolean alwaysHasOne() {
        int propagation = attribute.getPropagationBehavior();
        return propagation != TransactionDefinition.PROPAGATION_SUPPORTS
                && propagation != TransactionDefinition.PROPAGATION_NOT_SUPPORTED
                && propagation != TransactionDefinition.PROPAGATION_NEVER;
    }

    /** Returns whether the method leaves its caller's transaction aside. */
    public boolean suspendsCallers() {
        return attribute.getPropagationBehavior() == TransactionDefinition.PROPAGATION_REQUIRES_NEW
                || attribute.getPropagationBehavior() == TransactionDefinition.PROPAGATION_NOT_SUPPORTED;
    }

    /**
     * Returns whether that transaction is on the database that is the store. It finds out with an empty one. The manager's
     * data source must tell instead if the database is down, or if calls have routes that this thread has not.
     */
    public boolean holdsRecordsOf(Store store) {
        if (!alwaysWrites()
                || !(store instanceof TransactionalStore database)
                || !(manager.get() instanceof PlatformTransactionManager blocking)) {
            return false;
        }
        Object dataSource = StepTransactions.dataSourceOf(blocking);
        if (dataSource != null && store instanceof RoutingStore routing && routing.routes()) {
            return routing.canJoinTransactionsOn(dataSource);
        }
        try {
            if (store instanceof RoutingStore routing) {
                // This fails soon if the database is down, where some pools would let the transaction wait for ever.
                routing.forThisThread(false);
            }
            return Boolean.TRUE.equals(
                    new TransactionTemplate(blocking).execute(status -> database.currentTransaction() != null));
        } catch (CannotCreateTransactionException | IdemException.StoreUnavailable e) {
            if (dataSource != null && store instanceof RoutingStore routing) {
                return routing.canJoinTransactionsOn(dataSource);
            }
            throw e instanceof CannotCreateTransactionException down ? storeUnavailable(down) : e;
        }
    }

    /** Returns the transaction that Spring's advice has just begun or joined. Call it directly inside that advice. */
    public static MethodTransaction current() {
        return new Current(TransactionAspectSupport.currentTransactionStatus());
    }

    /** A claim that was to be made in a transaction cannot be made without it. */
    public static IdemException storeUnavailable(CannotCreateTransactionException cause) {
        return new IdemException.StoreUnavailable("The transaction could not begin: " + cause.getMessage(), cause);
    }

    /** Spring's rules for choosing among several managers are open only to a subclass. */
    private static final class ManagerLookup extends TransactionAspectSupport {

        ManagerLookup(BeanFactory beans, TransactionInterceptor advice) {
            setBeanFactory(beans);
            setTransactionManager(advice.getTransactionManager());
        }

        TransactionManager find(TransactionAttribute attribute, Class<?> type) {
            return requireNonNull(determineTransactionManager(attribute, type));
        }
    }

    private record Current(TransactionStatus status) implements MethodTransaction {

        @Override
        public boolean isNew() {
            return status.isNewTransaction();
        }

        @Override
        public boolean isRollbackOnly() {
            // Inside a transaction of dynamic-datasource, Spring's rollback may do nothing.
            return status.isRollbackOnly() && DynamicDataSourceTransactions.current() == null;
        }

        @Override
        public void leaveUnused() {
            BlockingTransaction transaction = isNew() ? BlockingTransaction.open() : null;
            if (transaction != null) {
                transaction.leaveUnused();
            }
        }
    }
}
