package dev.idem;

import dev.idem.spi.CallContext;
import dev.idem.spi.RunningLock;

/** The locks of the call that is running. */
public interface HeldLock {

    /**
     * Returns the locks of the innermost locked call on this thread.
     *
     * @throws IllegalStateException outside a locked call
     */
    static HeldLock current() {
        RunningLock lock = CallContext.current().lock();
        if (lock == null) {
            throw new IllegalStateException("No locked call is running on this thread");
        }
        return new HeldLock() {
            @Override
            public long fencingNumber() {
                return lock.fencingNumber();
            }

            @Override
            public boolean isHeld() {
                return lock.isHeld();
            }
        };
    }

    /**
     * Returns a number above that of every earlier holder. Send it with each write, and have the resource refuse one
     * below the highest that it has seen. The first call asks the store.
     *
     * @throws LockLostException if the lock is lost
     */
    long fencingNumber();

    /**
     * Asks the store whether this call still holds all its locks. Once one has gone a whole lease without a renewal, the answer
     * is false without asking.
     *
     * @throws IdemException.StoreUnavailable if the store does not answer before then
     */
    boolean isHeld();
}
