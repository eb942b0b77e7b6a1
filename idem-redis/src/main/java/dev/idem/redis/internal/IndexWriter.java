package dev.idem.redis.internal;

import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;

import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.redis.internal.RedisCommand.Operation;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Enters claims into the index of open keys, at the cost of about one {@code SET} for a whole batch. It keeps its own pages
 * in memory and overwrites them, so a completion sends nothing: its entry is left out of the page's next write.
 *
 * <p>Design: this is the sender of a {@link CommandBatcher}, and replaces the {@link Note}s of each batch by writes of pages. Calls
 * in flight may overtake each other, so a call takes its pages for itself, and gives them back once it has its reply. The writer
 * forgets its pages after a few store timeouts, after which readers trim them. It also forgets them after a failed write, which
 * might arrive late and undo a newer one. Pages change hands under this object's monitor. Any thread may end an entry.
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

        public static Note of(List<Entry> entries) {
            List<Slot> slots = new ArrayList<>(entries.size());
            entries.forEach(entry -> slots.add(new Slot(entry)));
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

    /** The pages that may still be written, and that no call has taken. */
    private record Pages(int list, long since, Deque<Page> withRoom, Deque<Page> crowded, Map<Entry, Slot> open) {
        Pages(int list) {
            this(list, System.nanoTime(), new ArrayDeque<>(), new ArrayDeque<>(), new ConcurrentHashMap<>());
        }

        /** Takes pages, and adds the entries to them. */
        List<Page> take(List<Note> notes) {
            List<Page> taken = new ArrayList<>(1);
            Page page = null;
            for (Note note : notes) {
                for (Slot slot : note.slots) {
                    if (page == null || page.slots.size() == ENTRIES_PER_PAGE) {
                        page = takeOne();
                        taken.add(page);
                    }
                    page.slots.add(slot);
                    open.put(slot.entry, slot);
                }
            }
            return taken;
        }

        void giveBack(Page page) {
            (page.slots.size() > ENTRIES_PER_PAGE / 2 ? crowded : withRoom).addLast(page);
        }

        private Page takeOne() {
            if (withRoom.isEmpty() && !crowded.isEmpty()) {
                giveBack(withoutEnded(crowded.removeFirst()));
            }
            return withRoom.isEmpty() ? new Page(list) : withoutEnded(withRoom.removeFirst());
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

    /** A call as it is sent: first the writes of the pages that it has taken, where the script never puts them off, then the rest. */
    private record Rewritten(ScriptCall call, int writes, Pages from, List<Page> taken) {}

    private final CommandBatcher.Sender next;
    private final boolean sharded;
    private final boolean cluster;
    private final Duration timeout;
    private volatile Pages pages = new Pages(RANDOM.nextInt(IndexCodec.LISTS));

    /**
     * Makes a writer with no pages.
     *
     * @param sharded true if the batches hold nothing but notes, since the records are on other shards
     * @param cluster true if a page's hash tag is sure to lead to the shard of its list. A proxy may ignore hash tags.
     */
    public IndexWriter(CommandBatcher.Sender next, boolean sharded, boolean cluster, Duration timeout) {
        this.next = next;
        this.sharded = sharded;
        this.cluster = cluster;
        this.timeout = timeout;
    }

    /** Says that the record is done or released. If this writer has forgotten the page, a reader removes the entry. */
    public void end(Entry entry) {
        Slot slot = pages.open.get(entry);
        if (slot != null) {
            slot.ended = true;
        }
    }

    @Override
    public List<CompletableFuture<List<Object>>> send(List<ScriptCall> calls) {
        List<Rewritten> rewritten = new ArrayList<>(calls.size());
        List<ScriptCall> sent = new ArrayList<>(calls.size());
        for (ScriptCall call : calls) {
            Rewritten each = rewrite(call);
            rewritten.add(each);
            sent.add(each.call);
        }
        List<CompletableFuture<List<Object>>> results = new ArrayList<>(next.send(sent));
        for (int i = 0; i < calls.size(); i++) {
            if (rewritten.get(i).writes > 0) {
                results.set(i, follow(calls.get(i).commands(), rewritten.get(i), results.get(i)));
            }
        }
        return results;
    }

    private Rewritten rewrite(ScriptCall call) {
        List<Note> notes = new ArrayList<>();
        List<RedisCommand> others = new ArrayList<>();
        for (RedisCommand command : call.commands()) {
            if (command instanceof Note note) {
                notes.add(note);
            } else {
                others.add(command);
            }
        }
        if (notes.isEmpty()) {
            return new Rewritten(call, 0, pages, List.of());
        }
        Pages current;
        List<Page> taken;
        synchronized (this) {
            if (System.nanoTime() - pages.since > WRITTEN_FOR * timeout.toNanos()) {
                pages = new Pages(pages.list);
            }
            current = pages;
            taken = current.take(notes);
        }
        List<RedisCommand> commands = writesOf(current.list, taken);
        int writes = commands.size();
        commands.addAll(others);
        return new Rewritten(new ScriptCall(commands), writes, current, taken);
    }

    private CompletableFuture<List<Object>> follow(
            List<RedisCommand> batch, Rewritten sent, CompletableFuture<List<Object>> result) {
        // If this list's shard is silent, the callers have the other half of their time for another list.
        CompletableFuture<List<Object>> inTime =
                sharded ? result.copy().orTimeout(timeout.toNanos() / 2, TimeUnit.NANOSECONDS) : result;
        return inTime.whenComplete((replies, failure) ->
                        written(sent, failure == null && ScriptCall.YES.equals(replyToNotes(replies, sent.writes))))
                .thenApply(replies -> repliesTo(batch, replies, sent.writes));
    }

    private synchronized void written(Rewritten sent, boolean succeeded) {
        if (succeeded) {
            sent.taken.forEach(sent.from::giveBack);
        } else if (sent.from.list == pages.list) {
            pages = new Pages((pages.list + 1) % IndexCodec.LISTS);
        }
    }

    private List<RedisCommand> writesOf(int list, List<Page> taken) {
        List<RedisCommand> writes = new ArrayList<>();
        List<Long> newNames = new ArrayList<>(0);
        for (Page page : taken) {
            List<Entry> entries = new ArrayList<>(page.slots.size());
            page.slots.forEach(slot -> entries.add(slot.entry));
            Operation operation = page.listed ? Operation.WRITE_PAGE : Operation.ADD_PAGE;
            writes.add(new RedisCommand(operation, page.key, IndexCodec.page(entries), NO_EXPIRY));
            if (!page.listed) {
                newNames.add(page.name);
                page.listed = true;
            }
        }
        if ((sharded && !cluster) || !newNames.isEmpty()) {
            long delay = RETIRED_AFTER * timeout.toMillis();
            writes.add(
                    0,
                    new RedisCommand(
                            Operation.LIST_PAGES, IndexCodec.listKey(list), IndexCodec.names(newNames), delay));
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
