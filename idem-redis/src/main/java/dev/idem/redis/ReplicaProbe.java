package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Decides which claims ask whether their server has a replica, and reads the answers. Asking takes an {@code INFO}, which
 * costs more than the claim. So every claim asks only if a replica was seen lately, and otherwise they pause after each
 * "no". The fields have no lock: a race costs one more question or one more warning.
 */
final class ReplicaProbe {
    private static final System.Logger LOG = System.getLogger(ReplicaProbe.class.getName());
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long REMEMBER_REPLICA_NANOS = TimeUnit.MINUTES.toNanos(10);
    private static final long WARNING_PAUSE_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final Pattern ONLINE = Pattern.compile("ip=([^,]*),port=(\\d+),state=online");

    private final boolean enabled;
    private final Supplier<@Nullable String> replicasWithoutInfo;
    private final LongSupplier nanoTime;
    private volatile long lastYes;
    private volatile long lastNo;
    private volatile long lastWarning;

    /** The replicas that claims last waited for, until a warning has said that a claim found none. */
    private volatile @Nullable String lastReplicas;

    /** @param replicasWithoutInfo answers for a script that may not ask {@code INFO}, as {@link ReplicaWatch} does */
    ReplicaProbe(boolean enabled, Supplier<@Nullable String> replicasWithoutInfo, LongSupplier nanoTime) {
        this.enabled = enabled;
        this.replicasWithoutInfo = replicasWithoutInfo;
        this.nanoTime = nanoTime;
        this.lastYes = nanoTime.getAsLong() - REMEMBER_REPLICA_NANOS;
        this.lastNo = nanoTime.getAsLong() - PAUSE_NANOS;
        this.lastWarning = nanoTime.getAsLong() - WARNING_PAUSE_NANOS;
    }

    boolean isDue() {
        long now = nanoTime.getAsLong();
        return enabled && (now - lastNo >= PAUSE_NANOS || now - lastYes < REMEMBER_REPLICA_NANOS);
    }

    /** Reads the reply to a claim that asked and succeeded. Returns what it says of the replicas, or null if there is none. */
    @Nullable
    String replicasFor(Object reply) {
        String replicas =
                reply.equals(ScriptCall.YES_BUT_NO_INFO) ? replicasWithoutInfo.get() : ScriptCall.replicasIn(reply);
        long now = nanoTime.getAsLong();
        if (replicas != null) {
            lastYes = now;
            lastReplicas = replicas;
        } else {
            lastNo = now;
            warnOfLostReplica(now);
        }
        return replicas;
    }

    /** Returns the error for a claim that the replicas, as {@link #replicasFor} gave them, did not confirm. */
    static IdemException unconfirmed(String replicas, Throwable cause) {
        return new IdemException.StoreUnavailable(
                "A claim was not confirmed by " + name(replicas) + ": " + RedisErrors.textOf(cause)
                        + ". Calls are refused until a replica answers, or Redis drops it after its repl-timeout."
                        + " To run without waiting, and risk a second run after a failover, set"
                        + " idem.redis.wait-for-replica=false.",
                cause);
    }

    private void warnOfLostReplica(long now) {
        String lost = lastReplicas;
        if (lost != null && now - lastWarning >= WARNING_PAUSE_NANOS) {
            lastWarning = now;
            lastReplicas = null;
            LOG.log(
                    Level.WARNING,
                    "A Redis primary has no replica online, so its claims no longer wait for one, and a failover could"
                            + " lose them. Earlier claims waited for " + name(lost)
                            + ". To refuse such claims, set min-replicas-to-write to 1 in Redis.");
        }
    }

    private static String name(String replicas) {
        String addresses = ONLINE.matcher(replicas)
                .results()
                .map(replica -> replica.group(1) + ":" + replica.group(2))
                .distinct()
                .collect(Collectors.joining(" or "));
        return addresses.isEmpty() ? "a Redis replica" : "the Redis replica " + addresses;
    }
}
