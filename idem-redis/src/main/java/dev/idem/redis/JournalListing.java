package dev.idem.redis;

import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.JournalCodec.Reading;
import dev.idem.redis.internal.JournalCodec.Stored;
import dev.idem.redis.internal.JournalEntry;
import dev.idem.redis.internal.JournalIndexCodec;
import dev.idem.redis.internal.JournalIndexCodec.Page;
import dev.idem.redis.internal.JournalIndexCodec.Section;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.JournalStore.Unfinished;
import dev.idem.store.Tally;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;

/**
 * One listing of the journals of a namespace. It checks each entry of the {@link JournalIndex} that it reads against its record,
 * and removes those that can no longer count. On shards it goes on past what it cannot read, and keeps those entries.
 */
final class JournalListing {
    private static final System.Logger LOG = System.getLogger(JournalListing.class.getName());
    private static final int LEAST_PAGE = 16;

    /** Guarded calls wait behind these reads, so they go in small batches. */
    private static final int MAX_PAGE = 100;

    /** @param now the time on the shard of the group's part */
    private record Group(Section section, JournalEntry first, long now) {}

    /** @param unchecked how many of the group's entries were not compared with their records */
    private record Walk(List<Unfinished> found, long unchecked) {}

    private final JournalIndex index;
    private final PartialReads reads;
    private final String namespace;

    JournalListing(RedisExecutor executor, JournalIndex index, String namespace) {
        this.index = index;
        this.reads = new PartialReads(executor);
        this.namespace = namespace;
    }

    /** This is asked every few seconds, so it leaves the warning of a failed shard to the other listings. */
    List<Unfinished> due(Collection<String> operations, int limit) {
        return groups(Section.DUE).stream()
                .filter(group -> group.first.due() <= group.now)
                .filter(group -> !group.first.resumable() || operations.contains(group.first.operation()))
                .flatMap(group -> walk(group, group.now + 1, limit, limit, each -> !each.running()).found.stream())
                .sorted(Comparator.comparing(Unfinished::due))
                .limit(limit)
                .toList();
    }

    List<Unfinished> first(Section section, Comparator<Unfinished> order, int limit) {
        List<Unfinished> found = groups(section).stream()
                .flatMap(group -> walk(group, JournalIndexCodec.END, limit, limit, each -> true).found.stream())
                .sorted(order)
                .limit(limit)
                .toList();
        reads.warnIfPartial(LOG, "unfinished operations");
        return found;
    }

    /** Checks the oldest entries of each group, and takes the index's word for the rest. */
    List<Tally> tallies() {
        Map<String, Tally> byName = new TreeMap<>();
        for (Section section : List.of(Section.PENDING, Section.PARKED)) {
            for (Group group : groups(section)) {
                Walk walk = walk(group, JournalIndexCodec.END, 1, MAX_PAGE, each -> true);
                long count = walk.found.size() + walk.unchecked;
                long parked = section == Section.PARKED ? count : 0;
                long oldest = walk.found.isEmpty() ? 0 : walk.found.get(0).ageMillis();
                String name = group.first.operation();
                if (count > 0) {
                    byName.merge(name, new Tally(name, count - parked, parked, oldest), Tally::plus);
                }
            }
        }
        reads.warnIfPartial(LOG, "unfinished operations");
        return List.copyOf(byName.values());
    }

    private List<Group> groups(Section section) {
        return reads.askAny(JournalIndexCodec.groups(namespace, section)).stream()
                .flatMap(Optional::stream)
                .map(JournalIndexCodec::pageIn)
                .flatMap(page -> page.entries().stream().map(first -> new Group(section, first, page.number())))
                .toList();
    }

    /** Reads a group's entries before a time, in pages of about the given size, until it has found enough. */
    private Walk walk(Group group, long before, int enough, int pageSize, Predicate<Unfinished> wanted) {
        int size = Math.min(Math.max(pageSize, LEAST_PAGE), MAX_PAGE);
        List<Unfinished> found = new ArrayList<>();
        long unread = 0;
        RedisCommand next = JournalIndexCodec.members(group.section, group.first, true, before, size);
        while (true) {
            Page page = JournalIndexCodec.pageIn(ask(next).orElse(ScriptCall.NO));
            List<JournalEntry> entries = page.entries();
            if (entries.isEmpty()) {
                return new Walk(found, unread);
            }
            List<Optional<Object>> replies = reads.ask(entries.stream()
                    .map(entry -> JournalCodec.read(entry.id(), false))
                    .toList());
            for (int i = 0; i < entries.size(); i++) {
                if (replies.get(i).orElse(null) instanceof byte[] reply && !ScriptCall.isError(reply)) {
                    check(entries.get(i), JournalCodec.readingIn(reply))
                            .filter(wanted)
                            .ifPresent(found::add);
                } else {
                    unread++;
                }
            }
            long left = page.number() - entries.size();
            if (left == 0 || found.size() >= enough) {
                return new Walk(found, unread + left);
            }
            // Many entries may be passed over, as those of running operations are.
            size = MAX_PAGE;
            next = JournalIndexCodec.members(group.section, entries.get(entries.size() - 1), false, before, size);
        }
    }

    /** Returns the record's journal if the entry counts. */
    private Optional<Unfinished> check(JournalEntry entry, Reading reading) {
        Stored stored = reading.stored();
        if (stored != null && stored.entry().equals(entry)) {
            return Optional.of(stored.unfinished());
        }
        if (reading.now() > entry.deadline() && (stored == null || isEntered(stored.entry()))) {
            index.remove(entry);
        }
        return Optional.empty();
    }

    /** A failover can take a record back to an entry that has been removed since, so that is added again. */
    private boolean isEntered(JournalEntry entry) {
        return ask(JournalIndexCodec.add(entry)).filter(ScriptCall.YES::equals).isPresent();
    }

    private Optional<Object> ask(RedisCommand command) {
        return reads.ask(List.of(command)).get(0);
    }
}
