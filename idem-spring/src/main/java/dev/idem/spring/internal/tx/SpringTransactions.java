package dev.idem.spring.internal.tx;

import dev.idem.Work;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spi.transaction.Transactions;
import dev.idem.store.Store;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Shows the engine the transactions that run around and inside its attempts, by listening to every manager bean. */
public final class SpringTransactions implements Transactions, BeanPostProcessor {

    private final StepTransactions steps;

    public SpringTransactions(ListableBeanFactory beans) {
        this.steps = new StepTransactions(beans);
    }

    /** Returns whether this thread is in a transaction, even one that has begun to commit. */
    public static boolean isInTransaction() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                || DynamicDataSourceTransactions.current() != null;
    }

    /** Returns whether this thread is in a read-write transaction that may yet roll back. */
    public static boolean isWriting() {
        return BlockingTransaction.open() != null || DynamicDataSourceTransactions.current() != null;
    }

    @Override
    public boolean watchCurrent(TransactionWatcher watcher) {
        WatchedTransaction dynamic = DynamicDataSourceTransactions.current();
        BlockingTransaction spring =
                DynamicDataSourceTransactions.holdsSpringTransaction() ? null : BlockingTransaction.open();
        if (spring != null && dynamic != null) {
            TransactionWatcher both = ofTwoTransactions(watcher);
            spring.watched.watch(both);
            dynamic.watch(both);
        } else if (spring != null) {
            spring.watched.watch(watcher);
        } else if (dynamic != null) {
            dynamic.watch(watcher);
        }
        return spring != null || dynamic != null;
    }

    @Override
    public boolean isActive() {
        return isInTransaction();
    }

    @Override
    public void inNewTransaction(Store store, Work<?, Exception> work) throws Exception {
        steps.run(store, work);
    }

    @Override
    public boolean acceptsRecords() {
        return DynamicDataSourceTransactions.current() == null && BlockingTransaction.open() != null;
    }

    @Override
    public boolean isAborted() {
        BlockingTransaction open = BlockingTransaction.open();
        return open != null && open.isAborted();
    }

    @Override
    public void requireFollowable() {
        DynamicDataSourceTransactions.requireFollowed();
        SeataTransactions.requireNone();
    }

    @Override
    public void releaseIdleConnections() {
        if (TransactionSynchronizationManager.isSynchronizationActive() && !isInTransaction()) {
            // Under NOT_SUPPORTED, Spring keeps the connection of a query until the method ends or is suspended.
            List<TransactionSynchronization> scope = TransactionSynchronizationManager.getSynchronizations();
            scope.forEach(TransactionSynchronization::suspend);
            scope.forEach(TransactionSynchronization::resume);
        }
        for (Object resource :
                TransactionSynchronizationManager.getResourceMap().values()) {
            HibernateSession session = HibernateSession.in(resource);
            if (session != null) {
                session.releaseIdleConnection();
            }
        }
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ConfigurableTransactionManager manager
                && bean instanceof PlatformTransactionManager
                && manager.getTransactionExecutionListeners().stream()
                        .noneMatch(TransactionListener.class::isInstance)) {
            List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
            listeners.add(new TransactionListener(manager));
            manager.setTransactionExecutionListeners(listeners);
        }
        return bean;
    }

    /** The work may have written in either, so its outcome is known only if both end alike. */
    private static TransactionWatcher ofTwoTransactions(TransactionWatcher watcher) {
        AtomicReference<@Nullable TransactionOutcome> first = new AtomicReference<>();
        return new TransactionWatcher(watcher.beforeCommit(), outcome -> {
            TransactionOutcome other = first.getAndSet(outcome);
            if (other != null) {
                watcher.ended().accept(other == outcome ? outcome : TransactionOutcome.UNKNOWN);
            }
        });
    }

    /** Seata can undo a committed transaction later, from another process, where Idem does not see it. */
    private static final class SeataTransactions {

        private static final ClassLoader LOADER = SeataTransactions.class.getClassLoader();
        private static final List<Method> IS_ACTIVE = Stream.of("io.seata", "org.apache.seata")
                .map(root -> root + ".core.context.RootContext")
                .filter(name -> ClassUtils.isPresent(name, LOADER))
                .map(name -> ClassUtils.getMethod(ClassUtils.resolveClassName(name, LOADER), "inGlobalTransaction"))
                .toList();

        private SeataTransactions() {}

        static void requireNone() {
            for (Method isActive : IS_ACTIVE) {
                if (Boolean.TRUE.equals(ReflectionUtils.invokeMethod(isActive, null))) {
                    throw new IllegalStateException(
                            "A guarded or locked call was made inside a Seata global transaction,"
                                    + " whose rollback Idem cannot see. Guard a method that calls the @GlobalTransactional one.");
                }
            }
        }
    }
}
