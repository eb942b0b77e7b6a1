package dev.idem.internal.attempt;

import org.jspecify.annotations.Nullable;

/** Gives the bytes of a result that is to be stored in the transaction of its work. */
@FunctionalInterface
public interface ResultEncoder {

    /**
     * Returns the bytes, which are empty if the result cannot be stored. Returns null if they are known only after the
     * commit, and will be given to {@link Execution#succeed}.
     *
     * @param committing whether the method's own transaction is about to commit. If not, the caller's goes on.
     */
    byte @Nullable [] encode(@Nullable Object result, boolean committing);
}
