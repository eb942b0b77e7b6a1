package dev.idem.internal.lock;

import dev.idem.engine.Digester;
import dev.idem.engine.Settings;
import dev.idem.internal.BackoffDeadline;
import dev.idem.internal.Transactions;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Claims;
import dev.idem.internal.claim.OwnerIds;
import dev.idem.internal.claim.SingleFlight;
import dev.idem.internal.claim.Verdict;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** One lock: a claim that is always released, and that expires with its lease in place of falling into doubt. */
final class Lock {

    /** Shared by nested calls, so that an inner one does not fence off its outer one. Zero until one is drawn. */
    volatile long fencingNumber;

    private final ClaimHandle handle;

    /** The calls that are using it, nested or waiting for their transaction to end. */
    private final AtomicInteger users = new AtomicInteger(1);

    private volatile boolean expired;

    private Lock(ClaimHandle handle) {
        this.handle = handle;
    }

    /** Returns the claim on one key, with no owner yet. */
    static Claim claim(Settings settings, LockRequest request, String key) {
        Digest id = new Digester()
                .text(settings.namespace())
                .text("lock")
                .text(request.name())
                .text(request.tenant())
                .text(key)
                .finish();
        return new Claim(
                id,
                0,
                Digest.NONE,
                Digest.NONE,
                false,
                false,
                new Claim.Times(Settings.millis(settings.lease()), 0, 0),
                new Label(settings.namespace(), request.name(), "", key));
    }

    /** Returns null if the lock stays busy. Only the first in this JVM's line asks the store. */
    static @Nullable Lock take(
            Claims shared,
            Store store,
            Transactions transactions,
            Claim wanted,
            Duration maxRunTime,
            BackoffDeadline deadline)
            throws InterruptedException {
        SingleFlight.Flight flight = shared.flights().create(wanted.id());
        // The holder may need the very connection that a waiter keeps.
        if (!flight.openInLine(deadline.nanosLeft(), transactions::releaseIdleConnections)) {
            return null;
        }
        boolean taken = false;
        try {
            Found found;
            do {
                Claim claim = wanted.by(OwnerIds.next(), wanted.times());
                found = shared.send(store, List.of(claim), () -> store.claim(claim));
                if (found == Found.Signal.ACQUIRED) {
                    Lock lock =
                            new Lock(new ClaimHandle(shared, store, new TreeMap<>(Map.of(0, claim)), Set.of(), flight));
                    lock.handle.hold(maxRunTime, () -> lock.expired = true);
                    taken = true;
                    return lock;
                }
                transactions.releaseIdleConnections();
            } while (deadline.pause(found instanceof Found.Existing ? 0 : BackoffDeadline.BUSY_GRACE));
            return null;
        } finally {
            if (!taken) {
                flight.end(null);
            }
        }
    }

    Digest id() {
        return handle.first().id();
    }

    /** Returns false if the last user has let go in the meantime. */
    boolean reenter() {
        return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
    }

    boolean confirm() {
        return !expired && handle.confirm();
    }

    /** Returns false if the lock turns out to have been lost. */
    boolean leave() {
        return (users.decrementAndGet() > 0 || handle.writeAlone(index -> Verdict.FREE, ClaimHandle.NO_RESULT))
                && !expired;
    }
}
