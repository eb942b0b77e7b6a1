package dev.idem.store;

import static dev.idem.store.MemoryEntry.runs;

import java.time.InstantSource;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The journals of a {@link MemoryStore}. Each is a part of its record, and so ends with it. */
record MemoryJournals(MemoryTable table, InstantSource clock) implements JournalStore {

    @Override
    public void prepare() {}

    @Override
    public boolean save(Claim claim, Journal journal) {
        AtomicBoolean saved = new AtomicBoolean();
        table.change(claim.id(), (entry, now) -> {
            if (entry == null
                    || entry.kept() == null
                    || !runs(claim.owner(), entry)
                    || entry.kept().journal().revision() != journal.revision() - 1) {
                return entry;
            }
            saved.set(true);
            return new MemoryEntry(
                    entry.claim(),
                    null,
                    entry.leaseUntil(),
                    entry.tokenUntil(),
                    entry.expiresAt(),
                    entry.kept().next(journal, now));
        });
        return saved.get();
    }

    @Override
    public @Nullable Unfinished find(Digest id) {
        MemoryEntry entry = table.get(id);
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
        return table.all().stream()
                .map(entry -> entry.unfinished(now, false))
                .filter(Objects::nonNull)
                .filter(each -> each.journal().namespace().equals(namespace));
    }
}
