package dev.idem.internal.attempt;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The application's code for one call. The keys of a batch are known by their indexes; a single key has the index 0. */
public interface Task<E extends Throwable> {

    /** Goes through the transaction advice, which begins the transaction, runs the body inside it, and ends it. */
    interface TransactionAdvice<E extends Throwable> {
        @Nullable
        Object around(Body<E> body) throws E;
    }

    /** What runs directly inside the transaction advice. */
    interface Body<E extends Throwable> {
        @Nullable
        Object run(MethodTransaction transaction) throws E;
    }

    /** Does the work for the keys that are new. It returns a {@link Pending} if the work goes on elsewhere. */
    @Nullable
    Object work(List<Integer> fresh) throws E;

    /** Finds the result of an earlier attempt. It is asked only if the call's policy says that it recovers. */
    default Optional<?> recover(int index) throws E {
        return Optional.empty();
    }

    /** Says of a result whether it reports a failure, and so is not to be kept. */
    default Rule ruleFor(@Nullable Object result) {
        return Rule.NONE;
    }

    /**
     * Returns the transaction advice that directly follows the guard, or null. With it the claim can be made inside the
     * method's transaction, and {@link #work} then goes on from there.
     */
    default @Nullable TransactionAdvice<E> transactionAdvice() {
        return null;
    }

    /** Returns whether other advice stands before the method, so that only {@link Execution#runMethod} shows its start. */
    default boolean reportsMethodStart() {
        return false;
    }

    /** Returns whether the work, though it returned, reported one item as not handled. */
    default boolean refused(int index) {
        return false;
    }

    /** Notes which item keeps a batch from running. */
    default void blockedAt(int index) {}

    /** Returns the item of a batch that a failure names, before which all were handled and after which none, or -1. */
    default int failedAt(Throwable failure) {
        return -1;
    }
}
