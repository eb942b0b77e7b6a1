package dev.idem.redis;

import java.util.concurrent.TimeUnit;

/**
 * Decides which claims ask whether their server has a replica. Asking costs the server more than a claim does, so a
 * busy store that has not seen one lately only samples.
 */
final class ReplicaWatch {

    private static final long SAMPLE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long REMEMBER_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final boolean enabled;
    private volatile long seenAt = System.nanoTime() - REMEMBER_NANOS;
    private volatile long notSeenAt = System.nanoTime() - SAMPLE_NANOS;

    ReplicaWatch(boolean enabled) {
        this.enabled = enabled;
    }

    boolean shouldAsk() {
        long now = System.nanoTime();
        return enabled && (now - notSeenAt >= SAMPLE_NANOS || now - seenAt < REMEMBER_NANOS);
    }

    void heard(boolean replica) {
        if (replica) {
            seenAt = System.nanoTime();
        } else {
            notSeenAt = System.nanoTime();
        }
    }
}
