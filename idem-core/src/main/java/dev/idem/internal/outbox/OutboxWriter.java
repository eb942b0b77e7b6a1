package dev.idem.internal.outbox;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.Outbox;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.content.Digester;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import dev.idem.store.OutboxStore;
import dev.idem.store.OutboxStore.Entry;
import dev.idem.store.OutboxStore.State;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Writes entries in the application's transaction, and hands them to their lanes after its commit.
 *
 * <p>Design note. An entry that this JVM has room for is written already leased to it. Entries with an order key are written last,
 * just before the commit. By then the transaction has every lock that it is going to take, so one that had to wait for another has
 * its entries placed after that one's, though no lock was taken on the key.
 */
public final class OutboxWriter implements Outbox {

    private static final int MAX_STARTED_BY_A_COMMIT = 100;

    private final ClaimContext context;
    private final Dispatcher dispatcher;
    private final Store home;
    private final long lease;

    public OutboxWriter(ClaimContext context, Dispatcher dispatcher) {
        this.context = context;
        this.dispatcher = dispatcher;
        this.home = dispatcher.store();
        this.lease = Settings.millis(context.settings().lease());
    }

    @Override
    public void add(String name, Object payload) {
        Store place = place();
        transactionOn(place);
        Entry entry = entryOf(name, payload, null);
        Lane lane = dispatcher.laneOf(name);
        int size = entry.payload().length;
        if (lane == null || !lane.reserve(size)) {
            Dispatcher.outboxOf(place).add(List.of(entry), 0);
            if (lane != null) {
                watch(() -> {}, outcome -> lane.noteDue(place));
            }
            return;
        }
        Entry leased = entry.with(entry.status().with(State.PENDING, OwnerIds.next()));
        long sentAt = System.nanoTime();
        try {
            Dispatcher.outboxOf(place).add(List.of(leased), lease);
        } catch (RuntimeException | Error e) {
            lane.endReservation(size);
            throw e;
        }
        watch(() -> {}, outcome -> {
            lane.endReservation(size);
            if (outcome == TransactionOutcome.COMMITTED) {
                lane.submit(new Held(lane, place, leased, sentAt, true));
            }
        });
    }

    @Override
    public void add(String name, Object payload, String orderKey) {
        Store place = place();
        Object transaction = transactionOn(place);
        Entry entry = entryOf(name, payload, requireNonNull(orderKey, "The order key is null"));
        Ordered ordered = dispatcher.orderedByTransaction.computeIfAbsent(transaction, unused -> new Ordered(place));
        ordered.entries.add(entry);
        watch(ordered::write, outcome -> {
            // This also comes for a rollback to a savepoint, after which the transaction goes on.
            ordered.entries.remove(entry);
            if (ordered.entries.isEmpty()) {
                dispatcher.orderedByTransaction.remove(transaction);
            }
            if (outcome == TransactionOutcome.COMMITTED) {
                ordered.committed(entry);
            }
        });
    }

    private Store place() {
        return home instanceof RoutingStore routing ? routing.forThisThread(false) : home;
    }

    private Object transactionOn(Store place) {
        context.transactions().requireFollowable();
        Object transaction = context.joinableTransaction(place);
        if (transaction == null) {
            throw new IllegalStateException(
                    "An entry of the outbox must commit with other writes, and this thread has no read-write"
                            + " transaction on the outbox's database, or that has begun to commit. Add it in a @Transactional method or a transaction step.");
        }
        Dispatcher.outboxOf(place).prepare();
        dispatcher.places.add(place);
        return transaction;
    }

    private void watch(Runnable beforeCommit, Consumer<TransactionOutcome> ended) {
        context.transactions().watchCurrent(new TransactionWatcher(beforeCommit, ended));
    }

    private Entry entryOf(String name, Object payload, @Nullable String orderKey) {
        Dispatcher.requireName(name);
        requireNonNull(payload, "The payload is null");
        Lane lane = dispatcher.laneOf(name);
        Type type = lane == null ? payload.getClass() : lane.handler.payloadType();
        byte[] encoded =
                context.settings().values().encodeLasting("The payload for the outbox '" + name + "'", payload, type);
        Caller caller = context.currentCaller();
        // An id begins with the time, so that new entries lie together in the index.
        Digest id = new Digest(
                System.currentTimeMillis() << 20 | ThreadLocalRandom.current().nextInt(1 << 20), OwnerIds.next());
        Digest order = orderKey == null
                ? null
                : new Digester()
                        .text(dispatcher.namespace)
                        .text("outbox")
                        .text(name)
                        .text(caller.tenant())
                        .text(orderKey)
                        .finish();
        return new Entry(
                new OutboxStore.Header(
                        id, dispatcher.namespace, name, order, orderKey == null ? "" : Label.readable(orderKey)),
                new OutboxStore.Status(order == null ? State.PENDING : State.WAITING, OutboxStore.NO_OWNER, 0, 0, ""),
                0,
                context.settings().cipher().encryptOrThrow(id, new Envelope(caller, encoded).encode()));
    }

    /** The entries with order keys of one transaction. Only its thread uses this. */
    final class Ordered {

        final Set<Entry> entries = new LinkedHashSet<>();
        private final Store place;
        private boolean written;
        private boolean startedHere;

        Ordered(Store place) {
            this.place = place;
        }

        /** Entries that this JVM is going to start are not due for a lease, so that no poller spends a write on them. */
        void write() {
            if (!written) {
                written = true;
                startedHere = entries.size() <= MAX_STARTED_BY_A_COMMIT
                        && entries.stream()
                                .map(entry -> dispatcher.laneOf(entry.header().name()))
                                .allMatch(lane -> lane != null && lane.keepsUp());
                Dispatcher.outboxOf(place).add(new ArrayList<>(entries), startedHere ? lease : 0);
            }
        }

        void committed(Entry entry) {
            Lane lane = dispatcher.laneOf(entry.header().name());
            if (lane != null && startedHere) {
                lane.offerTurn(place, requireNonNull(entry.header().orderKey()));
            } else if (lane != null) {
                lane.noteDue(place);
            }
        }
    }
}
