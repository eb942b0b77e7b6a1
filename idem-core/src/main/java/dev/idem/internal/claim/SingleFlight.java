package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Lets one call per key in this JVM, the leader, talk to the store. Other calls on the key wait for its flight to end, and
 * share what it saw. Calls for a lock wait in line instead, and each leads a flight in its turn.
 *
 * <p>Any thread may end a flight, and only the first end counts. The line is touched only inside the map's compute.
 */
public final class SingleFlight {

    private final ConcurrentHashMap<Digest, Flight> open = new ConcurrentHashMap<>();
    private final int maxWaiters;

    SingleFlight(int maxWaiters) {
        this.maxWaiters = maxWaiters;
    }

    public Flight create(Digest id) {
        return new Flight(id);
    }

    /** One call's dealings with the store over one key. */
    public final class Flight {

        private final Digest id;

        private final AtomicInteger waiters = new AtomicInteger();
        private final CompletableFuture<Boolean> looked = new CompletableFuture<>();
        private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
        private final CompletableFuture<Boolean> handedOver = new CompletableFuture<>();

        /** The flights that wait in line behind this one. */
        private @Nullable Set<Flight> line;

        private volatile @Nullable Found seen;

        private volatile IdemException.@Nullable StoreUnavailable failure;

        private Flight(Digest id) {
            this.id = id;
        }

        /** Opens this flight and returns null, or returns the flight that is open on the key. */
        @Nullable
        Flight openOrFind() {
            return open.putIfAbsent(id, this);
        }

        /**
         * Opens this flight, after those that came earlier have ended. Returns false if that takes too long.
         *
         * @param beforeWait runs only if this flight has to wait
         */
        public boolean openInLine(long nanos, Runnable beforeWait) throws InterruptedException {
            AtomicBoolean queued = new AtomicBoolean();
            Flight first = open.merge(id, this, (current, unused) -> {
                queued.set(nanos > 0 && current.enqueue(this));
                return current;
            });
            boolean opened = equals(first);
            try {
                if (queued.get()) {
                    beforeWait.run();
                    opened = waitFor(handedOver, nanos);
                }
                return opened;
            } finally {
                if (!opened && queued.get()) {
                    end(null);
                }
            }
        }

        private boolean enqueue(Flight next) {
            line = line == null ? new LinkedHashSet<>() : line;
            return line.size() < maxWaiters && line.add(next);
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
            next.handedOver.complete(true);
            return next;
        }

        void share(Found found) {
            seen = found;
            looked.complete(true);
        }

        /** Ends the flight, with what is now true of the key, or with null if the others must look for themselves. */
        public void end(@Nullable Found last) {
            open.computeIfPresent(id, (unused, current) -> leave(current));
            if (!ended.isDone()) {
                seen = last;
                ended.complete(true);
                looked.complete(true);
            }
        }

        void fail(IdemException.StoreUnavailable cause) {
            failure = cause;
            end(null);
        }

        boolean hasEnded() {
            return ended.isDone();
        }

        /** Returns what the leader last saw, once it has looked. */
        @Nullable
        Found awaitLook(long nanos) throws InterruptedException {
            return waitFor(looked, nanos) ? latest() : Found.Signal.BUSY;
        }

        /** Returns false if the time ran out, or if there is no room for another waiter. */
        boolean awaitEnd(long nanos) throws InterruptedException {
            try {
                return waiters.incrementAndGet() <= maxWaiters && waitFor(ended, nanos);
            } finally {
                waiters.decrementAndGet();
            }
        }

        @Nullable
        Found latest() {
            IdemException.StoreUnavailable cause = failure;
            if (cause != null) {
                throw new IdemException.StoreUnavailable(String.valueOf(cause.getMessage()), cause);
            }
            return seen;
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
