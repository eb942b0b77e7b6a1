package dev.idem.redis.internal;

import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;

import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Claim;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Enters claims into the index of open keys, at the cost of about one {@code SET} for a whole batch. It keeps its own pages
 * in memory and overwrites them, so a completion sends nothing: its entry is left out of the page's next write.
 *
 * <p>Design: this is the sender of a {@link CommandBatcher} with one call in flight, so one thread at a time changes the
 * pages, and the writes of a page cannot overtake each other. It replaces the {@link Note}s of a batch by those writes.
 * It forgets its pages after a few store timeouts, after which readers trim them. It also forgets them after a failed
 * write, which might arrive late and undo a newer one. Any thread may end an entry.
 */
public final class IndexWriter implements CommandBatcher.Sender {
    private static final int ENTRIES_PER_PAGE = 100;

    /** How long pages are written, in store timeouts. */
    private static final int WRITTEN_FOR = 3;

    /** By then the last write and its claim have arrived, or their caller has given up and begun no work. */
    private static final int RETIRED_AFTER = WRITTEN_FOR + 2;

    private static final SecureRandom RANDOM = new SecureRandom();

    /** Asks that entries be put into the index. Its reply is {@code YES} once they are there. */
    public static final class Note extends RedisCommand {
        private static final byte[] EMPTY = {};

        private final List<Slot> slots;

        private Note(List<Slot> slots) {
            super(Operation.WRITE_PAGE, EMPTY, EMPTY, NO_EXPIRY);
            this.slots = slots;
        }

        public static Note of(List<Claim> claims) {
            List<Slot> slots = new ArrayList<>(claims.size());
            claims.forEach(claim -> slots.add(new Slot(Entry.of(claim))));
            return new Note(slots);
        }

        /** Returns a new request for the same entries. */
        public Note again() {
            return new Note(slots);
        }

        /** Says that the entry at this position is not needed, since its claim did not get the record. */
        public void withdraw(int position) {
            slots.get(position).ended = true;
        }
    }

    private static final class Slot {
        final Entry entry;
        volatile boolean ended;

        Slot(Entry entry) {
            this.entry = entry;
        }
    }

    private static final class Page {
        final long name = RANDOM.nextLong();
        final List<Slot> slots = new ArrayList<>();
        final byte[] key;
        boolean listed;

        Page(int list) {
            this.key = IndexCodec.pageKey(list, name);
        }
    }

    /** The pages that may still be written. The last is being filled. */
    private record Pages(int list, long since, Deque<Page> all, Map<Entry, Slot> open) {

        /** Returns the pages that have changed. */
        Set<Page> add(List<Note> notes) {
            Set<Page> changed = new LinkedHashSet<>();
            Page page = all.isEmpty() ? null : withoutEnded(all.getLast());
            for (Note note : notes) {
                for (Slot slot : note.slots) {
                    if (page == null || page.slots.size() == ENTRIES_PER_PAGE) {
                        page = nextWithRoom();
                    }
                    page.slots.add(slot);
                    open.put(slot.entry, slot);
                    changed.add(page);
                }
            }
            return changed;
        }

        private Page nextWithRoom() {
            if (!all.isEmpty()) {
                all.addLast(withoutEnded(all.removeFirst()));
            }
            if (all.isEmpty() || all.getLast().slots.size() > ENTRIES_PER_PAGE / 2) {
                all.addLast(new Page(list));
            }
            return all.getLast();
        }

        private Page withoutEnded(Page page) {
            page.slots.removeIf(slot -> {
                boolean ended = slot.ended;
                if (ended) {
                    open.remove(slot.entry, slot);
                }
                return ended;
            });
            return page;
        }
    }

    private final CommandBatcher.Sender next;
    private final boolean sharded;
    private final Duration timeout;
    private volatile int list = RANDOM.nextInt(IndexCodec.LISTS);
    private volatile @Nullable Pages pages;

    /** @param sharded true if the batches hold nothing but notes, since the records are on other shards */
    public IndexWriter(CommandBatcher.Sender next, boolean sharded, Duration timeout) {
        this.next = next;
        this.sharded = sharded;
        this.timeout = timeout;
    }

    /** Says that the record is done or released. If this writer has forgotten the page, a reader removes the entry. */
    public void end(Entry entry) {
        Pages current = pages;
        Slot slot = current == null ? null : current.open.get(entry);
        if (slot != null) {
            slot.ended = true;
        }
    }

    @Override
    public List<CompletableFuture<List<Object>>> send(List<ScriptCall> calls) {
        List<RedisCommand> batch = calls.get(0).commands();
        List<Note> notes = new ArrayList<>();
        for (RedisCommand command : batch) {
            if (command instanceof Note note) {
                notes.add(note);
            }
        }
        if (notes.isEmpty()) {
            return next.send(calls);
        }
        // The writes come first, where the script never puts them off.
        List<RedisCommand> sent = writesFor(notes);
        int writes = sent.size();
        for (RedisCommand command : batch) {
            if (!(command instanceof Note)) {
                sent.add(command);
            }
        }
        CompletableFuture<List<Object>> result =
                next.send(List.of(ScriptCall.of(sent))).get(0);
        if (sharded) {
            // If this list's shard is silent, the callers have the other half of their time for another list.
            result = result.copy().orTimeout(timeout.toNanos() / 2, TimeUnit.NANOSECONDS);
        }
        return List.of(result.whenComplete((replies, failure) -> {
                    if (failure != null || !ScriptCall.YES.equals(replyToNotes(replies, writes))) {
                        pages = null;
                        list = (list + 1) % IndexCodec.LISTS;
                    }
                })
                .thenApply(replies -> repliesTo(batch, replies, writes)));
    }

    private List<RedisCommand> writesFor(List<Note> notes) {
        Pages current = pages;
        if (current == null || System.nanoTime() - current.since > WRITTEN_FOR * timeout.toNanos()) {
            current = new Pages(list, System.nanoTime(), new ArrayDeque<>(), new ConcurrentHashMap<>());
            pages = current;
        }
        List<RedisCommand> writes = new ArrayList<>();
        List<Long> newNames = new ArrayList<>(0);
        for (Page page : current.add(notes)) {
            List<Entry> entries = new ArrayList<>(page.slots.size());
            page.slots.forEach(slot -> entries.add(slot.entry));
            Operation operation = page.listed ? Operation.WRITE_PAGE : Operation.ADD_PAGE;
            writes.add(new RedisCommand(operation, page.key, IndexCodec.page(entries), NO_EXPIRY));
            if (!page.listed) {
                newNames.add(page.name);
                page.listed = true;
            }
        }
        if (sharded || !newNames.isEmpty()) {
            byte[] key = IndexCodec.listKey(current.list);
            long delay = RETIRED_AFTER * timeout.toMillis();
            writes.add(0, new RedisCommand(Operation.LIST_PAGES, key, IndexCodec.names(newNames), delay));
        }
        return writes;
    }

    private static List<Object> repliesTo(List<RedisCommand> batch, List<Object> replies, int writes) {
        Object toNotes = replyToNotes(replies, writes);
        List<Object> inOrder = new ArrayList<>(batch.size());
        int other = writes;
        for (RedisCommand command : batch) {
            inOrder.add(command instanceof Note ? toNotes : replies.get(other++));
        }
        return inOrder;
    }

    private static Object replyToNotes(List<Object> replies, int writes) {
        for (int i = 0; i < writes; i++) {
            if (!ScriptCall.YES.equals(replies.get(i))) {
                return replies.get(i);
            }
        }
        return ScriptCall.YES;
    }
}
