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
import java.util.concurrent.Executor;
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
 * Renews through pipelines of a blocking client, one for each node, each on a thread of its own. It copies Jedis's factory,
 * and so has a pool of its own. A subclass or an unknown factory cannot be copied, and is used as it is.
 */
public final class JedisRenewalRunner implements RenewalRunner {
    private static final String JEDIS = "org.springframework.data.redis.connection.jedis.JedisConnectionFactory";

    private record Pending(ScriptCall call, CompletableFuture<List<Object>> result) {}

    private final RedisConnectionFactory factory;
    private final boolean copied;
    private final Executor threads;

    /** The nodes of a Cluster, until one redirects a call. They only decide which calls are grouped together. */
    private volatile @Nullable List<RedisClusterNode> nodes;

    private volatile List<Pending> latest = List.of();

    public JedisRenewalRunner(RedisConnectionFactory factory, Executor threads, Duration timeout) {
        this.copied = factory.getClass().getName().equals(JEDIS);
        this.factory = copied ? FactoryCopy.of(factory, timeout) : factory;
        this.threads = threads;
    }

    @Override
    public List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls) {
        List<Pending> pending = calls.stream()
                .map(call -> new Pending(call, new CompletableFuture<>()))
                .toList();
        latest = pending;
        start(pending, connection -> {
            if (connection instanceof RedisClusterConnection cluster) {
                byNode(cluster, pending).values().forEach(group -> start(group, own -> runOnNode(own, group)));
            } else if (pending.size() == 1) {
                runAlone(connection, pending.get(0));
            } else {
                pipeline(connection, pipeline(connection, pending, false), true);
            }
        });
        return pending.stream().map(Pending::result).toList();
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

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands a failure to the calls' own futures.
    private void start(List<Pending> pending, Consumer<RedisConnection> work) {
        CompletableFuture.completedFuture(null)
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

    private Map<Optional<Object>, List<Pending>> byNode(RedisClusterConnection cluster, List<Pending> pending) {
        List<RedisClusterNode> known = nodes;
        if (known == null) {
            known = nodesOf(cluster);
            nodes = known.isEmpty() ? null : known;
        }
        Map<Optional<Object>, List<Pending>> groups = new HashMap<>();
        for (Pending each : pending) {
            groups.computeIfAbsent(nodeAmong(known, each.call.firstKey()), unused -> new ArrayList<>())
                    .add(each);
        }
        return groups;
    }

    private static Optional<Object> nodeAmong(List<RedisClusterNode> nodes, byte[] key) {
        int slot = ClusterSlotHashUtil.calculateSlot(key);
        return nodes.stream().filter(node -> node.servesSlot(slot)).findFirst().map(RedisClusterNode::asString);
    }

    /** Returns none if the user may not ask. The calls for all nodes but one are then redirected, which is slow but works. */
    private static List<RedisClusterNode> nodesOf(RedisClusterConnection cluster) {
        try {
            return StreamSupport.stream(cluster.clusterGetNodes().spliterator(), false)
                    .toList();
        } catch (DataAccessException e) {
            return List.of();
        }
    }

    /** The first call goes alone, which loads the script and tells Jedis of a failover. So does any that is redirected. */
    private void runOnNode(RedisConnection connection, List<Pending> group) {
        runAlone(connection, group.get(0));
        List<Pending> rest = group.subList(1, group.size());
        Object client = connection.getNativeConnection();
        if (!rest.isEmpty() && client.getClass().getName().startsWith("redis.clients.")) {
            List<Object> results = OnJedisCluster.pipeline(
                    client, rest.stream().map(Pending::call).toList());
            for (int i = 0; i < rest.size(); i++) {
                if (!(results.get(i) instanceof Throwable failure)) {
                    complete(rest.get(i), results.get(i));
                } else if (RedisErrors.textOf(failure).startsWith("MOVED")) {
                    nodes = null;
                }
            }
        }
        rest.forEach(each -> runAlone(connection, each));
    }

    private static void runAlone(RedisConnection connection, Pending pending) {
        if (!pending.result.isDone()) {
            pending.result.complete(BlockingScriptRunner.eval(connection, pending.call));
        }
    }

    @SuppressWarnings("unchecked") // The script always returns a list.
    private static void complete(Pending pending, Object replies) {
        pending.result.complete((List<Object>) replies);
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
