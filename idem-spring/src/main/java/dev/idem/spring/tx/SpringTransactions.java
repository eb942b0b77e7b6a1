package dev.idem.spring.tx;

import dev.idem.engine.Execution;
import dev.idem.engine.Transactions;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Shows the engine the transactions that run around and inside its attempts, by listening to every manager bean. */
public final class SpringTransactions implements Transactions, BeanPostProcessor {

    /** A mark, kept among the callbacks because those are suspended and resumed with their transaction. */
    private static final TransactionSynchronization COMMIT_SENT = new TransactionSynchronization() {};

    private static final TransactionExecutionListener LISTENER = new TransactionExecutionListener() {
        @Override
        public void afterBegin(TransactionExecution transaction, @Nullable Throwable failure) {
            if (failure == null && transaction.isNewTransaction() && isWriting()) {
                Execution.observe(watcher -> TransactionEnd.ofWhole(watcher, true));
            }
        }

        @Override
        public void beforeCommit(TransactionExecution transaction) {
            if (transaction.isNewTransaction() && transaction instanceof TransactionStatus status && isWriting()) {
                TransactionSynchronizationManager.registerSynchronization(COMMIT_SENT);
                SpringTransactions.beforeCommit(status);
            }
        }
    };

    static boolean isWriting() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && !TransactionSynchronizationManager.isCurrentTransactionReadOnly();
    }

    static boolean listensTo(Object manager) {
        return manager instanceof ConfigurableTransactionManager configurable
                && configurable.getTransactionExecutionListeners().contains(LISTENER);
    }

    /** Brings forward all that can fail, so that such a failure is known not to have committed. */
    static void beforeCommit(TransactionStatus status) {
        List<TransactionEnd> ends = new ArrayList<>(0);
        for (TransactionSynchronization each : TransactionSynchronizationManager.getSynchronizations()) {
            if (each instanceof TransactionEnd end) {
                end.commitMayBeSent(false);
                ends.add(end);
            }
        }
        if (ends.isEmpty() || status.isRollbackOnly()) {
            return;
        }
        status.flush();
        AbortedTransactions.expose();
        ends.forEach(TransactionEnd::check);
        ends.forEach(end -> end.commitMayBeSent(true));
    }

    @Override
    public boolean watchCurrent(Watcher watcher) {
        boolean writing = isWriting();
        if (writing) {
            TransactionEnd.ofWorkSoFar(watcher);
        }
        return writing;
    }

    @Override
    public boolean isActive() {
        return isWriting();
    }

    @Override
    public boolean isOver() {
        return !TransactionSynchronizationManager.isSynchronizationActive()
                || TransactionSynchronizationManager.getSynchronizations().contains(COMMIT_SENT);
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ConfigurableTransactionManager manager
                && bean instanceof PlatformTransactionManager
                && !listensTo(bean)) {
            List<TransactionExecutionListener> listeners = new ArrayList<>(manager.getTransactionExecutionListeners());
            listeners.add(LISTENER);
            manager.setTransactionExecutionListeners(listeners);
        }
        return bean;
    }
}
