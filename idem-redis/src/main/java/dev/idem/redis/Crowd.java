package dev.idem.redis;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The callers that wait for Redis. When they are many and the cores are busy, one that gives its core away a few times
 * mostly finds its reply there, and is spared a sleep and a waking, which cost more than the rest of a step. A caller
 * that is nearly alone never does so, and where replies take longer, all soon stop trying.
 */
final class Crowd {
    private static final int LEAST_SIZE = 8;
    private static final int MAX_YIELDS = 32;
    private static final int MAX_CREDIT = 256;
    private static final int PROBE_ONE_IN = 16;

    private final AtomicInteger size = new AtomicInteger();

    /** Grows with each wait that yielding ended, and shrinks with each other. A lost update does no harm. */
    private int credit;

    /** Returns whether this caller should stay awake for a while. */
    boolean join() {
        return size.incrementAndGet() >= LEAST_SIZE
                && (credit > 0 || ThreadLocalRandom.current().nextInt(PROBE_ONE_IN) == 0);
    }

    void leave() {
        size.decrementAndGet();
    }

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on what the scheduler does with a yield.
    void yieldFor(Step step, Lane lane) {
        for (int i = 0; i < MAX_YIELDS && !step.isDone(); i++) {
            Thread.yield();
            lane.sendIfFree(step);
        }
        lane.takeOver(step);
        int before = credit;
        int after = step.isDone() ? Math.min(before + 1, MAX_CREDIT) : Math.max(before - 1, 0);
        if (after != before) {
            credit = after;
        }
    }
}
