package dev.idem.spring.internal.tx;

import dev.idem.spi.CallContext;
import dev.idem.spi.transaction.TransactionWatcher;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.ResourceTransactionManager;
import org.springframework.util.ReflectionUtils;

/**
 * Listens to one transaction manager, and offers each transaction to the attempts and locks that are around it. It must
 * follow the transactions of unguarded code too, since a guarded call may be made inside any of them.
 */
final class TransactionListener implements TransactionExecutionListener {

    /** Watchers are made before the begin, since they must know what was written before the transaction's snapshot. */
    private final Map<TransactionExecution, List<TransactionWatcher>> beginning = new ConcurrentHashMap<>();

    /** A watcher's failure inside Hibernate's commit, which comes out wrapped in exceptions that hide its type. */
    private final Map<TransactionExecution, Throwable> hiddenFailures = new ConcurrentHashMap<>();

    private final Object manager;

    TransactionListener(Object manager) {
        this.manager = manager;
    }

    @Override
    public void beforeBegin(TransactionExecution transaction) {
        List<TransactionWatcher> watchers = transaction.isNewTransaction() && !transaction.isReadOnly()
                ? CallContext.current().watchersOfNewTransaction()
                : List.of();
        if (!watchers.isEmpty()) {
            beginning.put(transaction, watchers);
        }
    }

    @Override
    public void afterBegin(TransactionExecution transaction, @Nullable Throwable failure) {
        List<TransactionWatcher> watchers = beginning.remove(transaction);
        if (failure != null || !transaction.isNewTransaction()) {
            return;
        }
        BlockingTransaction begun = BlockingTransaction.begun(
                manager instanceof ResourceTransactionManager resources ? resources.getResourceFactory() : null);
        if (begun != null && watchers != null && !DynamicDataSourceTransactions.holdsSpringTransaction()) {
            watchers.forEach(begun.watched::watch);
        }
    }

    @Override
    public void beforeCommit(TransactionExecution transaction) {
        BlockingTransaction open = transaction.isNewTransaction() ? BlockingTransaction.open() : null;
        if (open != null && transaction instanceof TransactionStatus status) {
            open.commitIsNext(status, failure -> hiddenFailures.put(transaction, failure));
        }
    }

    @Override
    public void afterCommit(TransactionExecution transaction, @Nullable Throwable failure) {
        throwHiddenFailure(transaction);
    }

    @Override
    public void afterRollback(TransactionExecution transaction, @Nullable Throwable failure) {
        throwHiddenFailure(transaction);
    }

    private void throwHiddenFailure(TransactionExecution transaction) {
        Throwable failure = hiddenFailures.remove(transaction);
        if (failure != null) {
            ReflectionUtils.rethrowRuntimeException(failure);
        }
    }
}
