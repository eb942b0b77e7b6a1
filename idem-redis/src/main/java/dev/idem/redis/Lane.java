package dev.idem.redis;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Group commit. The steps that arrive while a script is in flight go together as the next one. There is no timer, so
 * a lone step waits for nothing. On a Cluster each step goes alone, since a script's keys must share a slot.
 */
final class Lane {

    private static final int MAX_QUEUED = 10_000;
    private static final int MAX_BATCH = 1024;
    private static final int MAX_BATCH_BYTES = 1 << 20;
    private static final int MAX_IN_FLIGHT_ON_CLUSTER = 256;

    private final Function<Script, CompletableFuture<List<Object>>> sender;
    private final int maxBatch;
    private final int maxInFlight;
    private final ReentrantLock lock = new ReentrantLock();
    private final Queue<Pending> queue = new ArrayDeque<>();
    private int inFlight;

    /** The sender must not block, and its future must complete. */
    Lane(boolean cluster, Function<Script, CompletableFuture<List<Object>>> sender) {
        this.sender = sender;
        this.maxBatch = cluster ? 1 : MAX_BATCH;
        this.maxInFlight = cluster ? MAX_IN_FLIGHT_ON_CLUSTER : 1;
    }

    /** Queues steps together, so that they can go as one script. One that is cancelled in time is never sent. */
    void submit(List<Pending> steps) {
        List<Pending> batch;
        lock.lock();
        try {
            if (queue.size() >= MAX_QUEUED) {
                steps.forEach(
                        step -> step.completeExceptionally(new RejectedExecutionException("Too many steps wait")));
                return;
            }
            queue.addAll(steps);
            batch = nextBatch();
        } finally {
            lock.unlock();
        }
        send(batch);
        for (int more = Math.min(steps.size(), maxInFlight) - 1; more > 0; more--) {
            send(takeBatch(0));
        }
    }

    private List<Pending> nextBatch() {
        if (inFlight == maxInFlight) {
            return List.of();
        }
        List<Pending> batch = new ArrayList<>(Math.min(queue.size(), maxBatch));
        int bytes = 0;
        while (!queue.isEmpty() && batch.size() < maxBatch && bytes < MAX_BATCH_BYTES) {
            Pending next = queue.remove();
            if (!next.isDone()) {
                batch.add(next);
                bytes += next.step.length;
            }
        }
        inFlight += batch.isEmpty() ? 0 : 1;
        return batch;
    }

    private List<Pending> takeBatch(int landed) {
        lock.lock();
        try {
            inFlight -= landed;
            return nextBatch();
        } finally {
            lock.unlock();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands every outcome to the steps' own futures.
    private void send(List<Pending> first) {
        // A loop, because a sender that fails at once would otherwise recurse through the whole queue.
        for (List<Pending> next = first; !next.isEmpty(); next = takeBatch(1)) {
            List<Pending> batch = next;
            byte[][] keys = new byte[batch.size()][];
            byte[][] steps = new byte[batch.size()][];
            for (int i = 0; i < keys.length; i++) {
                keys[i] = batch.get(i).key;
                steps[i] = batch.get(i).step;
            }
            CompletableFuture<List<Object>> flight = start(new Script(keys, steps));
            if (!flight.isDone()) {
                flight.whenComplete((replies, failure) -> {
                    deliver(batch, replies, failure);
                    send(takeBatch(1));
                });
                return;
            }
            flight.whenComplete((replies, failure) -> deliver(batch, replies, failure));
        }
    }

    private CompletableFuture<List<Object>> start(Script script) {
        try {
            return sender.apply(script);
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private static void deliver(List<Pending> batch, @Nullable List<Object> replies, @Nullable Throwable failure) {
        for (int i = 0; i < batch.size(); i++) {
            if (replies != null && replies.size() == batch.size()) {
                batch.get(i).complete(replies.get(i));
            } else {
                batch.get(i).completeExceptionally(failure != null ? failure : new IOException("A reply is missing"));
            }
        }
    }

    /** A step, and its reply to come. */
    static final class Pending extends CompletableFuture<Object> {
        private final byte[] key;
        private final byte[] step;

        Pending(byte[] key, byte[] step) {
            this.key = key;
            this.step = step;
        }
    }
}
