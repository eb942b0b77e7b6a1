package dev.idem.engine;

import java.util.function.Consumer;

/** The engine's view of the transactions that it does not begin. */
public interface Transactions {

    /** Sees none. */
    Transactions NONE = watcher -> false;

    /** Follows this thread's read-write transaction to its end. Returns false if there is none. */
    boolean watchCurrent(Watcher watcher);

    /** Returns whether this thread has a read-write transaction. */
    default boolean isActive() {
        return false;
    }

    /** Returns whether this thread's transaction has sent its commit, and only looks open while its callbacks run. */
    default boolean isOver() {
        return false;
    }

    /**
     * Follows one transaction.
     *
     * @param beforeCommit run just before the commit, which is given up if this throws
     */
    record Watcher(Runnable beforeCommit, Consumer<Fate> ended) {}
}
