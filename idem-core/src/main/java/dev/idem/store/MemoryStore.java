package dev.idem.store;

import static dev.idem.store.MemoryEntry.holds;
import static dev.idem.store.MemoryEntry.runs;
import static java.util.Objects.requireNonNull;

import dev.idem.store.MemoryEntry.Kept;
import dev.idem.store.MemoryTable.Change;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Records in this JVM's heap, for tests. When it is full it refuses new work, and never forgets a live record. */
public final class MemoryStore implements Store {

    private static final byte[] NO_RESULT = {};

    private final AtomicLong counters = new AtomicLong();
    private final MemoryTable table;
    private final InstantSource clock;
    private final JournalStore journals;

    /** Makes a store of 64 MiB. */
    public MemoryStore() {
        this(64L << 20, InstantSource.system());
    }

    public MemoryStore(long maxBytes, InstantSource clock) {
        this.table = new MemoryTable(maxBytes, clock);
        this.clock = clock;
        this.journals = new MemoryJournals(table, clock);
    }

    /** Returns the number of records, with those that have expired and are not yet purged. */
    public int size() {
        return table.all().size();
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        table.requireRoom(id);
        table.change(id, (entry, now) -> entry != null ? entry : MemoryEntry.issued(now + ttlMillis));
    }

    @Override
    public Found claim(Claim claim) {
        if (!claim.token()) {
            table.requireRoom(claim.id());
        }
        return found(claim, table.change(claim.id(), (entry, now) -> {
            if (entry == null) {
                return claim.token() ? null : MemoryEntry.running(claim, now, 0, Kept.first(claim, now));
            }
            return entry.claim() == null
                    ? MemoryEntry.running(claim, now, entry.expiresAt(), Kept.first(claim, now))
                    : entry;
        }));
    }

    @Override
    public Found spend(Claim claim) {
        Change spend = (entry, now) -> entry != null && entry.claim() == null
                ? new MemoryEntry(claim, NO_RESULT, 0, entry.expiresAt(), entry.expiresAt(), null)
                : entry;
        return found(claim, table.change(claim.id(), spend));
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
                runs(claim.owner(), entry) ? new MemoryEntry(claim.with(null), result, 0, 0, now + ttl, null) : entry;
        return holds(claim.owner(), table.change(claim.id(), complete));
    }

    @Override
    public boolean release(Claim claim) {
        AtomicBoolean released = new AtomicBoolean();
        table.change(claim.id(), (entry, now) -> {
            if (entry == null || !holds(claim.owner(), entry)) {
                return entry;
            }
            released.set(true);
            return entry.tokenUntil() > now ? MemoryEntry.issued(entry.tokenUntil()) : null;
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
        return table.all().stream()
                .filter(entry ->
                        entry.claim() != null && entry.expiresAt() > now && entry.state(now) == Found.State.IN_DOUBT)
                .map(entry -> new Doubt(requireNonNull(entry.claim()), Instant.ofEpochMilli(entry.leaseUntil())))
                .filter(doubt -> doubt.claim().label().namespace().equals(namespace))
                .sorted(Comparator.comparing(Doubt::since).reversed())
                .limit(limit)
                .toList();
    }

    @Override
    public boolean purge() {
        table.purge();
        return false;
    }

    @Override
    public JournalStore journals() {
        return journals;
    }

    private boolean startLease(Claim claim, long currentOwner, boolean onlyIfLapsed) {
        Change start = (entry, now) ->
                entry != null && runs(currentOwner, entry) && (!onlyIfLapsed || entry.leaseUntil() <= now)
                        ? MemoryEntry.running(
                                claim,
                                now,
                                entry.tokenUntil(),
                                onlyIfLapsed ? Kept.takenOver(entry.kept(), claim, now) : entry.kept())
                        : entry;
        return runs(claim.owner(), table.change(claim.id(), start));
    }

    private Found found(Claim claim, @Nullable MemoryEntry entry) {
        if (entry == null || entry.claim() == null) {
            return Found.Signal.NO_SUCH_TOKEN;
        }
        Claim holder = entry.claim();
        return holder.owner() == claim.owner()
                ? Found.Signal.ACQUIRED
                : new Found.Existing(
                        entry.state(clock.millis()),
                        holder.owner(),
                        holder.content(),
                        holder.caller(),
                        entry.result() == null ? NO_RESULT : entry.result());
    }
}
