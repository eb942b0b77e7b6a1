package dev.idem.rig;

import dev.idem.spi.CallContext;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spi.transaction.Transactions;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Stands in for a framework: a test begins and ends transactions by hand, and the engine is told as it is by Spring. */
public final class ManualTransactions implements Transactions {

    public final AtomicInteger idleReleases = new AtomicInteger();

    private final Deque<List<TransactionWatcher>> open = new ArrayDeque<>();

    public void begin() {
        open.push(new ArrayList<>(CallContext.current().watchersOfNewTransaction()));
    }

    public void commit() {
        commit(TransactionOutcome.COMMITTED);
    }

    /** Ends the transaction with the outcome, unless a watcher stops the commit. It then rolls back and throws. */
    public void commit(TransactionOutcome outcome) {
        try {
            open.element().forEach(watcher -> watcher.beforeCommit().run());
        } catch (RuntimeException | Error e) {
            rollBack();
            throw e;
        }
        open.pop().forEach(watcher -> watcher.ended().accept(outcome));
    }

    public void rollBack() {
        open.pop().forEach(watcher -> watcher.ended().accept(TransactionOutcome.ROLLED_BACK));
    }

    @Override
    public boolean watchCurrent(TransactionWatcher watcher) {
        return !open.isEmpty() && open.element().add(watcher);
    }

    @Override
    public void releaseIdleConnections() {
        idleReleases.incrementAndGet();
    }
}
