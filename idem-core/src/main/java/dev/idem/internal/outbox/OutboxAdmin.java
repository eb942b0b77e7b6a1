package dev.idem.internal.outbox;

import dev.idem.internal.runtime.Observers;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.store.Digest;
import dev.idem.store.OutboxStore;
import dev.idem.store.OutboxStore.Entry;
import dev.idem.store.OutboxStore.State;
import dev.idem.store.OutboxStore.Status;
import dev.idem.store.Store;
import dev.idem.store.Tally;
import java.time.Duration;
import java.util.List;

/** What an operator can do with the entries in one place. An entry that is being handled is left alone. */
public record OutboxAdmin(Dispatcher dispatcher, Observers observers, Store place) {

    private static final int BATCH = 500;
    private static final long LEASE_FOR_REMOVAL = Duration.ofMinutes(1).toMillis();

    public OutboxStore outbox() {
        return Dispatcher.outboxOf(place);
    }

    /** Makes an entry that is parked or backing off due now. */
    public boolean retry(Digest id) {
        Entry entry = outbox().find(dispatcher.namespace, id);
        return entry != null && retry(entry);
    }

    /** Does so for all the parked entries of a name, and returns how many there were. */
    public long retryParked(String name) {
        // An entry may fail and be parked again at once, so no more are retried than there were at first.
        long parked = outbox().tallies(dispatcher.namespace).stream()
                .filter(tally -> tally.name().equals(name))
                .mapToLong(Tally::parked)
                .sum();
        long retried = 0;
        for (long left = parked; left > 0; left -= BATCH) {
            List<Entry> batch = outbox().parked(dispatcher.namespace, name, (int) Math.min(left, BATCH));
            retried += batch.stream().filter(this::retry).count();
        }
        return retried;
    }

    /** Removes an entry, so that those behind it go on. */
    public boolean discard(Digest id) {
        Entry entry = outbox().find(dispatcher.namespace, id);
        if (entry == null || entry.status().owner() != OutboxStore.NO_OWNER) {
            return false;
        }
        // Should this instance die now, the poller finds an entry that is handled, and removes it.
        Status handled = entry.status().with(State.HANDLED, OwnerIds.next());
        if (!outbox().update(entry, handled, LEASE_FOR_REMOVAL)) {
            return false;
        }
        Digest orderKey = entry.header().orderKey();
        if (orderKey == null) {
            outbox().remove(List.of(entry));
        } else if (outbox().passTurn(orderKey, entry.with(handled), OutboxStore.NO_OWNER, 0) != null) {
            dispatcher.lookIn(Duration.ZERO);
        }
        return observers.operatorActed("discard", true);
    }

    private boolean retry(Entry entry) {
        Status status = entry.status();
        boolean changed = status.owner() == OutboxStore.NO_OWNER
                && (status.state() == State.PARKED || status.state() == State.PENDING)
                && outbox().update(entry, new Status(State.PENDING, OutboxStore.NO_OWNER, 0, 0, status.lastError()), 0);
        if (changed) {
            dispatcher.lookIn(Duration.ZERO);
        }
        return observers.operatorActed("retry", changed);
    }
}
