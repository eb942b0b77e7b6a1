package dev.idem.redis;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Group commit. The steps that arrive while a script is in flight go together as the next one. There is no timer, so
 * a lone step waits for nothing. On a Cluster each step is a script of its own, since a script's keys must share a slot,
 * and only the writes to the socket are shared.
 */
final class Lane {
    private static final int MAX_QUEUED = 10_000;
    private static final int MAX_BATCH = 1024;
    private static final int MAX_BATCH_BYTES = 1 << 20;
    private static final int MAX_IN_FLIGHT_ON_CLUSTER = 256;

    /** Gives a future for each script. It must neither block nor throw, and each future must complete. */
    interface Sender {
        List<CompletableFuture<List<Object>>> send(List<Script> scripts);
    }

    private final Sender sender;
    private final int maxBatch;
    private final int maxInFlight;
    private final ReentrantLock lock = new ReentrantLock();
    private final Queue<Step> queue = new ArrayDeque<>();
    private final AtomicInteger inFlight = new AtomicInteger();

    Lane(boolean cluster, Sender sender) {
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
        List<List<Step>> batches;
        lock.lock();
        try {
            if (queue.size() >= MAX_QUEUED) {
                steps.forEach(
                        step -> step.completeExceptionally(new RejectedExecutionException("Too many steps wait")));
                return;
            }
            steps.get(0).attended = awake;
            queue.addAll(steps);
            batches = awake ? List.of() : nextBatches();
        } finally {
            lock.unlock();
        }
        send(batches);
    }

    void sendIfFree(Step step) {
        if (step.attended && inFlight.get() < maxInFlight) {
            send(take(0));
        }
    }

    /** Sees to a step whose caller is going to sleep. */
    void takeOver(Step step) {
        if (step.attended) {
            step.attended = false;
            send(take(0));
        }
    }

    private List<List<Step>> take(int landed) {
        lock.lock();
        try {
            inFlight.addAndGet(-landed);
            Step head = queue.peek();
            return landed > 0 && head != null && head.attended ? List.of() : nextBatches();
        } finally {
            lock.unlock();
        }
    }

    private List<List<Step>> nextBatches() {
        List<List<Step>> batches = new ArrayList<>(0);
        while (inFlight.get() < maxInFlight && !queue.isEmpty()) {
            List<Step> batch = new ArrayList<>(Math.min(queue.size(), maxBatch));
            for (int bytes = 0; !queue.isEmpty() && batch.size() < maxBatch && bytes < MAX_BATCH_BYTES; ) {
                Step next = queue.remove();
                next.attended = false;
                if (!next.isDone()) {
                    batch.add(next);
                    bytes += next.record.length;
                }
            }
            if (!batch.isEmpty()) {
                batches.add(batch);
                inFlight.incrementAndGet();
            }
        }
        return batches;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands every outcome to the steps' own futures.
    private void send(List<List<Step>> first) {
        // A loop, because a sender that fails at once would otherwise recurse through the whole queue.
        for (List<List<Step>> batches = first; !batches.isEmpty(); ) {
            List<Script> scripts = new ArrayList<>(batches.size());
            batches.forEach(batch -> scripts.add(Script.of(batch)));
            List<CompletableFuture<List<Object>>> flights = sender.send(scripts);
            int landed = 0;
            for (int i = 0; i < batches.size(); i++) {
                List<Step> batch = batches.get(i);
                boolean atOnce = flights.get(i).isDone();
                landed += atOnce ? 1 : 0;
                flights.get(i).whenComplete((replies, failure) -> {
                    if (!atOnce) {
                        // The next script first, so that Redis works while these callers are woken.
                        send(take(1));
                    }
                    deliver(batch, replies, failure);
                });
            }
            batches = landed == 0 ? List.of() : take(landed);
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
