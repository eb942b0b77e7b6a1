package dev.idem.it.differential.app;

import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.event.TransactionPhase;
import org.springframework.transaction.event.TransactionalEventListener;

/** Records the application's transactions, and the delivery of the event that the work publishes in them. */
public class TransactionEvents implements TransactionExecutionListener {

    @Override
    public void afterBegin(TransactionExecution transaction, Throwable failure) {
        record("begin", transaction, failure);
    }

    @Override
    public void afterCommit(TransactionExecution transaction, Throwable failure) {
        record("commit", transaction, failure);
    }

    @Override
    public void afterRollback(TransactionExecution transaction, Throwable failure) {
        record("rollback", transaction, failure);
    }

    @TransactionalEventListener(phase = TransactionPhase.BEFORE_COMMIT)
    void onBeforeCommit(Order order) {
        Call.record("listener BEFORE_COMMIT");
    }

    @TransactionalEventListener
    void onAfterCommit(Order order) {
        Call.record("listener AFTER_COMMIT");
    }

    @TransactionalEventListener(phase = TransactionPhase.AFTER_ROLLBACK)
    void onAfterRollback(Order order) {
        Call.record("listener AFTER_ROLLBACK");
    }

    static String shorten(String transactionName) {
        return String.valueOf(transactionName).replaceFirst(".*\\.", "");
    }

    private static void record(String event, TransactionExecution transaction, Throwable failure) {
        // Idem may use transactions of its own for its records. The application's are named after its classes.
        if (transaction.getTransactionName().startsWith("dev.idem.it.")) {
            Call.record(event + " " + shorten(transaction.getTransactionName())
                    + (failure == null
                            ? ""
                            : " fails with " + failure.getClass().getName()));
        }
    }
}
