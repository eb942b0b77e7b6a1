package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.redisson.Redisson;
import org.redisson.api.BatchOptions;
import org.redisson.api.BatchResult;
import org.redisson.api.RFuture;
import org.redisson.client.codec.ByteArrayCodec;
import org.redisson.client.protocol.RedisCommands;
import org.redisson.command.CommandAsyncExecutor;
import org.redisson.command.CommandBatchService;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisScriptingCommands;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.util.ReflectionUtils;
import redis.clients.jedis.Connection;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisException;

/**
 * Runs the script through Spring Data's blocking API, for Jedis, Redisson and any other client but Lettuce. It does so on
 * Idem's own threads, so that a caller can stop waiting whatever the client's timeouts are. Code that names one client is
 * in a nested class, which is loaded only if that client is in use.
 */
public record BlockingScriptRunner(RedisConnectionFactory factory, Executor threads) implements ScriptRunner {

    /** Each call holds a connection of the application's pool. This leaves it two of the eight that Jedis has by default. */
    static final int MAX_CALLS_IN_FLIGHT = 6;

    @Override
    public List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls) {
        return runOn(threads, calls);
    }

    @Override
    public List<CompletableFuture<List<Object>>> runHere(List<ScriptCall> calls) {
        return runOn(calls.size() == 1 ? Runnable::run : threads, calls);
    }

    @Override
    public CommandBatcher.SendingThread sendingThread() {
        return threads::execute;
    }

    @Override
    public int maxCallsInFlight() {
        return MAX_CALLS_IN_FLIGHT;
    }

    private List<CompletableFuture<List<Object>>> runOn(Executor thread, List<ScriptCall> calls) {
        return ScriptRunner.startEach(
                calls,
                call -> withConnection(
                        thread,
                        connection -> call.isPlainRead()
                                ? ScriptCall.repliesOfRead(read(connection, call.firstKey()))
                                : eval(connection, call)));
    }

    @Override
    public CompletableFuture<List<Object>> runAndWaitForReplica(ScriptCall call, long waitMillis) {
        return withConnection(threads, connection -> {
            Object client = connection.getNativeConnection();
            if (isRedisson(connection)) {
                return OnRedisson.evalAndWait(client, call, waitMillis);
            }
            if (connection instanceof RedisClusterConnection) {
                // The first run follows any redirect, from which Jedis learns which node has the slot now.
                eval(connection, call);
                return OnJedisCluster.evalAndWait(client, call, waitMillis);
            }
            // A pipeline keeps both commands on one connection. It cannot retry after NOSCRIPT, so it sends the source.
            connection.openPipeline();
            RedisScriptingCommands commands = connection.scriptingCommands();
            commands.eval(
                    call.script().sourceBytes, ReturnType.MULTI, call.commands().size(), call.keysAndArguments());
            connection.execute(
                    "WAIT", new byte[] {'1'}, Long.toString(waitMillis).getBytes(US_ASCII));
            List<Object> results = connection.closePipeline();
            return ScriptRunner.requireReplica(results.get(0), (Long) results.get(1));
        });
    }

    private CompletableFuture<List<Object>> withConnection(
            Executor thread, Function<RedisConnection, List<Object>> work) {
        return CompletableFuture.supplyAsync(
                () -> {
                    try (RedisConnection connection = factory.getConnection()) {
                        return work.apply(connection);
                    }
                },
                thread);
    }

    public static boolean isRedisson(RedisConnection connection) {
        return connection.getNativeConnection().getClass().getName().startsWith("org.redisson.");
    }

    private static byte @Nullable [] read(RedisConnection connection, byte[] key) {
        return isRedisson(connection)
                ? OnRedisson.readFromPrimary(connection.getNativeConnection(), key)
                : connection.stringCommands().get(key);
    }

    static List<Object> eval(RedisConnection connection, ScriptCall call) {
        RedisScriptingCommands commands = connection.scriptingCommands();
        byte[][] arguments = call.keysAndArguments();
        int keys = call.commands().size();
        try {
            return requireNonNull(commands.evalSha(call.script().sha, ReturnType.MULTI, keys, arguments));
        } catch (RuntimeException e) {
            if (!ScriptCall.isNoScript(e)) {
                throw e;
            }
            return requireNonNull(commands.eval(call.script().sourceBytes, ReturnType.MULTI, keys, arguments));
        }
    }

    /** Uses Jedis itself, since Spring Data cannot keep two commands on the connection to one node of a Cluster. */
    static final class OnJedisCluster {
        static Connection connectionFor(Object cluster, ScriptCall call) {
            // The method is public, but Boot 3's JedisCluster and Boot 4's RedisClusterClient each declare their own.
            Method fromSlot =
                    requireNonNull(ReflectionUtils.findMethod(cluster.getClass(), "getConnectionFromSlot", int.class));
            int slot = ClusterSlotHashUtil.calculateSlot(call.firstKey());
            return (Connection) requireNonNull(ReflectionUtils.invokeMethod(fromSlot, cluster, slot));
        }

        /** Sends calls to the node of the first in one pipeline. Returns the replies of each, or the error that it got. */
        static List<Object> pipeline(Object cluster, List<ScriptCall> calls) {
            try (Connection connection = connectionFor(cluster, calls.get(0))) {
                calls.forEach(call ->
                        connection.sendCommand(Protocol.Command.EVALSHA, call.withScript(call.script().shaBytes)));
                return connection.getMany(calls.size());
            } catch (JedisException e) {
                return Collections.nCopies(calls.size(), e);
            }
        }

        static List<Object> evalAndWait(Object cluster, ScriptCall call, long waitMillis) {
            try (Connection connection = connectionFor(cluster, call)) {
                Jedis node = new Jedis(connection);
                Object replies =
                        node.eval(call.script().sourceBytes, call.commands().size(), call.keysAndArguments());
                return ScriptRunner.requireReplica(replies, node.waitReplicas(1, waitMillis));
            }
        }
    }

    /** Gives commands straight to Redisson's executor, since its own objects would rename keys through a {@code NameMapper}. */
    static final class OnRedisson {
        /** The executor looks into the arguments of {@code EVAL}, and expects a string and a number first. */
        static Object[] argumentsOf(ScriptCall call) {
            return Stream.concat(
                            Stream.of(call.script().source, call.commands().size()), Stream.of(call.keysAndArguments()))
                    .toArray();
        }

        /** By default Redisson reads from a replica, which may lag. */
        static byte @Nullable [] readFromPrimary(Object client, byte[] key) {
            CommandAsyncExecutor executor = ((Redisson) client).getCommandExecutor();
            RFuture<byte[]> value =
                    executor.writeAsync(key, ByteArrayCodec.INSTANCE, RedisCommands.GET, new Object[] {key});
            return executor.get(value);
        }

        /** Uses a batch, since Redisson's connection for Spring Data cannot send {@code WAIT}. */
        @SuppressWarnings("FutureReturnValueIgnored") // The batch's result holds the script's replies.
        static List<Object> evalAndWait(Object client, ScriptCall call, long waitMillis) {
            BatchOptions options = BatchOptions.defaults().sync(1, Duration.ofMillis(waitMillis));
            var batch = new CommandBatchService(((Redisson) client).getCommandExecutor(), options);
            Object[] arguments = argumentsOf(call);
            batch.writeAsync(call.firstKey(), ByteArrayCodec.INSTANCE, RedisCommands.EVAL_LIST, arguments);
            BatchResult<?> result = batch.execute();
            return ScriptRunner.requireReplica(result.getResponses().get(0), result.getSyncedSlaves());
        }
    }
}
