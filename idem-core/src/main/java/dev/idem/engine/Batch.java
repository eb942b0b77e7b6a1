package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Many keys under one attempt. It claims all that are new or none, and runs the work once for those. */
public final class Batch {

    private static final Comparator<Digest> BY_ID =
            Comparator.comparingLong(Digest::high).thenComparingLong(Digest::low);

    /** The application's code for a batch. Elements are known by their indexes among the calls. */
    public interface Elements<E extends Throwable> {

        @Nullable
        Object handle(List<Integer> fresh) throws E;

        /** Returns whether an element that was in doubt is found to have taken effect. */
        default boolean recover(int index) throws E {
            return false;
        }

        /** Returns whether the work, though it returned, reported an element as not handled. */
        default boolean refused(int index) {
            return false;
        }

        /** Notes which element keeps the batch from running. */
        default void blockedAt(int index) {}

        /** Returns the element that a failure names, before which all were handled and after which none, or -1. */
        default int failedAt(Throwable failure) {
            return -1;
        }
    }

    private final Engine engine;
    private final Store store;
    private final Call first;
    private final int size;

    /** The index of each key's first element, in the order in which all batches claim. */
    private final SortedMap<Digest, Integer> indexes = new TreeMap<>(BY_ID);

    private final Map<Integer, Claim> claims = new HashMap<>();
    private final SortedMap<Integer, Hold> held = new TreeMap<>();
    private final Set<Integer> takenOver = new TreeSet<>();

    private Batch(Engine engine, List<Call> calls) {
        this.engine = engine;
        this.store = engine.storeFor(false);
        this.first = calls.get(0);
        this.size = calls.size();
        for (int i = 0; i < size; i++) {
            Claim claim = calls.get(i).claim(engine.settings(), engine.newOwner());
            if (indexes.putIfAbsent(claim.id(), i) == null) {
                claims.put(i, claim);
            }
        }
    }

    /**
     * Returns what the work returned, or null if it was not called. The calls differ in their keys alone.
     *
     * @throws IdemException if a key is in doubt, or still held after the time to wait
     */
    public static <E extends Throwable> @Nullable Object run(Engine engine, List<Call> calls, Elements<E> elements)
            throws E {
        return calls.isEmpty() ? null : new Batch(engine, calls).run(elements);
    }

    private <E extends Throwable> @Nullable Object run(Elements<E> elements) throws E {
        Seat seat = claim(elements);
        for (int i = held.size(); i < size; i++) {
            engine.report(first.operation(), "duplicate");
        }
        if (held.isEmpty()) {
            seat.leave(true);
            return null;
        }
        BatchHold hold = new BatchHold(store, held, takenOver);
        List<Integer> fresh = new ArrayList<>(held.keySet());
        Execution execution = new Execution(engine, first, hold, seat.transaction, false);
        try {
            Object result = execution.run(new Task<E>(() -> work(elements, hold, fresh), null, unused -> false));
            fresh.stream().filter(elements::refused).forEach(index -> hold.decide(index, Verdict.FREE));
            execution.succeed(null);
            return result;
        } catch (Throwable thrown) {
            int failed = elements.failedAt(thrown);
            if (failed >= 0 && execution.partialWorkStands()) {
                fresh.stream()
                        .filter(index -> index != failed)
                        .forEach(index -> hold.decide(index, index < failed ? Verdict.KEEP : Verdict.FREE));
            }
            execution.abort();
            execution.fail(null, thrown instanceof IdemException refusal && refusal.status() < 500);
            throw thrown;
        } finally {
            for (int i = 1; i < held.size(); i++) {
                engine.report(first.operation(), "executed");
            }
        }
    }

    private <E extends Throwable> @Nullable Object work(Elements<E> elements, BatchHold hold, List<Integer> fresh)
            throws E {
        // Until recovery has answered, the others are known not to have been touched.
        fresh.stream().filter(index -> !takenOver.contains(index)).forEach(index -> hold.decide(index, Verdict.FREE));
        for (Integer index : takenOver) {
            boolean done = elements.recover(index);
            hold.decide(index, done ? Verdict.KEEP : Verdict.FREE);
            if (done) {
                fresh.remove(index);
            }
        }
        fresh.forEach(index -> hold.decide(index, null));
        return fresh.isEmpty() ? null : elements.handle(List.copyOf(fresh));
    }

    /** Returns the seat of the try in which every key was either claimed or done. */
    private Seat claim(Elements<?> elements) {
        Patience patience = new Patience(first.policy().waitFor());
        while (true) {
            Seat seat = new Seat(engine, store, first.transaction());
            Obstacle obstacle;
            try {
                obstacle = tryClaim(seat);
            } catch (RuntimeException | Error e) {
                giveBack(seat);
                throw e;
            }
            if (obstacle == null) {
                return seat;
            }
            boolean lost = obstacle.found == Found.Signal.TRANSACTION_LOST;
            if (lost) {
                held.clear();
            }
            giveBack(seat);
            boolean doubt = obstacle.found instanceof Found.Existing record
                    && record.state() == Found.State.IN_DOUBT
                    && !first.policy().takesOver();
            if (doubt || (lost && seat.isInCallers()) || !pause(patience)) {
                IdemException refusal = doubt
                        ? new IdemException.OutcomeUnknown(first.operation())
                        : new IdemException.InProgress(first.operation());
                engine.report(first.operation(), refusal.code());
                elements.blockedAt(obstacle.index);
                throw refusal;
            }
        }
    }

    private record Obstacle(int index, Found found) {}

    private @Nullable Obstacle tryClaim(Seat seat) {
        List<Integer> order = List.copyOf(indexes.values());
        List<Claim> made = order.stream()
                .map(index -> seat.place(requireNonNull(claims.get(index))))
                .toList();
        List<Found> found = Hold.claim(engine, store, made, () -> store.claimAll(made));
        Obstacle obstacle = null;
        for (int i = 0; i < made.size(); i++) {
            if (found.get(i) == Found.Signal.ACQUIRED) {
                held.put(order.get(i), new Hold(engine, store, made.get(i), null));
            }
        }
        for (int i = 0; i < made.size() && obstacle == null; i++) {
            Found.Existing record = found.get(i) instanceof Found.Existing existing ? existing : null;
            if (record != null
                    && record.state() == Found.State.IN_DOUBT
                    && first.policy().takesOver()
                    && store.takeOver(made.get(i), record.owner())) {
                held.put(order.get(i), new Hold(engine, store, made.get(i), null));
                takenOver.add(order.get(i));
            } else if (found.get(i) != Found.Signal.ACQUIRED
                    && (record == null || record.state() != Found.State.DONE)) {
                obstacle = new Obstacle(order.get(i), found.get(i));
            }
        }
        return obstacle;
    }

    /** Holding some keys while waiting for others is how batches would deadlock. */
    private void giveBack(Seat seat) {
        try {
            if (!held.isEmpty()) {
                BatchHold hold = new BatchHold(store, held, takenOver);
                if (seat.isInCallers()) {
                    hold.writeJoined(Verdict.FREE, Hold.NO_RESULT);
                } else {
                    hold.writeAlone(Verdict.FREE, Hold.NO_RESULT);
                }
            }
        } finally {
            held.clear();
            takenOver.clear();
            seat.leave(false);
        }
    }

    private static boolean pause(Patience patience) {
        try {
            return patience.pause(Patience.BUSY_GRACE);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }
}
