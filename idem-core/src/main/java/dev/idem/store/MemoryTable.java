package dev.idem.store;

import dev.idem.IdemException;
import java.time.InstantSource;
import java.util.Collection;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The records of a {@link MemoryStore}, within a limit on their bytes. Each change of one record is atomic. */
final class MemoryTable {

    private static final int ENTRY_BYTES = 400;
    private static final long SWEEP_PAUSE_MILLIS = 100;

    interface Change {
        @Nullable
        MemoryEntry apply(@Nullable MemoryEntry live, long now);
    }

    private final ConcurrentHashMap<Digest, MemoryEntry> entries = new ConcurrentHashMap<>();
    private final AtomicLong bytes = new AtomicLong();
    private final long maxBytes;
    private final InstantSource clock;
    private volatile long nextSweep;

    MemoryTable(long maxBytes, InstantSource clock) {
        this.maxBytes = maxBytes;
        this.clock = clock;
    }

    /** Includes the records that have expired and are not yet purged. */
    Collection<MemoryEntry> all() {
        return entries.values();
    }

    @Nullable
    MemoryEntry get(Digest id) {
        return entries.get(id);
    }

    void purge() {
        long now = clock.millis();
        entries.forEach((id, entry) -> {
            if (entry.expiresAt() <= now && entries.remove(id, entry)) {
                bytes.addAndGet(-weight(entry));
            }
        });
    }

    void requireRoom(Digest id) {
        if (bytes.get() < maxBytes || entries.containsKey(id)) {
            return;
        }
        // A sweep reads every record, so a flood of refused calls must not start one each.
        if (clock.millis() >= nextSweep) {
            purge();
            nextSweep = clock.millis() + SWEEP_PAUSE_MILLIS;
        }
        if (bytes.get() >= maxBytes) {
            throw new IdemException.StoreUnavailable("The memory store is full at " + maxBytes + " bytes", null);
        }
    }

    @Nullable
    MemoryEntry change(Digest id, Change change) {
        return entries.compute(id, (unused, before) -> {
            long now = clock.millis();
            MemoryEntry after = change.apply(before != null && before.expiresAt() > now ? before : null, now);
            bytes.addAndGet(weight(after) - weight(before));
            return after;
        });
    }

    private static long weight(@Nullable MemoryEntry entry) {
        return entry == null
                ? 0
                : ENTRY_BYTES
                        + (entry.result() == null ? 0L : entry.result().length)
                        + (entry.kept() == null ? 0L : entry.kept().journal().bytes().length);
    }
}
