package dev.idem.it.differential.app;

import com.baomidou.dynamic.datasource.tx.TransactionContext;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Records the callbacks that the work's transaction gives it, and throws in the one that the ending names. */
record TransactionHooks(Ending ending) implements TransactionSynchronization {

    static void register(Ending ending) {
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionHooks(ending));
        } else if (TransactionContext.getXID() != null) {
            TransactionContext.registerSynchronization(new TransactionHooks(ending));
        }
    }

    @Override
    public void suspend() {
        Call.record("hook suspend");
    }

    @Override
    public void resume() {
        Call.record("hook resume");
    }

    @Override
    public void flush() {
        Call.record("hook flush");
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        Call.record("hook beforeCommit");
        if (ending == Ending.THROWS_BEFORE_COMMIT) {
            throw new IllegalStateException("Refused before the commit");
        }
    }

    @Override
    public void beforeCompletion() {
        Call.record("hook beforeCompletion");
    }

    @Override
    public void afterCommit() {
        Call.record("hook afterCommit");
        if (ending == Ending.THROWS_AFTER_COMMIT) {
            throw new IllegalStateException("Failed after the commit");
        }
    }

    @Override
    public void afterCompletion(int status) {
        Call.record("hook afterCompletion with status " + status);
    }
}
