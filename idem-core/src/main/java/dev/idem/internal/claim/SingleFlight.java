package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.store.Found;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Lets one call per key in this JVM, the leader, talk to the store. Other calls on the key wait for its flight to end, and
 * share what it saw. Calls for a lock wait in line instead, and each leads a flight in its turn.
 *
 * <p>Design note. A flight is new, then perhaps waits in line, then leads, and then has ended. The map holds the leader of
 * each key. Only the leader's thread shares what it finds. Any thread may end a flight, and only the first end counts. The
 * line belongs to the leader, and is touched only inside the map's atomic update of that key.
 */
final class SingleFlight {

    private final ConcurrentHashMap<RecordId, Flight> open = new ConcurrentHashMap<>();

    Flight create(RecordId id, long now) {
        return new Flight(id, now);
    }

    /** The time during which one call talks to the store about one key. */
    final class Flight {

        final long since;

        private final RecordId id;
        private final CompletableFuture<Boolean> polled = new CompletableFuture<>();
        private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
        private final CompletableFuture<Boolean> handedOver = new CompletableFuture<>();

        /** The flights that wait in line behind this one. */
        private @Nullable Set<Flight> line;

        /** Whether the flight before this one in line has failed or given up, as it does when the store hangs. */
        volatile boolean followsFailure;

        private volatile boolean failed;

        private volatile @Nullable Found found;

        private volatile IdemException.@Nullable StoreUnavailable failure;

        private Flight(RecordId id, long since) {
            this.id = id;
            this.since = since;
        }

        /** Makes this flight the leader and returns null, or returns the flight that already leads. */
        @Nullable
        Flight leadOrFindLeader() {
            return open.putIfAbsent(id, this);
        }

        /**
         * Makes this flight the leader, after those that came earlier have ended. Returns false if that takes too long.
         *
         * @param beforeWait runs only if this flight has to wait
         */
        boolean leadInTurn(long nanos, Runnable beforeWait) throws InterruptedException {

            Flight first = open.merge(id, this, (current, unused) -> {
                current.enqueue(this);
                return current;
            });
            boolean opened = equals(first);
            try {
                if (!opened) {
                    beforeWait.run();
                    opened = waitFor(handedOver, nanos);
                }
                return opened;
            } finally {
                if (!opened) {
                    end(null);
                }
            }
        }

        private void enqueue(Flight next) {
            line = line == null ? new LinkedHashSet<>() : line;
            line.add(next);
        }

        /** Returns the flight that leads once this one has ended, or has left the line. */
        private @Nullable Flight leave(Flight current) {
            Set<Flight> behind = current.line;
            if (!equals(current)) {
                if (behind != null) {
                    behind.remove(this);
                }
                return current;
            }
            if (behind == null || behind.isEmpty()) {
                return null;
            }
            Flight next = behind.iterator().next();
            behind.remove(next);
            next.line = behind;
            next.followsFailure = failed;
            next.handedOver.complete(true);
            return next;
        }

        /** Tells the waiters what the leader has found, while the flight goes on. */
        void share(Found latest) {
            found = latest;
            polled.complete(true);
        }

        /** Ends the flight, with what is now true of the key, or with null if the others must poll the store themselves. */
        void end(@Nullable Found last) {
            open.computeIfPresent(id, (unused, current) -> leave(current));
            answer(last);
        }

        /** Lets the waiters go with what is now true of the key. Until the flight is ended, later calls get that too, at once. */
        void answer(@Nullable Found last) {
            if (!ended.isDone()) {
                found = last;
                ended.complete(true);
                polled.complete(true);
            }
        }

        /** Ends the flight with no answer. If a cause is given, the waiters fail with it too. */
        void fail(IdemException.@Nullable StoreUnavailable cause) {
            failure = cause;
            failed = true;
            end(null);
        }

        boolean hasEnded() {
            return ended.isDone();
        }

        boolean awaitFirstPoll(long nanos) throws InterruptedException {
            return waitFor(polled, nanos);
        }

        boolean awaitEnd(long nanos) throws InterruptedException {
            return waitFor(ended, nanos);
        }

        @Nullable
        Found lastFound() {
            IdemException.StoreUnavailable cause = failure;
            if (cause != null) {
                throw new IdemException.StoreUnavailable(String.valueOf(cause.getMessage()), cause);
            }
            return found;
        }

        private static boolean waitFor(CompletableFuture<Boolean> event, long nanos) throws InterruptedException {
            try {
                return event.get(nanos, TimeUnit.NANOSECONDS);
            } catch (TimeoutException | ExecutionException e) {
                return false;
            }
        }
    }
}
