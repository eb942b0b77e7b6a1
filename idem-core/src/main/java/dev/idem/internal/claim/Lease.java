package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.internal.runtime.Observers;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.spi.Observer;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The lease on the claims of one attempt or lock.
 *
 * <p>Design note. A lease is renewing until its attempt ends, an operator or {@code maxRunTime} expires it, or all its claims
 * are lost; it never starts again. The renewer's thread and the attempt's transactions both write its records, and {@code
 * version} keeps them apart: it is odd while a write is under way, and grows with each write. A transaction may write the
 * records only if the version is still the one that it began with, since under REPEATABLE READ a row that is newer than
 * its snapshot would make it fail.
 */
final class Lease {

    private static final Logger LOG = System.getLogger(Lease.class.getName());

    private final Store store;
    private final Claim first;
    private final Observers observers;
    private final Runnable whenExpired;
    private final Consumer<Lease> unregister;
    private final Scheduler clock;
    private final long startedAt;
    private final AtomicInteger version = new AtomicInteger();
    private final AtomicBoolean renewing = new AtomicBoolean(true);
    private volatile List<Claim> claims;
    private volatile boolean lossReported;
    private volatile @Nullable Future<?> timer;

    // Only the renewer's thread touches these two.
    private long renewedAt;
    private boolean warned;

    Lease(
            Store store,
            List<Claim> claims,
            Observers observers,
            Scheduler clock,
            Runnable whenExpired,
            Consumer<Lease> unregister) {
        this.clock = clock;
        this.startedAt = clock.nanoTime();
        this.renewedAt = startedAt;
        this.store = store;
        this.claims = claims;
        this.first = claims.get(0);
        this.observers = observers;
        this.whenExpired = whenExpired;
        this.unregister = unregister;
    }

    Claim first() {
        return first;
    }

    /** A lock is the one claim that is never kept, and so has no ttl. */
    boolean isLock() {
        return first.times().ttl() == 0;
    }

    Store store() {
        return store;
    }

    Duration age() {
        return Duration.ofNanos(clock.nanoTime() - startedAt);
    }

    int version() {
        return version.get();
    }

    /** Reserves the records for one write, unless another has begun since the given version. */
    boolean beginWrite(int expectedVersion) {
        return expectedVersion % 2 == 0 && version.compareAndSet(expectedVersion, expectedVersion + 1);
    }

    void endWrite() {
        version.incrementAndGet();
    }

    /** Notes a write that was made without a reservation. */
    void noteWrite() {
        version.addAndGet(2);
    }

    /** Returns whether the store was asked. */
    boolean renewIfOlderThan(Duration due) {
        long now = clock.nanoTime();
        if (!renewing.get() || now - renewedAt < TimeUnit.NANOSECONDS.convert(due) || !beginWrite(version())) {
            return false;
        }
        try {
            if (!observers.timed(store, "renew", () -> store.renewAll(claims)) && renewing.get()) {
                LOG.log(Level.WARNING, () -> "The running attempt at " + first.label() + " has lost its claim");
                reportLoss();
                // A batch goes on renewing the claims that it still has.
                claims = claims.stream().filter(store::renew).toList();
                renewing.compareAndSet(true, !claims.isEmpty());
            }
            renewedAt = now;
            return true;
        } finally {
            endWrite();
        }
    }

    void warnOnceThatItRunsLong() {
        if (!warned) {
            warned = true;
            LOG.log(
                    Level.WARNING,
                    () -> first.label() + " has held its " + (isLock() ? "lock" : "key") + " for " + age().toSeconds()
                            + " seconds. If it will never end, post {\"outcome\":\"abandoned\"} to /actuator/idem/"
                            + first.id() + " on this instance, and give the method a maxRunTime.");
        }
    }

    void expireBy(Future<?> scheduled) {
        timer = scheduled;
    }

    /** Lets the lease lapse now, as if its worker had died. Returns false if it was no longer being renewed. */
    boolean expire(String reason) {
        if (!renewing.compareAndSet(true, false)) {
            return false;
        }
        LOG.log(Level.WARNING, () -> first.label() + " " + reason + ", so its lease is no longer renewed");
        try {
            claims.forEach(claim -> store.renew(claim.lapsed()));
        } catch (IdemException.StoreUnavailable e) {
            LOG.log(Level.DEBUG, "The lease will lapse by itself", e);
        } finally {
            noteWrite();
            drop();
            whenExpired.run();
        }
        return true;
    }

    /** Reports the loss once, whether a renewal or the last write finds it. */
    void reportLoss() {
        if (!lossReported) {
            lossReported = true;
            observers.happened(Observer.Event.LEASE_LOST, first.label());
        }
    }

    /** Stops the renewals, which would otherwise take the attempt's own last write for a loss. */
    void stopRenewing() {
        renewing.set(false);
    }

    void drop() {
        stopRenewing();
        unregister.accept(this);
        Future<?> scheduled = timer;
        if (scheduled != null) {
            scheduled.cancel(false);
        }
    }
}
