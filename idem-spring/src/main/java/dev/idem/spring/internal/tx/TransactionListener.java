package dev.idem.spring.internal.tx;

import dev.idem.internal.TransactionWatcher;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.ResourceTransactionManager;
import org.springframework.util.ReflectionUtils;

/** Hears of the transactions of one manager, and offers each to the attempts and locks that are around it. */
final class TransactionListener implements TransactionExecutionListener {

    /** Made before the begin, since a claim's mark depends on what was written before the transaction's snapshot. */
    private static final ThreadLocal<@Nullable List<TransactionWatcher>> BEGINNING = new ThreadLocal<>();

    /** A watcher's failure inside Hibernate's commit, which comes out wrapped in exceptions that hide its type. */
    private final Map<TransactionExecution, Throwable> hiddenFailures = new ConcurrentHashMap<>();

    private final Object manager;

    TransactionListener(Object manager) {
        this.manager = manager;
    }

    @Override
    public void beforeBegin(TransactionExecution transaction) {
        if (transaction.isNewTransaction() && !transaction.isReadOnly()) {
            BEGINNING.set(WatchedTransaction.watchersOfNewTransaction());
        }
    }

    @Override
    public void afterBegin(TransactionExecution transaction, @Nullable Throwable failure) {
        List<TransactionWatcher> watchers = BEGINNING.get();
        BEGINNING.set(null);
        if (failure != null || !transaction.isNewTransaction()) {
            return;
        }
        BlockingTransaction begun = BlockingTransaction.begun(
                manager instanceof ResourceTransactionManager resources ? resources.getResourceFactory() : null);
        if (begun != null && watchers != null && !DynamicDataSourceTransactions.absorbSpringsTransaction()) {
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
