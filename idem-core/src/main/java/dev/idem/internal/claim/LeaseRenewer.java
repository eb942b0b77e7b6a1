package dev.idem.internal.claim;

import dev.idem.internal.runtime.Pool;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Policy;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;

/**
 * Renews the leases of running attempts and held locks. One that ends within a third of its lease costs no renewal.
 *
 * <p>Design note. Each store's rounds run on one thread at a time, which does nothing else. Losses are reported by {@link
 * #watch}, on another thread, so that neither a store that hangs nor a slow listener can hold up the other.
 */
public final class LeaseRenewer {

    private static final Logger LOG = System.getLogger(LeaseRenewer.class.getName());

    /** Work that has held its key or lock for longer than work normally does. */
    public record LongRunning(Digest id, Label label, boolean lock, Instant since) {}

    private final Set<Lease> held = ConcurrentHashMap.newKeySet();
    private final Set<Lease> placeholders = ConcurrentHashMap.newKeySet();
    private final LongAdder failedRenewals = new LongAdder();
    private final Set<Store> placesInARound = ConcurrentHashMap.newKeySet();
    private final Settings settings;
    private final Scheduler scheduler;

    LeaseRenewer(Settings settings, Scheduler scheduler) {
        this.settings = settings;
        this.scheduler = scheduler;
    }

    /** Returns the pause between rounds, short enough that several may fail before a lease lapses. */
    Duration pause() {
        return settings.lease().dividedBy(10);
    }

    public int size() {
        return held.size();
    }

    public long failedRenewals() {
        return failedRenewals.sum();
    }

    /** Returns how long a lease goes without a renewal. */
    long dueAfterNanos() {
        return TimeUnit.NANOSECONDS.convert(settings.lease()) / 3;
    }

    /** Starts renewing claims that no work depends on, so that they are neither watched nor listed. */
    Lease startPlaceholders(ClaimContext context, Store store, List<Claim> claims) {
        Lease lease = new Lease(context, store, claims, scheduler.nanoTime(), () -> {}, placeholders::remove);
        placeholders.add(lease);
        return lease;
    }

    /** Starts renewing. The action runs if the renewals are ended by {@code maxRunTime} or by an operator. */
    Lease start(
            ClaimContext context,
            Store store,
            List<Claim> claims,
            long sentAt,
            Duration maxRunTime,
            Runnable whenExpired) {
        Lease lease = new Lease(context, store, claims, sentAt, whenExpired, held::remove);
        held.add(lease);
        if (maxRunTime.compareTo(Policy.FOREVER) < 0) {
            try {
                lease.expireBy(scheduler.schedule(maxRunTime, () -> lease.expire("has reached its maxRunTime")));
            } catch (RuntimeException | Error e) {
                // Starting the timer's thread can fail. The caller then never gets the lease, and could never end it.
                lease.drop();
                throw e;
            }
        }
        return lease;
    }

    /** Lists the long-running work of this instance. */
    public List<LongRunning> longRunning() {
        return held.stream()
                .filter(this::isLongRunning)
                .map(lease -> new LongRunning(
                        lease.first().id(),
                        lease.first().label(),
                        lease.isLock(),
                        Instant.now().minus(lease.age())))
                .toList();
    }

    /** Ends the renewals of one key or lock. Returns false if this instance does not hold it. */
    public boolean expire(Digest id) {
        return held.stream()
                .filter(lease -> lease.first().id().equals(id))
                .anyMatch(lease -> lease.expire("was given up by an operator"));
    }

    /** Reports the leases that are lost, or have been held for long. */
    void watch() {
        for (Lease lease : held) {
            if (lease.isLost()) {
                lease.reportLoss();
            }
            if (isLongRunning(lease)) {
                lease.warnOnceThatItRunsLong();
            }
        }
    }

    /** Starts a round in each routed place that needs one, on a thread of its own, so that one that is down holds up no other. */
    void renewAwayFromHome() {
        List<Store> homes = settings.distinctStores();
        for (Store place : due().map(Lease::store).distinct().toList()) {
            if (!homes.contains(place) && placesInARound.add(place)) {
                scheduler.threads(Pool.RENEWAL).execute(() -> {
                    try {
                        renew(place);
                    } finally {
                        placesInARound.remove(place);
                    }
                });
            }
        }
    }

    /** Makes one round over the leases in a store. */
    void renew(Store store) {
        List<Lease> due = due().filter(lease -> lease.store().equals(store)).toList();
        if (due.isEmpty()) {
            return;
        }
        RenewalRound round = new RenewalRound(due.get(0).context, store, settings.renewalTimeout());
        round.renew(due);
        if (round.failed() > 0) {
            failedRenewals.add(round.failed());
            LOG.log(
                    Level.WARNING,
                    round.failed() + " of " + due.size() + " leases were not renewed, and will be tried again."
                            + " After a whole lease, their locks are lost and their keys are in doubt.",
                    round.lastFailure());
        }
    }

    private Stream<Lease> due() {
        long cutoff = scheduler.nanoTime() - dueAfterNanos();
        return Stream.concat(held.stream(), placeholders.stream()).filter(lease -> lease.isDue(cutoff));
    }

    private boolean isLongRunning(Lease lease) {
        return lease.age().compareTo(settings.longRunningAfter()) >= 0;
    }
}
