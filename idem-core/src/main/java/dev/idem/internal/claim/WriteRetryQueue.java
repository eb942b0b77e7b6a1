package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.internal.runtime.Pool;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** Writes that the store failed to take, which are tried again until it does. Any thread may add one or run a round. */
public final class WriteRetryQueue {
    static final Duration PAUSE = Duration.ofMillis(200);

    private static final Logger LOG = System.getLogger(WriteRetryQueue.class.getName());

    /** In an outage every call adds a release, but only the claims of the first calls can have reached the store. */
    private static final int MAX_RELEASES = 10_000;

    /** A store that is down grants no claims, but one that fails only the last writes would fill the heap. */
    private static final int MAX_OUTCOMES = 100_000;

    private static final long MAX_RESULT_BYTES = 32 << 20;

    private static final int FAILURES_WHEN_DOWN = 10;
    private static final int MAX_THREADS = 32;
    private static final int OUTCOMES_FOR_A_THREAD = 100;

    /** Sending it returns true once it is finished. */
    private record Write(Store store, BooleanSupplier send) {}

    private final Queue<Write> outcomes = new ConcurrentLinkedQueue<>();
    private final Queue<Write> releases = new LinkedBlockingQueue<>(MAX_RELEASES);
    private final AtomicInteger unstoredOutcomes = new AtomicInteger();
    private final AtomicLong resultBytes = new AtomicLong();
    private final Map<Store, Integer> failuresInARow = new ConcurrentHashMap<>();
    private final LogRateLimiter overflowLog = new LogRateLimiter(Duration.ofMinutes(1));
    private final Duration lease;
    private final Scheduler clock;

    WriteRetryQueue(Duration lease, Scheduler clock) {
        this.lease = lease;
        this.clock = clock;
    }

    /**
     * Returns whether the last writes of several attempts in a row have failed. Further ones are then queued untried, so that
     * they do not each hold a thread for a timeout. Any claim or retry that gets through ends this.
     */
    boolean isDown(Store store) {
        return failuresInARow.getOrDefault(store, 0) >= FAILURES_WHEN_DOWN;
    }

    void noteFailure(Store store) {
        failuresInARow.merge(store, 1, Integer::sum);
    }

    void noteSuccess(Store store) {
        failuresInARow.remove(store);
    }

    /** Sends a write that only hastens an expiry, and so is dropped if the store is down. */
    void tryOnce(Store store, Runnable write) {
        try {
            if (!isDown(store)) {
                write.run();
            }
        } catch (IdemException.StoreUnavailable e) {
            noteFailure(store);
            LOG.log(Level.DEBUG, "The records keep the expiry that they had", e);
        }
    }

    /** Queues a write until the store has answered it. An answer of false, for a claim that was lost, is final too. */
    void addOutcome(Store store, byte[] result, Predicate<byte[]> write) {
        if (unstoredOutcomes.get() >= MAX_OUTCOMES) {
            logOverflow("Further keys will be in doubt.");
            return;
        }
        boolean fits = result.length == 0 || resultBytes.get() < MAX_RESULT_BYTES;
        if (!fits) {
            logOverflow("Further results are dropped, and their repeats will be refused as duplicates.");
        }
        byte[] kept = fits ? result : ClaimHandle.EMPTY_RESULT;
        resultBytes.addAndGet(kept.length);
        unstoredOutcomes.incrementAndGet();
        outcomes.add(new Write(store, () -> {
            boolean unused = write.test(kept);
            noteSuccess(store);
            resultBytes.addAndGet(-kept.length);
            unstoredOutcomes.decrementAndGet();
            return true;
        }));
    }

    private void logOverflow(String consequence) {
        if (overflowLog.tryAcquire()) {
            LOG.log(Level.ERROR, "Too many outcomes are waiting for the store. " + consequence);
        }
    }

    /** Undoes a claim whose answer never came. The claim may still arrive after the release, so that is sent for a whole lease. */
    void addRelease(Store store, Claim claim) {
        releases.offer(new Write(store, new BooleanSupplier() {
            private int misses;
            private long firstMiss;
            private long nextTry = clock.nanoTime();

            @Override
            public boolean getAsBoolean() {
                long now = clock.nanoTime();
                if (now - nextTry < 0) {
                    return false;
                }
                if (store.release(claim)) {
                    return true;
                }
                firstMiss = misses == 0 ? now : firstMiss;
                nextTry = now + new Backoff(PAUSE, lease).pause(misses++).toNanos();
                return now - firstMiss > TimeUnit.NANOSECONDS.convert(lease);
            }
        }));
    }

    public int size() {
        return unstoredOutcomes.get() + releases.size();
    }

    boolean hasOutcomes() {
        return unstoredOutcomes.get() > 0;
    }

    /** Queued outcomes have no lease, so a long queue is sent on several threads, before their keys fall into doubt. */
    void retry() {
        int queued = unstoredOutcomes.get();
        int threads = Math.min(MAX_THREADS, 1 + queued / OUTCOMES_FOR_A_THREAD);
        Runnable share = () -> retry(outcomes, (queued + threads - 1) / threads);
        List<CompletableFuture<Void>> others = new ArrayList<>();
        try {
            while (others.size() < threads - 1) {
                others.add(CompletableFuture.runAsync(share, clock.threads(Pool.CALL)));
            }
        } catch (RejectedExecutionException allBusy) {
            LOG.log(Level.DEBUG, "The rest of the queue is left to the next round", allBusy);
        }
        share.run();
        others.forEach(CompletableFuture::join);
        retry(releases, releases.size());
    }

    /**
     * Leaves a store alone for the rest of the round once it has failed, so that one that is down costs the others one
     * timeout. The write that failed goes to the back, so that it cannot block the rest in its own store.
     */
    private static void retry(Queue<Write> writes, int count) {
        Map<Store, Write> failed = new HashMap<>();
        for (int left = count; left > 0; left--) {
            Write write = writes.poll();
            if (write == null) {
                break;
            }
            try {
                if (failed.containsKey(write.store) || !write.send.getAsBoolean()) {
                    writes.offer(write);
                }
            } catch (RuntimeException | Error e) {
                failed.put(write.store, write);
                LOG.log(Level.DEBUG, "The store still fails", e);
            }
        }
        failed.values().forEach(writes::offer);
    }

    void close() {
        retry();
        if (!outcomes.isEmpty()) {
            LOG.log(Level.ERROR, () -> outcomes.size() + " outcomes could not be stored. Their keys will be in doubt.");
        }
    }
}
