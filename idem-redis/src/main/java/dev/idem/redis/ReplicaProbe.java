package dev.idem.redis;

import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Decides which claims ask whether their server has a replica. Asking takes an {@code INFO}, which costs more than the
 * claim. So every claim asks only if a replica was seen lately, and otherwise they pause after each "no".
 */
final class ReplicaProbe {
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long REMEMBER_REPLICA_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final boolean enabled;
    private final LongSupplier nanoTime;
    private volatile long lastYes;
    private volatile long lastNo;

    ReplicaProbe(boolean enabled, LongSupplier nanoTime) {
        this.enabled = enabled;
        this.nanoTime = nanoTime;
        this.lastYes = nanoTime.getAsLong() - REMEMBER_REPLICA_NANOS;
        this.lastNo = nanoTime.getAsLong() - PAUSE_NANOS;
    }

    boolean isDue() {
        long now = nanoTime.getAsLong();
        return enabled && (now - lastNo >= PAUSE_NANOS || now - lastYes < REMEMBER_REPLICA_NANOS);
    }

    void record(boolean hasReplica) {
        if (hasReplica) {
            lastYes = nanoTime.getAsLong();
        } else {
            lastNo = nanoTime.getAsLong();
        }
    }
}
