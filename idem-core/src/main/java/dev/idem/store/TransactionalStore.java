package dev.idem.store;

import org.jspecify.annotations.Nullable;

/** A store whose writes can commit with the application's own. */
public interface TransactionalStore extends Store {

    /**
     * Returns what stands for the read-write transaction that a {@linkplain Claim#joined claim would join} on this thread,
     * or null if there is none.
     */
    @Nullable
    Object currentTransaction();
}
