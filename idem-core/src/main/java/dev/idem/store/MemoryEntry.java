package dev.idem.store;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** One record of a {@link MemoryStore}. An issued token has no claim, and a running record has no result. */
@SuppressWarnings("ArrayRecordComponent")
record MemoryEntry(
        @Nullable Claim claim,
        byte @Nullable [] result,
        long leaseUntil,
        long tokenUntil,
        long expiresAt,
        @Nullable Kept kept) {
    static MemoryEntry issued(long expiresAt) {
        return new MemoryEntry(null, null, 0, 0, expiresAt, null);
    }

    static MemoryEntry running(Claim claim, long now, long tokenUntil, @Nullable Kept kept) {
        long leaseUntil = now + claim.times().lease();
        return new MemoryEntry(
                claim.with(null),
                null,
                leaseUntil,
                tokenUntil,
                leaseUntil + claim.times().doubt(),
                kept);
    }

    JournalStore.@Nullable Unfinished unfinished(long now, boolean withBytes) {
        if (kept == null || expiresAt <= now) {
            return null;
        }
        Journal saved = kept.journal;
        Journal read = new Journal(
                saved.namespace(),
                saved.operation(),
                saved.resumable(),
                saved.revision(),
                saved.inDoubt(),
                Journal.SAME_DUE,
                withBytes ? saved.bytes() : new byte[0]);
        return new JournalStore.Unfinished(
                requireNonNull(claim).with(read),
                leaseUntil > now,
                now - kept.createdAt,
                Instant.ofEpochMilli(kept.dueAt));
    }

    Found.State state(long now) {
        if (result != null) {
            return Found.State.DONE;
        }
        return leaseUntil > now ? Found.State.RUNNING : Found.State.IN_DOUBT;
    }

    static boolean holds(long owner, @Nullable MemoryEntry entry) {
        return entry != null && entry.claim != null && entry.claim.owner() == owner;
    }

    static boolean runs(long owner, @Nullable MemoryEntry entry) {
        return entry != null && holds(owner, entry) && entry.result == null;
    }

    /** A journal with its times. */
    record Kept(Journal journal, long createdAt, long dueAt) {

        static @Nullable Kept first(Claim claim, long now) {
            Journal journal = claim.journal();
            return journal == null ? null : new Kept(journal, now, now + journal.dueInMillis());
        }

        static @Nullable Kept takenOver(@Nullable Kept earlier, Claim claim, long now) {
            return earlier != null && claim.journal() != null ? earlier : first(claim, now);
        }

        Kept next(Journal saved, long now) {
            return new Kept(
                    saved, createdAt, saved.dueInMillis() == Journal.SAME_DUE ? dueAt : now + saved.dueInMillis());
        }
    }
}
