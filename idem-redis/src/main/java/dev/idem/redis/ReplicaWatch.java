package dev.idem.redis;

import java.lang.System.Logger.Level;
import java.util.Properties;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Knows whether there is a replica, for a server whose scripts may not ask {@code INFO}. It asks outside a script, and if
 * that is refused too, it sees whether a replica answers {@code WAIT}.
 *
 * <p>Design: any thread may call {@link #replicas}, which never blocks. At most once a second it starts a check on another
 * thread. Only the thread that has set {@code checking} changes the other fields.
 */
final class ReplicaWatch {
    private static final System.Logger LOG = System.getLogger(ReplicaWatch.class.getName());
    private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** {@code WAIT} cannot tell a frozen replica from none. Redis, by default, drops a silent replica after this long. */
    private static final long SILENCE_NANOS = TimeUnit.SECONDS.toNanos(60);

    private final Supplier<Properties> replicationInfo;
    private final BooleanSupplier replicaAnswers;
    private final LongSupplier nanoTime;
    private final Executor threads;
    private final AtomicBoolean checking = new AtomicBoolean();
    private volatile @Nullable String replicas;
    private volatile long lastCheck;
    private @Nullable Long silentSince;

    /** @param replicas what the start-up trial found, in the form that {@link #replicas} returns */
    ReplicaWatch(
            @Nullable String replicas,
            Supplier<Properties> replicationInfo,
            BooleanSupplier replicaAnswers,
            LongSupplier nanoTime,
            Executor threads) {
        this.replicas = replicas;
        this.replicationInfo = replicationInfo;
        this.replicaAnswers = replicaAnswers;
        this.nanoTime = nanoTime;
        this.threads = threads;
        this.lastCheck = nanoTime.getAsLong();
    }

    /** Returns null if there is no replica. Otherwise returns the lines of {@code INFO} that name them, if any. */
    @Nullable
    String replicas() {
        if (nanoTime.getAsLong() - lastCheck >= PAUSE_NANOS && checking.compareAndSet(false, true)) {
            try {
                threads.execute(this::check);
            } catch (RejectedExecutionException storeClosed) {
                // No further claim will be made.
            }
        }
        return replicas;
    }

    /** True if the fields of {@code INFO replication} say whether there is a replica. A proxy may leave that out. */
    static boolean tellsOfReplicas(Properties info) {
        return info.stringPropertyNames().stream().anyMatch(name -> name.endsWith("connected_slaves"));
    }

    /** Returns null if the fields show no replica that is online. A client may have sent {@code INFO} to the replica. */
    static @Nullable String replicasIn(Properties info) {
        String lines = info.stringPropertyNames().stream()
                .map(name -> name + ":" + info.getProperty(name))
                .filter(line -> line.contains("state=online") || line.endsWith("master_link_status:up"))
                .collect(Collectors.joining("\n"));
        return lines.isEmpty() ? null : lines;
    }

    private void check() {
        try {
            Properties info = replicationInfo.get();
            if (tellsOfReplicas(info)) {
                replicas = replicasIn(info);
            } else if (replicaAnswers.getAsBoolean()) {
                replicas = "";
                silentSince = null;
            } else if (silentSince == null) {
                silentSince = nanoTime.getAsLong();
            } else if (nanoTime.getAsLong() - silentSince >= SILENCE_NANOS) {
                replicas = null;
            }
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "Redis could not be asked for its replicas, so the last answer stands", e);
        } finally {
            lastCheck = nanoTime.getAsLong();
            checking.set(false);
        }
    }
}
