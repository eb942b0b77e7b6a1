package dev.idem.internal.lock;

import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimAcquirer;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.ClaimRequest;
import dev.idem.internal.claim.Verdict;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/** One lock that is held. Nested calls on its key share it, and the last of them to finish releases it. */
final class Lock {
    /** Nested calls share the number, so that an inner call does not fence off its outer one. Zero until one is drawn. */
    volatile long fencingNumber;

    private final ClaimHandle handle;
    private final AtomicInteger users = new AtomicInteger(1);
    private volatile boolean expired;

    private Lock(ClaimHandle handle) {
        this.handle = handle;
    }

    /** Throws {@link IdemException.Locked} if the lock stays busy. */
    static Lock acquire(ClaimContext context, Claim claim, Duration waitFor, Duration maxRunTime) {
        Lock lock =
                new Lock(new ClaimAcquirer(context, context.settings().lockStore(), ClaimRequest.toLock(claim, waitFor))
                        .acquire(ClaimAcquirer.Placement.NO_TRANSACTION));
        try {
            if (!lock.handle.confirmIfSlow()) {
                throw new IdemException.Locked(claim.label().operation());
            }
            lock.handle.keepAlive(maxRunTime, () -> lock.expired = true);
            return lock;
        } catch (RuntimeException | Error e) {
            lock.release();
            throw e;
        }
    }

    Digest id() {
        return handle.first().id();
    }

    /** Returns false if the last user has released the lock in the meantime. */
    boolean reenter() {
        return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
    }

    boolean confirm() {
        try {
            return !isLost() && handle.confirm() && !isLost();
        } catch (IdemException.StoreUnavailable e) {
            if (isLost()) {
                return false;
            }
            throw e;
        }
    }

    /** Returns false if the lock turns out to have been lost. */
    boolean release() {
        boolean heldThroughout = !isLost();
        return (users.decrementAndGet() > 0 || handle.writeAndClose(index -> Verdict.FREE, ClaimHandle.EMPTY_RESULT))
                && heldThroughout;
    }

    private boolean isLost() {
        return expired || handle.isLost();
    }
}
