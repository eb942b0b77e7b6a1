package dev.idem.spring.internal.tx;

import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The watchers of one transaction, whichever library manages it.
 *
 * <p>Design note. It is open until {@link #end}, and then has its outcome for good. A reactive transaction moves between
 * threads, so the list is guarded by this object's monitor. Watchers are called outside the monitor, since they may block.
 */
public final class WatchedTransaction {

    private static final Logger LOG = System.getLogger(WatchedTransaction.class.getName());

    private final List<TransactionWatcher> watchers = new ArrayList<>(0);

    /** For each savepoint, how many watchers came before it. A rollback to it leaves their work standing. */
    private final Map<Object, Integer> savepoints = new HashMap<>(0);

    private @Nullable TransactionOutcome outcome;
    private volatile boolean commitMayBeSent;

    /** Adds a watcher. A reactive transaction may have ended on another thread, and then the watcher is told at once. */
    public void watch(TransactionWatcher watcher) {
        TransactionOutcome ended;
        synchronized (this) {
            ended = outcome;
            if (ended == null) {
                watchers.add(watcher);
                return;
            }
        }
        watcher.ended().accept(ended);
    }

    synchronized boolean hasWatchers() {
        return !watchers.isEmpty();
    }

    /** Forgets the watchers of a transaction in which no work was done, so that its end counts for nothing. */
    synchronized void dropWatchers() {
        watchers.clear();
    }

    synchronized void savepointMade(Object savepoint) {
        savepoints.put(savepoint, watchers.size());
    }

    void rolledBackTo(Object savepoint) {
        List<TransactionWatcher> undone;
        synchronized (this) {
            undone = removeFrom(Math.min(savepoints.getOrDefault(savepoint, 0), watchers.size()));
        }
        tell(undone, TransactionOutcome.ROLLED_BACK);
    }

    /** Runs the last checks and writes. The watchers that came first, the outermost locks, run last and closest to the commit. */
    void beforeCommit() {
        List<TransactionWatcher> all;
        synchronized (this) {
            all = List.copyOf(watchers);
        }
        for (int i = all.size() - 1; i >= 0; i--) {
            all.get(i).beforeCommit().run();
        }
    }

    /** Notes that nothing more stands before the commit. */
    void commitMayBeSent() {
        commitMayBeSent = true;
    }

    /** A manager also reports a rollback when the answer to a commit was lost, so that counts only if no commit was sent. */
    void end(boolean committed) {
        TransactionOutcome ended = committed
                ? TransactionOutcome.COMMITTED
                : commitMayBeSent ? TransactionOutcome.UNKNOWN : TransactionOutcome.ROLLED_BACK;
        List<TransactionWatcher> all;
        synchronized (this) {
            outcome = ended;
            all = removeFrom(0);
        }
        tell(all, ended);
    }

    private List<TransactionWatcher> removeFrom(int index) {
        List<TransactionWatcher> tail = watchers.subList(index, watchers.size());
        List<TransactionWatcher> removed = List.copyOf(tail);
        tail.clear();
        return removed;
    }

    private static void tell(List<TransactionWatcher> watchers, TransactionOutcome outcome) {
        for (TransactionWatcher watcher : watchers) {
            try {
                watcher.ended().accept(outcome);
            } catch (RuntimeException | Error e) {
                // The others still have keys and locks to release.
                LOG.log(Level.ERROR, "A key or lock was not settled at the end of its transaction", e);
            }
        }
    }
}
