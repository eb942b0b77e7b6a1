package dev.idem.spi.transaction;

import static dev.idem.SetupException.Kind.TRANSACTION_SETUP;

import dev.idem.SetupException;
import dev.idem.Work;
import dev.idem.store.Store;

/** The engine's view of the application's transactions. The engine watches them, and asks for one only to run a step in it. */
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

    /** Returns whether this thread is in any transaction, even one that is read-only or has begun to commit. */
    default boolean isActive() {
        return false;
    }

    /** Has the framework run the work in a new transaction on the store's database. Any exception rolls that back. */
    default void inNewTransaction(Store store, Work<?, Exception> work) throws Exception {
        throw new SetupException(
                TRANSACTION_SETUP,
                "This Idem instance is not connected to Spring's"
                        + " transactions, so it cannot run a transaction step.",
                "Inject the Idem bean of the Spring Boot starter.");
    }

    /** Throws if this thread is in a transaction whose end cannot be followed. */
    default void requireFollowable() {}

    /** Gives back the pooled connections that this thread holds outside a transaction, before the thread waits. */
    default void releaseIdleConnections() {}
}
