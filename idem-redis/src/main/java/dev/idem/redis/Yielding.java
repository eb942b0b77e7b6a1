package dev.idem.redis;

import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
/**
 * Lets a waiter give its core away a few times before it sleeps. On a busy machine the reply is mostly there by then, and
 * a sleep with its waking costs more than the rest of a step. Where replies take longer, it soon stops trying.
 */
final class Yielding {
    private static final int MAX_YIELDS = Integer.getInteger("yields", 16);
    private static final int MAX_CREDIT = 256;
    private static final int PROBE_ONE_IN = 16;

    /** Grows with each wait that yielding ended, and shrinks with each other. A lost update does no harm. */
    private int credit;

    void briefly(Future<?> reply) {
        int before = credit;
        if (before == 0 && ThreadLocalRandom.current().nextInt(PROBE_ONE_IN) != 0) {
            return;
        }
        for (int i = 0; i < MAX_YIELDS && !reply.isDone(); i++) {
            Thread.yield();
        }
        int now = credit;
        int after = reply.isDone() ? Math.min(now + 1, MAX_CREDIT) : Math.max(now - 1, 0);
        if (after != now) {
            credit = after;
        }
    }
}
