package dev.idem.internal.claim;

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

/** Writes that the store failed to take, tried again until it does. */
public final class WriteRetryQueue {

    public static final Duration PAUSE = Duration.ofMillis(200);

    private static final Logger LOG = System.getLogger(WriteRetryQueue.class.getName());

    // In an outage every call adds a release, but only the first ones can have reached the store.
    private static final int MAX_RELEASES = 10_000;

    // Results need no bound: each is from a claim that the store granted, and a store that is down grants none.
    private final Queue<BooleanSupplier> results = new ConcurrentLinkedQueue<>();
    private final Queue<BooleanSupplier> releases = new LinkedBlockingQueue<>(MAX_RELEASES);
    private final AtomicInteger unstored = new AtomicInteger();
    private final long leaseNanos;

    WriteRetryQueue(Duration lease) {
        this.leaseNanos = TimeUnit.NANOSECONDS.convert(lease);
    }

    /** Queues a write until the store has answered it. An answer of false, for a claim that was lost, is final too. */
    void add(BooleanSupplier write) {
        unstored.incrementAndGet();
        results.add(() -> {
            boolean unused = write.getAsBoolean();
            unstored.decrementAndGet();
            return true;
        });
    }

    /** Undoes a claim whose answer never came. It may yet overtake the release, so that is repeated for a lease. */
    void releaseWhenItLands(Store store, Claim claim) {
        releases.offer(new BooleanSupplier() {
            private boolean answered;
            private long firstAnswer;
            private long nextTry = System.nanoTime();

            @Override
            public boolean getAsBoolean() {
                long now = System.nanoTime();
                if (now - nextTry < 0) {
                    return false;
                }
                if (store.release(claim)) {
                    return true;
                }
                if (!answered) {
                    answered = true;
                    firstAnswer = now;
                }
                nextTry = now + (now - firstAnswer);
                return now - firstAnswer > leaseNanos;
            }
        });
    }

    public boolean hasResults() {
        return unstored.get() > 0;
    }

    public void retry() {
        retry(results);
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

    public void close() {
        retry();
        if (!results.isEmpty()) {
            LOG.log(Level.ERROR, () -> results.size() + " outcomes could not be stored. Their keys will be in doubt.");
        }
    }
}
