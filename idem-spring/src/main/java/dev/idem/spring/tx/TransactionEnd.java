package dev.idem.spring.tx;

import dev.idem.engine.Fate;
import dev.idem.engine.Transactions;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Tells a watcher how one transaction ended, taking every failure after the commit was sent as unknown. */
final class TransactionEnd implements TransactionSynchronization {

    private final Transactions.Watcher watcher;

    /** Whether the manager is known to call {@link SpringTransactions#beforeCommit}. */
    private final boolean listenedTo;

    /** The savepoints made since, whose rollback leaves the watched work standing. Null if the whole is watched. */
    private final @Nullable List<Object> laterSavepoints;

    private boolean commitMayBeSent;
    private boolean ended;

    private TransactionEnd(Transactions.Watcher watcher, boolean listenedTo, @Nullable List<Object> laterSavepoints) {
        this.watcher = watcher;
        this.listenedTo = listenedTo;
        this.laterSavepoints = laterSavepoints;
    }

    /** Watches a transaction that has just begun. */
    static void ofWhole(Transactions.Watcher watcher, boolean listenedTo) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionEnd(watcher, listenedTo, null));
    }

    /** Watches the work that has just been done in a running transaction. */
    static void ofWorkSoFar(Transactions.Watcher watcher) {
        TransactionSynchronizationManager.registerSynchronization(
                new TransactionEnd(watcher, false, new ArrayList<>()));
    }

    @Override
    public void savepoint(Object savepoint) {
        if (laterSavepoints != null) {
            laterSavepoints.add(savepoint);
        }
    }

    @Override
    public void savepointRollback(Object savepoint) {
        if (laterSavepoints != null && !laterSavepoints.contains(savepoint)) {
            end(Fate.ROLLED_BACK);
        }
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        commitMayBeSent = !listenedTo;
    }

    /** Runs the last checks, whose failure is a sure rollback. */
    void check() {
        if (!ended) {
            watcher.beforeCommit().run();
        }
    }

    void commitMayBeSent(boolean value) {
        commitMayBeSent = value;
    }

    /** Spring says "rolled back" after a commit whose answer was lost, so its word alone is not enough. */
    @Override
    public void afterCompletion(int status) {
        end(status == STATUS_COMMITTED ? Fate.COMMITTED : commitMayBeSent ? Fate.UNKNOWN : Fate.ROLLED_BACK);
    }

    private void end(Fate fate) {
        if (!ended) {
            ended = true;
            watcher.ended().accept(fate);
        }
    }
}
