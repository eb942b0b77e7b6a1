package dev.idem.redis;

import static dev.idem.SetupException.Kind.REDIS_EVICTION;
import static dev.idem.SetupException.Kind.REDIS_SETUP;

import dev.idem.SetupException;
import dev.idem.redis.internal.BlockingScriptRunner;
import dev.idem.redis.internal.CommandBatcher;
import dev.idem.redis.internal.IndexWriter;
import dev.idem.redis.internal.JedisPipelineRunner;
import dev.idem.redis.internal.LettuceScriptRunner;
import dev.idem.redis.internal.PipelineRunner;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.RedissonPipelineRunner;
import dev.idem.redis.internal.ScriptRunner;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Connects to Redis, finds its shards and replicas, and tries the store there before any call goes through it. */
record RedisTrial(
        RedisConnectionFactory factory, RedisStore.Options options, Executor threads, Executor renewalThreads) {
    private static final System.Logger LOG = System.getLogger(RedisTrial.class.getName());
    private static final String LETTUCE = "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory";
    private static final String POLICY = "maxmemory_policy";

    /** Where there is no replica, {@code WAIT} takes all of this time. */
    private static final long FIRST_WAIT_MILLIS = 200;

    /** An idle Redis ends a {@code WAIT} up to 100 ms late. Under a short timeout, that must not look like a broken one. */
    private static final long MIN_CALL_MILLIS = 500;

    /** Limits the memory that replies take, in Redis and here, before their callers have them. */
    private static final int LARGE_READS_AT_ONCE = 4;

    /** With shards each command is a call of its own, since the keys of a script must share a shard. */
    private static final int CALLS_IN_FLIGHT_WITH_SHARDS = 256;

    /**
     * A Redis deployment as the trial found it: the runner for its client library, and the batchers that feed it.
     *
     * @param pipelines carries the batchers' calls to a Cluster, for a client that would otherwise block a thread for each
     * @param shardKeys one key of each server behind the address; none for a Cluster, or a service that checks slots
     * @param replicatingBatcher for commands that wait for a replica, so that they do not hold up the others
     * @param largeReads for the records that are too large for a script
     * @param noteBatcher for the index. On one server it is {@code batcher}, so that a note goes with its claim.
     */
    record Session(
            DirectCalls calls,
            @Nullable PipelineRunner pipelines,
            Renewals renewals,
            List<byte[]> shardKeys,
            ReplicaProbe replicaProbe,
            CommandBatcher batcher,
            CommandBatcher replicatingBatcher,
            CommandBatcher largeReads,
            IndexWriter index,
            CommandBatcher noteBatcher) {

        static Session of(
                DirectCalls calls,
                @Nullable PipelineRunner pipelines,
                PipelineRunner renewing,
                boolean cluster,
                List<byte[]> shardKeys,
                ReplicaProbe replicaProbe,
                Duration timeout) {
            boolean sharded = shardKeys.size() != 1;
            ScriptRunner runner = calls.runner();
            CommandBatcher.Sender replicating = batch ->
                    ScriptRunner.startEach(batch, call -> runner.runAndWaitForReplica(call, waitMillis(timeout)));
            // With shards, the index has to give up on a silent one in good time, so it cannot let a call block its
            // thread.
            CommandBatcher.Sender anywhere = pipelines != null ? pipelines::run : runner::run;
            CommandBatcher.Sender here = pipelines != null ? pipelines::run : runner::runHere;
            IndexWriter index = new IndexWriter(sharded ? anywhere : here, sharded, cluster, timeout);
            CommandBatcher.SendingThread sending = pipelines != null ? Runnable::run : runner.sendingThread();
            CommandBatcher noteBatcher =
                    new CommandBatcher(CommandBatcher.MAX_BATCH, runner.maxCallsInFlight(), sending, index);
            return new Session(
                    calls,
                    pipelines,
                    new Renewals(renewing, sharded, cluster),
                    shardKeys,
                    replicaProbe,
                    sharded ? new CommandBatcher(1, CALLS_IN_FLIGHT_WITH_SHARDS, sending, here) : noteBatcher,
                    // Redis reads nothing more from a connection during a WAIT, so further calls would only queue
                    // there, each with a WAIT of its own.
                    sharded
                            ? new CommandBatcher(1, CALLS_IN_FLIGHT_WITH_SHARDS, Runnable::run, replicating)
                            : new CommandBatcher(CommandBatcher.MAX_BATCH, 1, Runnable::run, replicating),
                    new CommandBatcher(1, LARGE_READS_AT_ONCE, Runnable::run, runner::run),
                    index,
                    noteBatcher);
        }

        boolean isSharded() {
            return shardKeys.size() != 1;
        }

        int queuedCommands() {
            return Stream.of(batcher, replicatingBatcher, largeReads, noteBatcher)
                    .distinct()
                    .mapToInt(CommandBatcher::queued)
                    .sum();
        }

        void close() {
            calls.runner().close();
            renewals.close();
            if (pipelines != null) {
                pipelines.close();
            }
        }
    }

    /**
     * Returns a session that works. It blocks for as long as the client takes to connect.
     *
     * @param storeOn makes a store that uses the given session
     * @throws SetupException if the set-up must change. Any other exception means that Redis is down, or full.
     */
    Session open(Function<Session, Store> storeOn) {
        ScriptRunner runner = null;
        PipelineRunner renewing = null;
        PipelineRunner pipelines = null;
        try {
            boolean cluster;
            Object redisson;
            try (RedisConnection connection = factory.getConnection()) {
                cluster = connection instanceof RedisClusterConnection;
                redisson = !isLettuce(factory) && BlockingScriptRunner.isRedisson(connection)
                        ? connection.getNativeConnection()
                        : null;
            }
            Duration callTimeout = Duration.ofMillis(Math.max(options.timeout().toMillis(), MIN_CALL_MILLIS));
            if (isLettuce(factory)) {
                runner = new LettuceScriptRunner(factory, threads, callTimeout);
                renewing = new LettuceScriptRunner(factory, renewalThreads, callTimeout);
            } else {
                runner = new BlockingScriptRunner(factory, threads);
                renewing = pipelineRunner(redisson, renewalThreads, callTimeout);
                pipelines = cluster ? pipelineRunner(redisson, threads, callTimeout) : null;
            }
            Session session = inspect(new DirectCalls(runner, callTimeout), pipelines, renewing, cluster);
            Store store = storeOn.apply(session);
            StoreTrial.run(store);
            tryTokenAndItsRenewal(store, callTimeout);
            return session;
        } catch (RuntimeException e) {
            if (runner != null) {
                runner.close();
            }
            Stream.of(renewing, pipelines).filter(Objects::nonNull).forEach(PipelineRunner::close);
            throw RedisErrors.ofTrial(e);
        }
    }

    private PipelineRunner pipelineRunner(@Nullable Object redisson, Executor on, Duration timeout) {
        return redisson != null
                ? new RedissonPipelineRunner(redisson, timeout)
                : new JedisPipelineRunner(factory, on, timeout);
    }

    private Session inspect(
            DirectCalls calls, @Nullable PipelineRunner pipelines, PipelineRunner renewing, boolean cluster) {
        calls.requireServer();
        List<byte[]> shardKeys = cluster ? List.of() : ShardFinder.find(calls);
        // The shards of a service that checks slots cannot be told apart, so one of them answers for all.
        boolean anyShard = !cluster && shardKeys.isEmpty();
        ServerInfo info = new ServerInfo(factory, calls, anyShard ? List.of(RecordCodec.key(Digest.NONE)) : shardKeys);
        if (!options.allowEviction()) {
            requireNoEviction(info.read("memory"));
        }
        long waitMillis = waitMillis(options.timeout());
        ReplicaWatch watch = new ReplicaWatch(
                options.waitForReplica() ? findReplicas(info, calls, Math.min(waitMillis, FIRST_WAIT_MILLIS)) : null,
                () -> info.read("replication"),
                () -> calls.replicaAnswers(waitMillis),
                System::nanoTime,
                threads);
        ReplicaProbe probe = new ReplicaProbe(options.waitForReplica(), watch::replicas, System::nanoTime);
        return Session.of(calls, pipelines, renewing, cluster, shardKeys, probe, options.timeout());
    }

    private static long waitMillis(Duration timeout) {
        return Math.max(1, timeout.toMillis() / 2);
    }

    /** Returns what {@link ReplicaWatch#replicas} does. It tries {@code WAIT} unless {@code INFO} shows no need for it. */
    private static @Nullable String findReplicas(ServerInfo info, DirectCalls calls, long waitMillis) {
        Properties replication = info.read("replication");
        if (ReplicaWatch.tellsOfReplicas(replication)) {
            String replicas = ReplicaWatch.replicasIn(replication);
            if (replicas != null) {
                tryWait(calls, waitMillis, "Redis has a replica, but Idem cannot wait for it, since WAIT fails: ");
            }
            return replicas;
        }
        if (tryWait(
                calls,
                waitMillis,
                "Idem cannot tell whether Redis has a replica, since INFO does not say and WAIT fails: ")) {
            return "";
        }
        LOG.log(
                Level.WARNING,
                "No replica answered WAIT, and INFO does not say whether Redis has one. Claims wait for a replica once one has answered.");
        return null;
    }

    private static boolean tryWait(DirectCalls calls, long waitMillis, String problem) {
        return calls.unlessRefused(() -> calls.replicaAnswers(waitMillis), refusal -> {
            throw new SetupException(
                    REDIS_SETUP,
                    problem + RedisErrors.textOf(refusal) + ".",
                    "Allow WAIT (as an ACL: +wait), or set idem.redis.wait-for-replica=false and accept that a"
                            + " repeat may run again after a failover.",
                    refusal);
        });
    }

    /** The claim of a token reads the server's clock, as counters and the list of keys in doubt do. */
    private static void tryTokenAndItsRenewal(Store store, Duration timeout) {
        Claim key = StoreTrial.newClaim();
        Claim token = StoreTrial.asToken(key);
        Runnable delete = () -> {
            store.spend(token); // A token that is only issued has no owner who could delete it.
            store.release(key); // As a token, it would be valid again.
        };
        try {
            StoreTrial.step("A token", () -> {
                store.issue(token.id(), token.times().lease());
                return store.claim(token) == Found.Signal.ACQUIRED;
            });
            StoreTrial.step(
                    "A renewal on its own connection",
                    () -> store.renewEach(List.of(token), timeout).contains(Store.Renewal.RENEWED));
        } catch (StoreTrial.Failed e) {
            StoreTrial.cleanUpAfter(e, delete);
            throw e;
        }
        delete.run();
    }

    /** Refuses a server whose {@code INFO memory} says that it would drop keys when it is full. */
    static void requireNoEviction(Properties info) {
        for (String name : info.stringPropertyNames()) {
            if (name.endsWith(POLICY) && !info.getProperty(name).equals("noeviction")) {
                // With several shards, each name begins with a prefix for its shard.
                String shard = name.substring(0, name.length() - POLICY.length());
                if (!info.getProperty(shard + "maxmemory", "0").equals("0")) {
                    throw new SetupException(
                            REDIS_EVICTION,
                            "Redis has a memory limit and the policy " + info.getProperty(name)
                                    + ", so it would forget keys, and a repeat would run again.",
                            "Set maxmemory-policy to noeviction, use idem.store=jdbc, or accept the risk with"
                                    + " idem.redis.allow-eviction=true.");
                }
            }
        }
    }

    /** Compares class names, because Lettuce is optional and may be missing from the class path. */
    private static boolean isLettuce(RedisConnectionFactory factory) {
        return Stream.<Class<?>>iterate(factory.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getName().equals(LETTUCE));
    }
}
