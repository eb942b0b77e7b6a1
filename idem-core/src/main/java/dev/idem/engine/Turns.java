package dev.idem.engine;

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

/** Lets one call per key in this JVM deal with the store, while the others wait and share what it sees. */
final class Turns {

    private final ConcurrentHashMap<Digest, Turn> open = new ConcurrentHashMap<>();
    private final int maxWaiters;

    Turns(int maxWaiters) {
        this.maxWaiters = maxWaiters;
    }

    Turn create(Digest id) {
        return new Turn(id);
    }

    /** One call's dealings with the store over one key. */
    final class Turn {

        private final Digest id;
        private final Thread leader = Thread.currentThread();
        private final AtomicInteger waiters = new AtomicInteger();
        private final CompletableFuture<Boolean> looked = new CompletableFuture<>();
        private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
        private final CompletableFuture<Boolean> handedOver = new CompletableFuture<>();

        /** Those in line behind this turn. It is touched only inside the map's compute. */
        private @Nullable Set<Turn> line;

        private volatile @Nullable Found seen;
        private volatile @Nullable Found provisional;
        private volatile IdemException.@Nullable StoreUnavailable failure;

        private Turn(Digest id) {
            this.id = id;
        }

        /** Opens this turn and returns null, or returns the turn that is open on the key. */
        @Nullable
        Turn openOrFind() {
            return open.putIfAbsent(id, this);
        }

        /** Opens this turn, after those that came earlier have had theirs. Returns false if that takes too long. */
        boolean openInLine(long nanos) throws InterruptedException {
            AtomicBoolean queued = new AtomicBoolean();
            Turn first = open.merge(id, this, (current, unused) -> {
                queued.set(nanos > 0 && current.enqueue(this));
                return current;
            });
            boolean opened = equals(first);
            try {
                opened = opened || (queued.get() && waitFor(handedOver, nanos));
                return opened;
            } finally {
                if (!opened && queued.get()) {
                    end(null);
                }
            }
        }

        private boolean enqueue(Turn next) {
            line = line == null ? new LinkedHashSet<>() : line;
            return line.size() < maxWaiters && line.add(next);
        }

        /** Returns whose turn it is once this one has ended, or has left the line. */
        private @Nullable Turn leave(Turn current) {
            Set<Turn> behind = current.line;
            if (!equals(current)) {
                if (behind != null) {
                    behind.remove(this);
                }
                return current;
            }
            if (behind == null || behind.isEmpty()) {
                return null;
            }
            Turn next = behind.iterator().next();
            behind.remove(next);
            next.line = behind;
            next.handedOver.complete(true);
            return next;
        }

        void share(Found found) {
            seen = found;
            looked.complete(true);
        }

        /** Keeps a result that awaits the leader's commit. Until then it is true for that thread alone. */
        void keepForLeader(Found found) {
            provisional = found;
        }

        /** Ends the turn, with what is now true of the key, or with null if the others must look for themselves. */
        void end(@Nullable Found last) {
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
            if (provisional != null && leader.equals(Thread.currentThread())) {
                return provisional;
            }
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
