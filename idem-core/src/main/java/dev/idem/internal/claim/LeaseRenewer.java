package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.internal.runtime.Observers;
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
import java.util.concurrent.Future;

/** Renews the leases of running attempts and held locks. One that ends within a third of its lease costs no renewal. */
public final class LeaseRenewer {

    private static final Logger LOG = System.getLogger(LeaseRenewer.class.getName());

    /** Work that has held its key or lock for longer than work normally does. */
    public record LongRunning(Digest id, Label label, boolean lock, Instant since) {}

    private final Set<Lease> held = ConcurrentHashMap.newKeySet();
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

    /** Starts renewing. The action runs if the renewals are ended by {@code maxRunTime} or by an operator. */
    Lease start(Store store, List<Claim> claims, Observers observers, Duration maxRunTime, Runnable whenExpired) {
        Lease lease = new Lease(store, claims, observers, scheduler, whenExpired, held::remove);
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

    /** Starts a round in each routed place that has leases, on a thread of its own, so that one that is down holds up no other. */
    void renewAwayFromHome() {
        List<Store> homes = settings.distinctStores();
        for (Store place : held.stream().map(Lease::store).distinct().toList()) {
            if (!homes.contains(place) && !placesInARound.contains(place)) {
                Future<?> unused = scheduler.schedule(Duration.ZERO, () -> renewUnlessUnderWay(place));
            }
        }
    }

    private void renewUnlessUnderWay(Store place) {
        if (placesInARound.add(place)) {
            try {
                renew(place);
            } catch (RuntimeException e) {
                LOG.log(Level.WARNING, "The leases in a routed database were not renewed", e);
            } finally {
                placesInARound.remove(place);
            }
        }
    }

    /** Makes one round over the leases in a store. */
    void renew(Store store) {
        Duration due = settings.lease().dividedBy(3);
        int failuresInARow = 0;
        for (Lease lease : held) {
            if (!lease.store().equals(store)) {
                continue;
            }
            if (isLongRunning(lease)) {
                lease.warnOnceThatItRunsLong();
            }
            try {
                failuresInARow = lease.renewIfOlderThan(due) ? 0 : failuresInARow;
            } catch (IdemException.StoreUnavailable e) {
                // One blocked row must not hold up the other leases. After three failures the store counts as down.
                if (++failuresInARow == 3) {
                    throw e;
                }
                LOG.log(
                        Level.WARNING,
                        () -> "The lease of " + lease.first().label() + " was not renewed: " + e.getMessage());
            }
        }
    }

    private boolean isLongRunning(Lease lease) {
        return lease.age().compareTo(settings.longRunningAfter()) >= 0;
    }
}
