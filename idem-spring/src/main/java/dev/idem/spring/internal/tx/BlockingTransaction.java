package dev.idem.spring.internal.tx;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * One read-write transaction of a {@code PlatformTransactionManager}. It is kept among the transaction's callbacks, because
 * Spring suspends and resumes those with it.
 */
final class BlockingTransaction implements TransactionSynchronization {

    final WatchedTransaction watched = new WatchedTransaction();

    /** The key of the manager's own connection or session among the thread's resources, if it is known. */
    private final @Nullable Object resourceKey;

    /** Whether a {@link TransactionListener} tells of the commit, which it does after all of the application's hooks. */
    private final boolean listenedTo;

    private boolean committing;
    private boolean aborted;
    private Runnable afterEnd = () -> {};

    private BlockingTransaction(@Nullable Object resourceKey, boolean listenedTo) {
        this.resourceKey = resourceKey;
        this.listenedTo = listenedTo;
    }

    /** Begins to follow the transaction that has just begun on this thread. Returns null if it is read-only. */
    static @Nullable BlockingTransaction begun(@Nullable Object resourceKey) {
        return isWriting() ? register(new BlockingTransaction(resourceKey, true)) : null;
    }

    /** Returns this thread's read-write transaction, or null if there is none or it has reached its commit. */
    static @Nullable BlockingTransaction open() {
        if (!isWriting()) {
            return null;
        }
        for (TransactionSynchronization each : TransactionSynchronizationManager.getSynchronizations()) {
            if (each instanceof BlockingTransaction transaction) {
                return transaction.committing ? null : transaction;
            }
        }
        // Its manager is not a bean, so no listener saw it begin.
        return register(new BlockingTransaction(null, false));
    }

    /**
     * Lets a transaction in which no work was done commit without writing. A flush would write what was bound onto
     * entities before the call, and a rollback would detach them from a session that stays open for the request.
     */
    void leaveUnused() {
        watched.dropWatchers();
        HibernateSession session = HibernateSession.in(resource());
        if (session != null) {
            afterEnd = session.suspendFlushing();
        }
    }

    /**
     * Runs the watchers as late as can be: after the application's hooks and after the flush.
     *
     * @param hiddenFailure is given a watcher's failure if the persistence provider is going to wrap it
     */
    void commitIsNext(TransactionStatus status, Consumer<Throwable> hiddenFailure) {
        committing = true;
        if (!watched.hasWatchers()) {
            return;
        }
        Object resource = resource();
        HibernateSession session = HibernateSession.in(resource);
        if (session != null) {
            session.afterFlushOfCommit(this::runWatchers, this::commitMayBeSent, hiddenFailure);
            return;
        }
        if (HibernateSession.isPersistenceContext(resource)) {
            // Other providers have no hook between their flush and their commit.
            status.flush();
        }
        runWatchers();
        commitMayBeSent();
    }

    boolean isAborted() {
        return AbortedTransactions.include(resource());
    }

    @Override
    public void savepoint(Object savepoint) {
        watched.savepointMade(savepoint);
    }

    @Override
    public void savepointRollback(Object savepoint) {
        watched.rolledBackTo(savepoint);
    }

    @Override
    public void beforeCommit(boolean readOnly) {
        if (!listenedTo) {
            committing = true;
            runWatchers();
            commitMayBeSent();
        }
    }

    @Override
    public void afterCompletion(int status) {
        afterEnd.run();
        watched.end(status == STATUS_COMMITTED && !aborted);
    }

    /** An aborted transaction goes on to its commit as it would without Idem, and counts as rolled back. */
    private void runWatchers() {
        aborted = isAborted();
        if (!aborted) {
            watched.beforeCommit();
        }
    }

    private void commitMayBeSent() {
        if (!aborted) {
            watched.commitMayBeSent();
        }
    }

    private @Nullable Object resource() {
        return resourceKey == null ? null : TransactionSynchronizationManager.getResource(resourceKey);
    }

    private static BlockingTransaction register(BlockingTransaction transaction) {
        TransactionSynchronizationManager.registerSynchronization(transaction);
        return transaction;
    }

    private static boolean isWriting() {
        return TransactionSynchronizationManager.isActualTransactionActive()
                && TransactionSynchronizationManager.isSynchronizationActive()
                && !TransactionSynchronizationManager.isCurrentTransactionReadOnly();
    }
}
