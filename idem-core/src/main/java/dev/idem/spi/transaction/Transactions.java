package dev.idem.spi.transaction;

/** The engine's view of the application's transactions. The engine watches them, and never begins or ends one. */
public interface Transactions {

    /** For a program without a framework, whose transactions cannot be seen. */
    Transactions NONE = watcher -> false;

    /** Follows this thread's read-write transaction to its end. Returns false if there is none. */
    boolean watchCurrent(TransactionWatcher watcher);

    /**
     * Returns false if a store must not write to the transaction that it finds on this thread, because that transaction
     * has reached its commit, or is itself only a part of one that another library manages.
     */
    default boolean acceptsRecords() {
        return true;
    }

    /** Returns whether the database has given up this thread's transaction, so that it takes no statement and cannot commit. */
    default boolean isAborted() {
        return false;
    }

    /** Throws if this thread is in a transaction whose end cannot be followed. */
    default void requireFollowable() {}

    /** Gives back the pooled connections that this thread holds outside a transaction, before the thread waits. */
    default void releaseIdleConnections() {}
}
