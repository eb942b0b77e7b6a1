package dev.idem.store;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Records in this JVM's heap, for tests. When it is full it refuses new work, and never forgets a live record. */
public final class MemoryStore implements Store {

    private static final byte[] NO_RESULT = {};
    private static final int ENTRY_BYTES = 400;
    private static final long SWEEP_PAUSE_MILLIS = 100;

    private final ConcurrentHashMap<Digest, Entry> entries = new ConcurrentHashMap<>();
    private final AtomicLong bytes = new AtomicLong();
    private final AtomicLong counters = new AtomicLong();
    private final long maxBytes;
    private final InstantSource clock;
    private final JournalStore journals = new Journals();
    private volatile long nextSweep;

    /** Makes a store of 64 MiB. */
    public MemoryStore() {
        this(64L << 20, InstantSource.system());
    }

    public MemoryStore(long maxBytes, InstantSource clock) {
        this.maxBytes = maxBytes;
        this.clock = clock;
    }

    /** Returns the number of records, with those that have expired and are not yet purged. */
    public int size() {
        return entries.size();
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        requireRoom(id);
        change(id, (entry, now) -> entry != null ? entry : Entry.issued(now + ttlMillis));
    }

    @Override
    public Found claim(Claim claim) {
        if (!claim.token()) {
            requireRoom(claim.id());
        }
        return found(claim, change(claim.id(), (entry, now) -> {
            if (entry == null) {
                return claim.token() ? null : Entry.running(claim, now, 0, Kept.first(claim, now));
            }
            return entry.claim == null ? Entry.running(claim, now, entry.expiresAt, Kept.first(claim, now)) : entry;
        }));
    }

    @Override
    public Found spend(Claim claim) {
        Change spend = (entry, now) -> entry != null && entry.claim == null
                ? new Entry(claim, NO_RESULT, 0, entry.expiresAt, entry.expiresAt, null)
                : entry;
        return found(claim, change(claim.id(), spend));
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return startLease(claim, previousOwner, true);
    }

    @Override
    public boolean renew(Claim claim) {
        return startLease(claim, claim.owner(), false);
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        long ttl = claim.times().ttl();
        Change complete = (entry, now) ->
                runs(claim.owner(), entry) ? new Entry(claim.with(null), result, 0, 0, now + ttl, null) : entry;
        return holds(claim.owner(), change(claim.id(), complete));
    }

    @Override
    public boolean release(Claim claim) {
        AtomicBoolean released = new AtomicBoolean();
        change(claim.id(), (entry, now) -> {
            if (entry == null || !holds(claim.owner(), entry)) {
                return entry;
            }
            released.set(true);
            return entry.tokenUntil > now ? Entry.issued(entry.tokenUntil) : null;
        });
        return released.get();
    }

    @Override
    public long increment(int counter) {
        return counters.incrementAndGet();
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        long now = clock.millis();
        return entries.values().stream()
                .filter(entry ->
                        entry.claim != null && entry.expiresAt > now && entry.state(now) == Found.State.IN_DOUBT)
                .map(entry -> new Doubt(requireNonNull(entry.claim), Instant.ofEpochMilli(entry.leaseUntil)))
                .filter(doubt -> doubt.claim().label().namespace().equals(namespace))
                .sorted(Comparator.comparing(Doubt::since).reversed())
                .limit(limit)
                .toList();
    }

    @Override
    public boolean purge() {
        long now = clock.millis();
        entries.forEach((id, entry) -> {
            if (entry.expiresAt <= now && entries.remove(id, entry)) {
                bytes.addAndGet(-weight(entry));
            }
        });
        return false;
    }

    @Override
    public JournalStore journals() {
        return journals;
    }

    private boolean startLease(Claim claim, long currentOwner, boolean onlyIfLapsed) {
        Change start =
                (entry, now) -> entry != null && runs(currentOwner, entry) && (!onlyIfLapsed || entry.leaseUntil <= now)
                        ? Entry.running(
                                claim,
                                now,
                                entry.tokenUntil,
                                onlyIfLapsed ? Kept.takenOver(entry.kept, claim, now) : entry.kept)
                        : entry;
        return runs(claim.owner(), change(claim.id(), start));
    }

