package dev.idem.internal.outbox;

import dev.idem.store.OutboxStore;
import dev.idem.store.Store;

/** An entry that is leased to this JVM. Its lease is counted from the moment at which its last confirmed write was sent. */
final class Held {

    final Lane lane;
    final Store place;
    final OutboxStore.Entry entry;
    final long takenAt;
    /** True if the entry was never read from the store. */
    final boolean straightFromCommit;

    volatile long confirmedAt;

    Held(Lane lane, Store place, OutboxStore.Entry entry, long sentAt, boolean straightFromCommit) {
        this.straightFromCommit = straightFromCommit;
        this.lane = lane;
        this.place = place;
        this.entry = entry;
        this.takenAt = sentAt;
        this.confirmedAt = sentAt;
    }

    OutboxStore outbox() {
        return Dispatcher.outboxOf(place);
    }
}
