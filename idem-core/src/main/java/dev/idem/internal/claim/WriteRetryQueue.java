package dev.idem.internal.claim;

import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.support.Backoff;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/** Writes that the store failed to take, which are tried again until it does. Any thread may add one or run a round. */
final class WriteRetryQueue {
    static final Duration PAUSE = Duration.ofMillis(200);

    private static final Logger LOG = System.getLogger(WriteRetryQueue.class.getName());

    /** In an outage every call adds a release, but only the claims of the first calls can have reached the store. */
    private static final int MAX_RELEASES = 10_000;

    // Each write returns true once it is finished. Outcomes need no bound, since a store that is down grants no claims.
    private final Queue<BooleanSupplier> outcomes = new ConcurrentLinkedQueue<>();
    private final Queue<BooleanSupplier> releases = new LinkedBlockingQueue<>(MAX_RELEASES);
    private final AtomicInteger unstoredOutcomes = new AtomicInteger();
    private final Duration lease;
    private final Scheduler clock;

    WriteRetryQueue(Duration lease, Scheduler clock) {
        this.lease = lease;
        this.clock = clock;
    }

    /** Queues a write until the store has answered it. An answer of false, for a claim that was lost, is final too. */
    void addOutcome(BooleanSupplier write) {
        unstoredOutcomes.incrementAndGet();
        outcomes.add(() -> {
            boolean unused = write.getAsBoolean();
            unstoredOutcomes.decrementAndGet();
            return true;
        });
    }

    /** Undoes a claim whose answer never came. The claim may still arrive after the release, so that is sent for a whole lease. */
    void addRelease(Store store, Claim claim) {
        releases.offer(new BooleanSupplier() {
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
        });
    }

    boolean hasOutcomes() {
        return unstoredOutcomes.get() > 0;
    }

    void retry() {
        retry(outcomes);
        retry(releases);
    }

    /** Ends the round at the first failure, and moves that write to the back, so that it cannot block the rest. */
    private static void retry(Queue<BooleanSupplier> writes) {
        for (int left = writes.size(); left > 0; left--) {
            BooleanSupplier write = writes.poll();
            try {
                if (write != null && !write.getAsBoolean()) {
                    writes.offer(write);
                }
            } catch (RuntimeException | Error e) {
                writes.offer(write);
                LOG.log(Level.DEBUG, "The store still fails", e);
                return;
            }
        }
    }

    void close() {
        retry();
        if (!outcomes.isEmpty()) {
            LOG.log(Level.ERROR, () -> outcomes.size() + " outcomes could not be stored. Their keys will be in doubt.");
        }
    }
}
