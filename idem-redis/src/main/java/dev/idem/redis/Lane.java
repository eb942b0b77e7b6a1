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
    private final Queue<Step> queue = new ArrayDeque<>();
    private volatile int inFlight;

    /** The sender must not block, and its future must complete. */
    Lane(boolean cluster, Function<Script, CompletableFuture<List<Object>>> sender) {
        this.sender = sender;
        this.maxBatch = cluster ? 1 : MAX_BATCH;
        this.maxInFlight = cluster ? MAX_IN_FLIGHT_ON_CLUSTER : 1;
    }

    /**
     * Queues steps together, so that they can go as one script.
     *
     * @param awake whether the caller will send them after the other threads have had a turn, in which they add theirs
     */
    void submit(List<Step> steps, boolean awake) {
        steps.get(0).attended = awake;
        List<Step> batch;
        lock.lock();
        try {
            if (queue.size() >= MAX_QUEUED) {
                steps.forEach(
                        step -> step.completeExceptionally(new RejectedExecutionException("Too many steps wait")));
                return;
            }
            queue.addAll(steps);
            batch = awake ? List.of() : nextBatch(); } finally {
            lock.unlock();
        }
        send(batch);
        for (int more = Math.min(steps.size(), maxInFlight) - 1; more > 0; more--) {
            send(takeBatch(0));
        }
    }

    boolean gathers() {
        return maxBatch > 1;
    }

    void sendIfFree(Step step) {
        if (step.attended && inFlight < maxInFlight) {
            send(takeBatch(0));
        }
    }

    /** Sees to a step whose caller is going to sleep. */
    void takeOver(Step step) {
        if (step.attended) {
            step.attended = false;
            send(takeBatch(0));
        }
    }

    private List<Step> nextBatch() {
        if (inFlight == maxInFlight) {
            return List.of();
        }
        List<Step> batch = new ArrayList<>(Math.min(queue.size(), maxBatch));
        int bytes = 0;
        while (!queue.isEmpty() && batch.size() < maxBatch && bytes < MAX_BATCH_BYTES) {
            Step next = queue.remove();
            next.attended = false;
if (!next.isDone()) {
                batch.add(next);
                bytes += next.record.length;
            }
        }
        inFlight = inFlight + (batch.isEmpty() ? 0 : 1);
        return batch;
    }

    private List<Step> takeBatch(int landed) {
        lock.lock();
        try {
            inFlight = inFlight - landed;
Step head = queue.peek();
return landed > 0 && head != null && head.attended ? List.of() : nextBatch();
        } finally {
            lock.unlock();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands every outcome to the steps' own futures.
    private void send(List<Step> first) {
        // A loop, because a sender that fails at once would otherwise recurse through the whole queue.
        for (List<Step> next = first; !next.isEmpty(); next = takeBatch(1)) {
            List<Step> batch = next;
            CompletableFuture<List<Object>> flight = start(Script.of(batch));
            if (!flight.isDone()) {
                flight.whenComplete((replies, failure) -> {
                    // The next script first, so that Redis works while these callers are woken.
                    send(takeBatch(1));
                    deliver(batch, replies, failure);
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

    private static void deliver(List<Step> batch, @Nullable List<Object> replies, @Nullable Throwable failure) {
        for (int i = 0; i < batch.size(); i++) {
            if (replies != null && replies.size() == batch.size()) {
                batch.get(i).complete(replies.get(i));
            } else {
                batch.get(i).completeExceptionally(failure != null ? failure : new IOException("A reply is missing"));
            }
        }
    }
}
