package dev.idem.internal.claim;

import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.Store.Renewal;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The lease on the claims of one attempt or lock.
 *
 * <p>Design note. A lease is renewing until its attempt ends, an operator or {@code maxRunTime} expires it, or all its claims
 * are lost; it never starts again. The renewer's thread and the attempt's transactions both write its records, and {@code
 * version} keeps them apart: it is odd while a write is under way, and grows with each write. A transaction may write the
 * records only if the version is still the one that it began with, since under REPEATABLE READ a row that is newer than
 * its snapshot would make it fail.
 *
 * <p>A lease is counted from the moment at which its last confirmed write was sent. The store's count began later, so the
 * holder of a lock always gives it up before another can take it.
 */
final class Lease {

    private static final Logger LOG = System.getLogger(Lease.class.getName());

    final ClaimContext context;

    private final Store store;
    private final Claim first;

    private final Runnable whenExpired;
    private final Consumer<Lease> unregister;

    private final long startedAt;
    private final AtomicInteger version = new AtomicInteger();
    private final AtomicBoolean renewing = new AtomicBoolean(true);
    private final AtomicBoolean lossReported = new AtomicBoolean();
    private volatile List<Claim> claims;
    private volatile long confirmedAt;
    private volatile boolean lost;
    private volatile @Nullable Future<?> timer;

    // Only the watcher's thread touches this.
    private boolean warned;

    Lease(
            ClaimContext context,
            Store store,
            List<Claim> claims,
            long sentAt,
            Runnable whenExpired,
            Consumer<Lease> unregister) {
        this.context = context;
        this.startedAt = sentAt;
        this.confirmedAt = sentAt;
        this.store = store;
        this.claims = claims;
        this.first = claims.get(0);

        this.whenExpired = whenExpired;
        this.unregister = unregister;
    }

    Claim first() {
        return first;
    }

    /** Returns the claims that are not known to be lost. */
    List<Claim> claims() {
        return claims;
    }

    /** A lock is the one claim that is never kept, and so has no ttl. */
    boolean isLock() {
        return first.times().ttl() == 0;
    }

    Store store() {
        return store;
    }

    Duration age() {
        return Duration.ofNanos(context.scheduler().nanoTime() - startedAt);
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

    boolean isRenewing() {
        return renewing.get();
    }

    /** Returns whether the last confirmed write was sent no later than the given time. */
    boolean isDue(long cutoff) {
        return renewing.get() && cutoff - confirmedAt >= 0;
    }

    /** Takes the store's answer for each of the {@link #claims}. A batch goes on renewing the claims that it still has. */
    void renewed(long sentAt, List<Renewal> answers) {
        if (answers.contains(Renewal.LOST) && renewing.get()) {
            List<Claim> sent = claims;
            claims = IntStream.range(0, sent.size())
                    .filter(i -> answers.get(i) != Renewal.LOST)
                    .mapToObj(sent::get)
                    .toList();
            lost = true;
            renewing.compareAndSet(true, !claims.isEmpty());
        }
        if (!answers.contains(Renewal.UNKNOWN)) {
            confirm(sentAt);
        }
    }

    void confirm(long sentAt) {
        confirmedAt = sentAt;
    }

    /**
     * Returns whether the store has said that a claim is gone, or this is a lock that another may have taken by now. The answer
     * stays true. Such a lock is still renewed, since it keeps others away from the work if it is still there.
     */
    boolean isLost() {
        if (isLock()
                && renewing.get()
                && TimeUnit.NANOSECONDS.toMillis(context.scheduler().nanoTime() - confirmedAt)
                        >= first.times().lease()) {
            lost = true;
        }
        return lost;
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
            context.retries().tryOnce(store, () -> claims.forEach(claim -> store.renew(claim.lapsed())));
        } finally {
            noteWrite();
            drop();
            whenExpired.run();
        }
        return true;
    }

    /** Reports the loss once, whether the watcher or the last write finds it. */
    void reportLoss() {
        if (lossReported.compareAndSet(false, true)) {
            LOG.log(
                    Level.WARNING,
                    () -> "The running attempt at " + first.label() + " has lost its " + (isLock() ? "lock" : "claim"));
            context.observers().leaseLost(first.label());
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
