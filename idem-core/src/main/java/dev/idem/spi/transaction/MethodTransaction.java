package dev.idem.spi.transaction;

import org.jspecify.annotations.Nullable;

/** The transaction that the framework has given a guarded method, as code directly inside the transaction advice sees it. */
public interface MethodTransaction {
    /** The framework's transaction advice, which begins a transaction, runs the body inside it, and ends it. */
    interface Advice {
        @Nullable
        Object around(Body body) throws Throwable;

        /** Returns whether it puts the caller's transaction aside, and so takes a connection of its own. */
        default boolean suspendsCallers() {
            return false;
        }
    }

    /** What runs directly inside that advice. */
    interface Body {
        @Nullable
        Object run(MethodTransaction transaction) throws Throwable;
    }

    /** Returns whether it began for this call, and so ends when the method does. If not, it is the caller's. */
    boolean isNew();

    /** Returns whether the caller's transaction can no longer commit. It is asked only while that one is open. */
    boolean isRollbackOnly();

    /** Says that the method is not going to run, so that a new transaction must end without writing anything. */
    void leaveUnused();
}
