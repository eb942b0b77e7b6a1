package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.RedisTrial.Session;
import dev.idem.redis.internal.IndexCodec;
import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.redis.internal.IndexCodec.ListedPage;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Store.Doubt;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Reads the whole index of open keys once. An entry is only a hint, so each is checked against its record. On the way it
 * trims the retired pages to the entries that are still open, whoever has ended the others.
 *
 * <p>On shards it goes on past a list or a record that it cannot read, and keeps the entries that it could not check.
 */
final class IndexReader {
    private static final System.Logger LOG = System.getLogger(IndexReader.class.getName());
    private static final int PAGES_PER_CALL = 32;

    /** Guarded calls wait behind these reads, so they go in small batches. */
    private static final int RECORDS_PER_CALL = 400;

    private final Consumer<Doubt> consumer;
    private final Session session;
    private final Set<Entry> open = new HashSet<>();
    private final PartialReads reads;

    private IndexReader(RedisExecutor executor, PartialReads reads, Consumer<Doubt> consumer) {
        this.consumer = consumer;
        this.reads = reads;
        this.session = executor.session(executor.newDeadline());
    }

    /**
     * Gives the consumer each record in doubt once, in any namespace. Returns the entries of all open records.
     *
     * @throws IdemException.StoreUnavailable if no list can be read
     */
    static Set<Entry> read(RedisExecutor executor, PartialReads reads, Consumer<Doubt> consumer) {
        return new IndexReader(executor, reads, consumer).readLists();
    }

    private Set<Entry> readLists() {
        List<Optional<Object>> lists = reads.askAny(IntStream.range(0, IndexCodec.LISTS)
                .mapToObj(list -> RedisCommand.on(Operation.READ_LIST, IndexCodec.listKey(list)))
                .toList());
        for (int list = 0; list < lists.size(); list++) {
            Optional<Object> reply = lists.get(list);
            try {
                if (reply.isPresent()) {
                    readList(list, IndexCodec.readList(ScriptCall.requireNoError(reply.get())));
                }
            } catch (IdemException.StoreUnavailable e) {
                reads.goOnAfter(e);
            }
        }
        reads.warnIfPartial(LOG, "keys in doubt");
        return open;
    }

    private void readList(int list, List<ListedPage> pages) {
        List<Long> gone = new ArrayList<>();
        inParts(pages, PAGES_PER_CALL).forEach(some -> gone.addAll(readPages(list, some)));
        if (!gone.isEmpty()) {
            byte[] key = IndexCodec.listKey(list);
            onShardOf(
                    list,
                    Stream.of(new RedisCommand(
                            Operation.UNLIST_PAGES, key, IndexCodec.names(gone), RedisCommand.NO_EXPIRY)));
        }
    }

    /** Returns the names of the retired pages that no longer exist. */
    private List<Long> readPages(int list, List<ListedPage> pages) {
        List<Object> contents = onShardOf(
                list,
                pages.stream().map(page -> RedisCommand.on(Operation.READ, IndexCodec.pageKey(list, page.name()))));
        List<List<Entry>> entries = contents.stream()
                .map(ScriptCall::requireNoError)
                .map(IndexCodec::readPage)
                .toList();
        Set<Entry> ended = new HashSet<>();
        inParts(entries.stream().flatMap(List::stream).toList(), RECORDS_PER_CALL)
                .forEach(some -> ended.addAll(check(some)));

        List<Long> gone = new ArrayList<>();
        List<RedisCommand> trims = new ArrayList<>();
        for (int i = 0; i < pages.size(); i++) {
            ListedPage page = pages.get(i);
            List<Entry> left = entries.get(i).stream()
                    .filter(entry -> !ended.contains(entry))
                    .toList();
            if (page.retired() && !(contents.get(i) instanceof byte[])) {
                gone.add(page.name());
            } else if (page.retired() && left.size() < entries.get(i).size()) {
                trims.add(IndexCodec.trim(IndexCodec.pageKey(list, page.name()), (byte[]) contents.get(i), left));
            }
        }
        // A page that this deletes leaves its list at the next read, and a trim that a full server refuses is made
        // then.
        if (!trims.isEmpty()) {
            onShardOf(list, trims.stream());
        }
        return gone;
    }

    /** Reports the records in doubt, and returns the entries whose owner no longer holds an open record. */
    private List<Entry> check(List<Entry> entries) {
        List<byte[]> keys =
                entries.stream().map(entry -> RecordCodec.key(entry.id())).toList();
        List<Optional<Object>> replies = reads.ask(keys.stream()
                .map(key -> RedisCommand.on(Operation.READ_IF_OPEN, key))
                .toList());
        List<Entry> ended = new ArrayList<>();
        for (int i = 0; i < entries.size(); i++) {
            Entry entry = entries.get(i);
            Object reply = replies.get(i).orElse(null);
            if (reply == null || (reply instanceof byte[] error && ScriptCall.isError(error))) {
                continue;
            }
            if (!entry.equals(RecordCodec.openEntry(keys.get(i), reply))) {
                ended.add(entry);
            } else if (open.add(entry) && RecordCodec.isInDoubt(reply)) {
                consumer.accept(RecordCodec.readDoubt(keys.get(i), (byte[]) reply));
            }
        }
        return ended;
    }

    private List<Object> onShardOf(int list, Stream<RedisCommand> commands) {
        List<RedisCommand> call =
                Stream.concat(Stream.of(IndexCodec.lead(list)), commands).toList();
        return session.calls().together(call).subList(1, call.size());
    }

    private static <T> Stream<List<T>> inParts(List<T> all, int size) {
        return IntStream.iterate(0, from -> from < all.size(), from -> from + size)
                .mapToObj(from -> all.subList(from, Math.min(from + size, all.size())));
    }
}
