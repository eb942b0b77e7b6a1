package dev.idem.engine;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Renews the leases of running attempts. One that ends within a third of its lease never costs a renewal. */
final class Leases {

    private static final Logger LOG = System.getLogger(Leases.class.getName());

    private final Set<Lease> held = ConcurrentHashMap.newKeySet();
    private final Duration lease;
    private final Observers observers;

    Leases(Duration lease, Observers observers) {
        this.observers = observers;
        this.lease = lease;
    }

    /** Returns the pause between rounds, short enough that several may fail before a lease lapses. */
    Duration pause() {
        return lease.dividedBy(10);
    }

    Lease hold(Store store, Claim claim) {
        Lease entry = new Lease(store, claim);
        held.add(entry);
        return entry;
    }

    int size() {
        return held.size();
    }

    void renew(Store store) {
        long due = TimeUnit.NANOSECONDS.convert(lease.dividedBy(3));
        int failuresInARow = 0;
        for (Lease entry : held) {
            long now = System.nanoTime();
            if (entry.store.equals(store) && entry.renewing && now - entry.renewedAt >= due) {
                try {
                    entry.renew(now);
                    failuresInARow = 0;
                } catch (IdemException.StoreUnavailable e) {
                    // One blocked row must not starve the rest, and a store that is down must not cost a timeout each.
                    if (++failuresInARow == 3) {
                        throw e;
                    }
                    LOG.log(
                            Level.WARNING,
                            () -> "The lease of " + entry.claim.label() + " was not renewed: " + e.getMessage());
                }
            }
        }
    }

    /** One attempt's lease. */
    final class Lease {

        private final Store store;
        private final Claim claim;
        private long renewedAt = System.nanoTime();
        private volatile boolean renewing = true;
        private volatile boolean reported;

        private Lease(Store store, Claim claim) {
            this.store = store;
            this.claim = claim;
        }

        private void renew(long now) {
            if (observers.timed(store, "renew", () -> store.renew(claim))) {
                renewedAt = now;
            } else if (renewing) {
                renewing = false;
                LOG.log(Level.WARNING, () -> "The running attempt at " + claim.label() + " has lost its claim");
                lost();
            }
        }

        /** Reports the loss once, whether a renewal or the last write finds it. */
        void lost() {
            if (!reported) {
                reported = true;
                observers.happened(Observer.Event.LEASE_LOST, claim.label());
            }
        }

        /** Stops the renewals, which would otherwise take the attempt's own last write for a loss. */
        void stop() {
            renewing = false;
        }

        void drop() {
            held.remove(this);
        }
    }
}
