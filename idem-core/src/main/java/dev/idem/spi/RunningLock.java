package dev.idem.spi;

import dev.idem.spi.transaction.TransactionWatcher;
import org.jspecify.annotations.Nullable;

/** A locked call while its work runs, from {@link CallContext#lock}. */
public interface RunningLock {
    /** See {@code HeldLock.fencingNumber}. */
    long fencingNumber();

    /** Asks the store whether this call still holds all its locks. */
    boolean isHeld();

    /** Returns the watcher for a transaction inside the work. It stops the commit if a lock was lost. */
    TransactionWatcher watchInnerTransaction();

    /** Returns the watcher for a caller's reactive transaction. The locks are then held until that has ended. */
    TransactionWatcher watchCallersTransaction();

    /** Returns the locked call whose work made this call, or null. */
    @Nullable
    RunningLock outer();
}
