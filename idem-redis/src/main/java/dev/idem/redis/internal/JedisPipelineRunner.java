package dev.idem.redis.internal;

import static java.util.Objects.requireNonNull;

import dev.idem.redis.internal.BlockingScriptRunner.OnJedisCluster;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisClusterNode;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisPipelineException;
import org.springframework.data.redis.connection.RedisScriptingCommands;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import redis.clients.jedis.JedisPoolConfig;

/**
 * Runs the script through pipelines of a blocking client, each for one node and on a thread of its own. It copies Jedis's factory,
 * and so has a pool of its own. A subclass or an unknown factory cannot be copied, and is used as it is.
 */
public final class JedisPipelineRunner implements PipelineRunner {
    private static final String JEDIS = "org.springframework.data.redis.connection.jedis.JedisConnectionFactory";

    /** A user who may not ask for the nodes is redirected all the time. */
    private static final long ASK_FOR_NODES_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private record Pending(ScriptCall call, CompletableFuture<List<Object>> result) {
        /** A caller that times out cancels its command. The call then ends, so that it is not sent late and leaves room for others. */
        static Pending of(ScriptCall call) {
            Pending pending = new Pending(call, new CompletableFuture<>());
            CompletableFuture<?> unused = call.commands().get(0).exceptionally(failure -> pending.result.cancel(false));
            return pending;
        }

        boolean hasEnded() {
            return result.isDone();
        }
    }

    private final RedisConnectionFactory factory;
    private final boolean copied;
    private final Executor threads;
    private final Map<Optional<Object>, NodeQueue> queues = new ConcurrentHashMap<>();

    /** The nodes of a Cluster, once they have been asked for. They only decide which calls are grouped together. */
    private volatile @Nullable List<RedisClusterNode> nodes;

    private volatile long askedForNodesAt;

    private volatile List<Pending> latest = List.of();

    public JedisPipelineRunner(RedisConnectionFactory factory, Executor threads, Duration timeout) {
        this.copied = factory.getClass().getName().equals(JEDIS);
        this.factory = copied ? FactoryCopy.of(factory, timeout) : factory;
        this.threads = threads;
    }

