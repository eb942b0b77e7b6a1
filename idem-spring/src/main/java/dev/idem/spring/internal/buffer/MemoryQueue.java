package dev.idem.spring.internal.buffer;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The threads that wait for memory in which to read a request or to store a response. It is thread safe.
 *
 * <p>Design note. A digest holds its memory only while it computes, so that memory is sure to come back. Any other holder may
 * be waiting for a client, a handler or the store. A request therefore waits past its first short pause only if the running
 * digests will free enough for it. So a burst that is being worked off loses no request, and a refusal is quick.
 */
public final class MemoryQueue {
    private static final int MAX_WAITERS = 128;

    /** Waiting requests may ask for this many times the budget, which bounds the work that is ahead of each. */
    private static final int MAX_BACKLOG = 4;

    private static final Duration PAUSE = Duration.ofMillis(500);

    /** Ends the wait of a large request that smaller ones keep passing. */
    private static final int MAX_PAUSES = 60;

    /** A response that gets no memory is still sent, but it can never be replayed. So it waits whoever holds the memory. */
    private static final Duration RESPONSE_WAIT = Duration.ofSeconds(5);

    /** The bytes that running digests hold. */
    final AtomicLong inDigests = new AtomicLong();

    private final Budget memory;
    private final AtomicInteger waiters = new AtomicInteger();
    private final AtomicLong backlog = new AtomicLong();

    MemoryQueue(Budget memory) {
        this.memory = memory;
    }

    public int size() {
        return waiters.get();
    }

    /** Returns false if the queue is full, or if the memory is not about to come back. */
    boolean growForRequest(Budget.Share share, long bytes) {
        if (share.growTo(bytes)) {
            return true;
        }
        int place = waiters.incrementAndGet();
        long asked = backlog.addAndGet(bytes);
        try {
            if (place > MAX_WAITERS || asked > MAX_BACKLOG * memory.limit()) {
                return false;
            }
            for (int pauses = 1; !share.growTo(bytes, PAUSE); pauses++) {
                boolean comesBack = inDigests.get() + memory.limit() - memory.used() >= bytes;
                if (!comesBack
                        || pauses == MAX_PAUSES
                        || share.isClosed()
                        || Thread.currentThread().isInterrupted()) {
                    return false;
                }
            }
            return true;
        } finally {
            backlog.addAndGet(-bytes);
            waiters.decrementAndGet();
        }
    }

    /** A response is never turned away, since its work is done. It takes a place that a new request then cannot have. */
    boolean growForResponse(Budget.Share share, long bytes) {
        if (share.growTo(bytes)) {
            return true;
        }
        waiters.incrementAndGet();
        try {
            return share.growTo(bytes, RESPONSE_WAIT);
        } finally {
            waiters.decrementAndGet();
        }
    }
}
