package dev.idem.internal.claim;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The results of leased attempts that wait for their caller's transaction to commit. The store still shows those keys as
 * running, so a repeat in the same transaction would wait for itself. Each result is true for its own thread alone.
 */
final class UncommittedResults {

    private record Entry(Thread thread, Found.Existing record) {}

    private final Map<RecordId, Entry> entries = new ConcurrentHashMap<>();

    void put(Store store, Digest id, Found.Existing record) {
        entries.put(new RecordId(store, id), new Entry(Thread.currentThread(), record));
    }

    Found.@Nullable Existing ofThisThread(Store store, Digest id) {
        Entry entry = entries.get(new RecordId(store, id));
        return entry != null && entry.thread.equals(Thread.currentThread()) ? entry.record : null;
    }

    void remove(Store store, Claim claim) {
        entries.computeIfPresent(
                new RecordId(store, claim.id()), (id, entry) -> entry.record.owner() == claim.owner() ? null : entry);
    }
}