    @Override
    public List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls) {
        List<Pending> pending = calls.stream().map(Pending::of).toList();
        List<CompletableFuture<List<Object>>> results =
                pending.stream().map(Pending::result).toList();
        latest = pending;
        List<RedisClusterNode> known = nodes;
        if (known != null) {
            queueByNode(known, pending);
            return results;
        }
        CompletableFuture<?> unused = start(pending, connection -> {
            if (connection instanceof RedisClusterConnection cluster) {
                queueByNode(learnNodes(cluster), pending);
            } else if (pending.size() == 1) {
                runAlone(connection, pending.get(0));
            } else {
                pipeline(connection, pipeline(connection, pending, false), true);
            }
        });
        return results;
    }

    /** A connection that hangs stays with its thread until Jedis's timeout destroys it, so the next call gets another. */
    @Override
    public void giveUp() {
        latest.forEach(each -> each.result.cancel(false));
    }

    @Override
    public Optional<Object> nodeOf(byte[] key) {
        List<RedisClusterNode> known = nodes;
        return known == null ? Optional.empty() : nodeAmong(known, key);
    }

    @Override
    public void close() {
        if (copied) {
            FactoryCopy.destroy(factory);
        }
    }

    /** Does the work on another thread. If it fails, so do the calls. */
    private CompletableFuture<?> start(List<Pending> pending, Consumer<RedisConnection> work) {
        return CompletableFuture.completedFuture(null)
                .thenRunAsync(
                        () -> {
                            try (RedisConnection connection = factory.getConnection()) {
                                work.accept(connection);
                            }
                        },
                        threads)
                .whenComplete((done, failure) -> {
                    if (failure != null) {
                        pending.forEach(each -> each.result.completeExceptionally(failure));
                    }
                });
    }

    /** Returns the calls that need the script's source, if that was not sent. */
    private static List<Pending> pipeline(RedisConnection connection, List<Pending> pending, boolean withSource) {
        if (pending.isEmpty()) {
            return pending;
        }
        connection.openPipeline();
        RedisScriptingCommands commands = connection.scriptingCommands();
        for (Pending each : pending) {
            int keys = each.call.commands().size();
            if (withSource) {
                commands.eval(each.call.script().sourceBytes, ReturnType.MULTI, keys, each.call.keysAndArguments());
            } else {
                commands.evalSha(each.call.script().sha, ReturnType.MULTI, keys, each.call.keysAndArguments());
            }
        }
        List<Object> results;
        try {
            results = connection.closePipeline();
        } catch (RedisPipelineException e) {
            results = e.getPipelineResult();
            if (results.size() != pending.size()) {
                throw e;
            }
        }
        List<Pending> needSource = new ArrayList<>();
        for (int i = 0; i < pending.size(); i++) {
            if (!(results.get(i) instanceof Throwable failure)) {
                complete(pending.get(i), results.get(i));
            } else if (!withSource && ScriptCall.isNoScript(failure)) {
                needSource.add(pending.get(i));
            } else {
                pending.get(i).result.completeExceptionally(failure);
            }
        }
        return needSource;
    }

    private void queueByNode(List<RedisClusterNode> known, List<Pending> pending) {
        Map<Optional<Object>, List<Pending>> groups = new HashMap<>();
        for (Pending each : pending) {
            groups.computeIfAbsent(nodeAmong(known, each.call.firstKey()), unused -> new ArrayList<>())
                    .add(each);
        }
        groups.forEach((node, group) ->
                queues.computeIfAbsent(node, unused -> new NodeQueue()).add(group));
    }

    private static Optional<Object> nodeAmong(List<RedisClusterNode> nodes, byte[] key) {
        int slot = ClusterSlotHashUtil.calculateSlot(key);
        for (RedisClusterNode node : nodes) {
            if (node.servesSlot(slot)) {
                return Optional.of(node.asString());
            }
        }
        return Optional.empty();
    }

    /** Returns none if the user may not ask. The calls for all nodes but one are then redirected, which is slow but works. */
    private List<RedisClusterNode> learnNodes(RedisClusterConnection cluster) {
        askedForNodesAt = System.nanoTime();
        List<RedisClusterNode> known;
        try {
            known = StreamSupport.stream(cluster.clusterGetNodes().spliterator(), false)
                    .toList();
        } catch (DataAccessException e) {
            known = List.of();
        }
        nodes = known;
        return known;
    }

    /** A call that the pipeline does not settle goes alone, which loads the script, follows a redirect, or tells Jedis of a failover. */
    private void runOnNode(RedisConnection connection, List<Pending> queued) {
        List<Pending> group = queued.stream().filter(each -> !each.hasEnded()).toList();
        Object client = connection.getNativeConnection();
        boolean moved = false;
        if (group.size() > 1 && client.getClass().getName().startsWith("redis.clients.")) {
            List<Object> results = OnJedisCluster.pipeline(
                    client, group.stream().map(Pending::call).toList());
            for (int i = 0; i < group.size(); i++) {
                if (results.get(i) instanceof Throwable failure) {
                    moved |= RedisErrors.textOf(failure).startsWith("MOVED");
                } else {
                    complete(group.get(i), results.get(i));
                }
            }
        }
        group.forEach(each -> runAlone(connection, each));
        if (moved && System.nanoTime() - askedForNodesAt > ASK_FOR_NODES_PAUSE_NANOS) {
            learnNodes((RedisClusterConnection) connection);
        }
    }

    private static void runAlone(RedisConnection connection, Pending pending) {
        if (!pending.hasEnded()) {
            pending.result.complete(BlockingScriptRunner.eval(connection, pending.call));
        }
    }

    @SuppressWarnings("unchecked") // The script always returns a list.
    private static void complete(Pending pending, Object replies) {
        pending.result.complete((List<Object>) replies);
    }

    /** The calls for one node. While it has its share of pipelines in flight, they gather for the next. */
    private final class NodeQueue {
        private List<Pending> waiting = new ArrayList<>();
        private int inFlight;

        void add(List<Pending> calls) {
            List<Pending> group;
            synchronized (this) {
                waiting.addAll(calls);
                if (inFlight == BlockingScriptRunner.MAX_CALLS_IN_FLIGHT) {
                    waiting.removeIf(Pending::hasEnded);
                    return;
                }
                inFlight++;
                group = takeWaiting();
            }
            send(group);
        }

        private void send(List<Pending> group) {
            CompletableFuture<?> unused = start(group, connection -> runOnNode(connection, group))
                    .whenComplete((done, failure) -> sendNext());
        }

        private void sendNext() {
            List<Pending> group;
            synchronized (this) {
                if (waiting.isEmpty()) {
                    inFlight--;
                    return;
                }
                group = takeWaiting();
            }
            send(group);
        }

        private List<Pending> takeWaiting() {
            List<Pending> taken = waiting;
            waiting = new ArrayList<>();
            return taken;
        }
    }

    /** Is loaded only if Jedis is in use. */
    private static final class FactoryCopy {
        static RedisConnectionFactory of(RedisConnectionFactory factory, Duration timeout) {
            JedisConnectionFactory original = (JedisConnectionFactory) factory;
            JedisClientConfiguration settings = withOwnPool(original.getClientConfiguration(), timeout);
            JedisConnectionFactory copy;
            if (original.isRedisClusterAware()) {
                copy = new JedisConnectionFactory(requireNonNull(original.getClusterConfiguration()), settings);
            } else if (original.isRedisSentinelAware()) {
                copy = new JedisConnectionFactory(requireNonNull(original.getSentinelConfiguration()), settings);
            } else {
                copy = new JedisConnectionFactory(requireNonNull(original.getStandaloneConfiguration()), settings);
            }
            copy.afterPropertiesSet();
            return copy;
        }

        static void destroy(RedisConnectionFactory copy) {
            ((JedisConnectionFactory) copy).destroy();
        }

        /** A proxy and not a builder, so that the settings that Boot 4 adds to this interface are kept too. */
        private static JedisClientConfiguration withOwnPool(JedisClientConfiguration settings, Duration timeout) {
            JedisPoolConfig pool = new JedisPoolConfig();
            pool.setMaxWait(timeout);
            pool.setJmxEnabled(false);
            InvocationHandler handler = (proxy, method, arguments) -> switch (method.getName()) {
                case "isUsePooling" -> true;
                case "getPoolConfig" -> Optional.of(pool);
                case "getConnectTimeout", "getReadTimeout" -> timeout;
                default -> method.invoke(settings, arguments);
            };
            Class<JedisClientConfiguration> type = JedisClientConfiguration.class;
            return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
        }
    }
}
