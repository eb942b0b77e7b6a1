package dev.idem.internal.outbox;

import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Background;
import dev.idem.store.Digest;
import dev.idem.store.OutboxStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadPoolExecutor;
import org.jspecify.annotations.Nullable;

/**
 * The threads and the bounded queue for the entries of one name, so that a slow handler holds up no other.
 *
 * <p>Design note. Entries come straight from the commits of this JVM, or from the store. While the store has more that are due than
 * fit here, the lane is <em>behind</em>, and new entries are left in the store too, so that they do not overtake the backlog for ever.
 */
final class Lane {

    private static final int ENTRIES_FOR_A_THREAD = 64;

    private record Turn(Store place, Digest orderKey) {}

    final String name;
    final Background.Handler handler;
    final ClaimContext context;
    final Dispatcher dispatcher;
    final ThreadPoolExecutor threads;
    /** The places that may have entries that are due. */
    final Set<Store> duePlaces = ConcurrentHashMap.newKeySet();

    private final Room room;
    /** Entries whose transactions are still open have a room of their own, so that a long one cannot stop the others. */
    private final Room uncommitted;

    /** Counts the offers for each key that has one queued or running. A key whose lock is busy thus takes up one thread at most. */
    private final Map<Turn, Long> offers = new ConcurrentHashMap<>();

    private final int leastBatch;
    private volatile boolean behind;

    Lane(Dispatcher dispatcher, ClaimContext context, String name, Background.Handler handler) {
        int concurrency = context.settings().outbox().concurrency();
        int capacity = Math.max(4, concurrency) * ENTRIES_FOR_A_THREAD;
        this.dispatcher = dispatcher;
        this.context = context;
        this.name = name;
        this.handler = handler;
        this.threads = EngineExecutors.newPool("outbox", concurrency, true);
        this.room = new Room(capacity);
        this.uncommitted = new Room(capacity);
        this.leastBatch = capacity / 4;
    }

    /** Returns whether new entries may come here without a poll. */
    boolean keepsUp() {
        return dispatcher.isRunning() && !behind && !isFull();
    }

    boolean isFull() {
        return room.freeEntries() <= 0;
    }

    boolean isIdle() {
        return room.entries() == 0;
    }

    /** Keeps room for an entry until its transaction has ended. Returns false if the entry has to be left to a poll. */
    boolean reserve(int size) {
        boolean fits = keepsUp() && uncommitted.freeEntries() > 0;
        if (fits) {
            uncommitted.take(size);
        }
        return fits;
    }

    void endReservation(int size) {
        uncommitted.giveBack(size);
    }

    /** Queues an entry that is leased to this JVM. */
    void submit(Held held) {
        room.take(held.entry.payload().length);
        dispatcher.held.add(held);
        threads.execute(new Delivery(held));
    }

    /** Has the first entry of an order key delivered, unless one of its entries has the turn already. */
    void offerTurn(Store place, Digest orderKey) {
        Turn turn = new Turn(place, orderKey);
        if (offers.merge(turn, 1L, Long::sum) == 1) {
            room.take(0);
            threads.execute(() -> answerOffers(turn));
        }
    }

    /** An offer that comes meanwhile may be for an entry that this has not seen, so it is answered again. */
    private void answerOffers(Turn turn) {
        Long answered = offers.get(turn);
        try {
            passTurn(turn.place, turn.orderKey, null);
        } catch (RuntimeException e) {
            dispatcher.warn("The entries of an order key of '" + name + "' wait for a later poll", e);
        } finally {
            if (offers.remove(turn, answered)) {
                left(0);
            } else {
                threads.execute(() -> answerOffers(turn));
            }
        }
    }

    /** The next entry is left in the store if this instance is stopping, or if busy keys would keep all others out of this lane. */
    void passTurn(Store place, Digest orderKey, OutboxStore.@Nullable Entry finished) {
        boolean keep = dispatcher.isRunning() && (finished == null || !behind || room.freeEntries() >= leastBatch);
        long sentAt = System.nanoTime();
        OutboxStore.Entry next = Dispatcher.outboxOf(place)
                .passTurn(orderKey, finished, keep ? OwnerIds.next() : OutboxStore.NO_OWNER, keep ? lease() : 0);
        if (keep && next != null) {
            submit(new Held(this, place, next, sentAt, false));
        } else if (next != null) {
            noteDue(place);
        }
    }

    /** Notes that a place has entries that are due, and that no commit has brought here. */
    void noteDue(Store place) {
        duePlaces.add(place);
        wakePollerIfThereIsRoom();
    }

    /** Takes as many entries from a place as there is room for, once that is worth a query. Only the poller calls this. */
    void fillFrom(Store place) {
        int limit = room.freeEntries();
        if (limit < leastBatch) {
            behind = true;
            return;
        }
        duePlaces.remove(place);
        behind = false;
        long sentAt = System.nanoTime();
        List<OutboxStore.Entry> taken = Dispatcher.outboxOf(place)
                .take(dispatcher.namespace, name, OwnerIds.next(), lease(), limit, room.freeBytes());
        behind = taken.size() == limit;
        for (OutboxStore.Entry entry : taken) {
            Digest orderKey = entry.header().orderKey();
            if (orderKey != null && entry.status().state() == OutboxStore.State.WAITING) {
                offerTurn(place, orderKey);
            } else {
                submit(new Held(this, place, entry, sentAt, false));
            }
        }
        if (!taken.isEmpty()) {
            noteDue(place);
        }
    }

    void left(Held entry) {
        left(entry.entry.payload().length);
    }

    long lease() {
        return Settings.millis(context.settings().lease());
    }

    private void left(int size) {
        room.giveBack(size);
        if (!duePlaces.isEmpty()) {
            wakePollerIfThereIsRoom();
        }
    }

    private void wakePollerIfThereIsRoom() {
        if (room.freeEntries() >= leastBatch) {
            dispatcher.poller.wakeIn(Duration.ZERO);
        }
    }
}
