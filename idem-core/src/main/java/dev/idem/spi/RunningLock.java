package dev.idem.spi;

import dev.idem.spi.transaction.TransactionWatcher;
import java.util.concurrent.Executor;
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

    /**
     * Keeps the locks, if they are still held, for a part of the work that may outlast the rest.
     *
     * @param releaser releases the locks, which blocks, if that part is the last to end
     * @return what must be run once, when that part has ended
     */
    Runnable keepHeld(Executor releaser);

    /** Returns the locked call whose work made this call, or null. */
    @Nullable
    RunningLock outer();
}