    private void requireRoom(Digest id) {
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

    private @Nullable Entry change(Digest id, Change change) {
        return entries.compute(id, (unused, before) -> {
            long now = clock.millis();
            Entry after = change.apply(before != null && before.expiresAt > now ? before : null, now);
            bytes.addAndGet(weight(after) - weight(before));
            return after;
        });
    }

    private Found found(Claim claim, @Nullable Entry entry) {
        if (entry == null || entry.claim == null) {
            return Found.Signal.NO_SUCH_TOKEN;
        }
        Claim holder = entry.claim;
        return holder.owner() == claim.owner()
                ? Found.Signal.ACQUIRED
                : new Found.Existing(
                        entry.state(clock.millis()),
                        holder.owner(),
                        holder.content(),
                        holder.caller(),
                        entry.result == null ? NO_RESULT : entry.result);
    }

    private static boolean holds(long owner, @Nullable Entry entry) {
        return entry != null && entry.claim != null && entry.claim.owner() == owner;
    }

    private static boolean runs(long owner, @Nullable Entry entry) {
        return entry != null && holds(owner, entry) && entry.result == null;
    }

    private static long weight(@Nullable Entry entry) {
        return entry == null
                ? 0
                : ENTRY_BYTES
                        + (entry.result == null ? 0L : entry.result.length)
                        + (entry.kept == null ? 0L : entry.kept.journal.bytes().length);
    }

    private final class Journals implements JournalStore {

        @Override
        public void prepare() {}

        @Override
        public boolean save(Claim claim, Journal journal) {
            AtomicBoolean saved = new AtomicBoolean();
            change(claim.id(), (entry, now) -> {
                if (entry == null
                        || entry.kept == null
                        || !runs(claim.owner(), entry)
                        || entry.kept.journal.revision() != journal.revision() - 1) {
                    return entry;
                }
                saved.set(true);
                return new Entry(
                        entry.claim,
                        null,
                        entry.leaseUntil,
                        entry.tokenUntil,
                        entry.expiresAt,
                        entry.kept.next(journal, now));
            });
            return saved.get();
        }

        @Override
        public @Nullable Unfinished find(Digest id) {
            Entry entry = entries.get(id);
            return entry == null ? null : entry.unfinished(clock.millis(), true);
        }

        @Override
        public List<Unfinished> due(String namespace, Collection<String> operations, int limit) {
            return all(namespace)
                    .filter(each -> !each.running()
                            && !each.journal().inDoubt()
                            && !each.due().isAfter(clock.instant()))
                    .filter(each -> !each.journal().resumable()
                            || operations.contains(each.journal().operation()))
                    .limit(limit)
                    .toList();
        }

        @Override
        public List<Unfinished> inDoubt(String namespace, int limit) {
            return all(namespace)
                    .filter(each -> each.journal().inDoubt())
                    .sorted(Comparator.comparing(Unfinished::due).reversed())
                    .limit(limit)
                    .toList();
        }

        @Override
        public List<Unfinished> pending(String namespace, int limit) {
            return all(namespace)
                    .filter(each -> !each.journal().inDoubt())
                    .sorted(Comparator.comparingLong(Unfinished::ageMillis).reversed())
                    .limit(limit)
                    .toList();
        }

        @Override
        public List<Tally> tallies(String namespace) {
            Map<String, Tally> byName = new TreeMap<>();
            all(namespace).forEach(each -> {
                int parked = each.journal().inDoubt() ? 1 : 0;
                String name = each.journal().operation();
                byName.merge(name, new Tally(name, 1 - parked, parked, each.ageMillis()), Tally::plus);
            });
            return List.copyOf(byName.values());
        }

        private Stream<Unfinished> all(String namespace) {
            long now = clock.millis();
            return entries.values().stream()
                    .map(entry -> entry.unfinished(now, false))
                    .filter(Objects::nonNull)
                    .filter(each -> each.journal().namespace().equals(namespace));
        }
    }

    /** A journal with its times. */
    private record Kept(Journal journal, long createdAt, long dueAt) {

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

    private interface Change {
        @Nullable
        Entry apply(@Nullable Entry live, long now);
    }

    /** An issued token has no claim, and a running record has no result. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Entry(
            @Nullable Claim claim,
            byte @Nullable [] result,
            long leaseUntil,
            long tokenUntil,
            long expiresAt,
            @Nullable Kept kept) {
        static Entry issued(long expiresAt) {
            return new Entry(null, null, 0, 0, expiresAt, null);
        }

        static Entry running(Claim claim, long now, long tokenUntil, @Nullable Kept kept) {
            long leaseUntil = now + claim.times().lease();
            return new Entry(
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
                    withBytes ? saved.bytes() : NO_RESULT);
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
    }
}
