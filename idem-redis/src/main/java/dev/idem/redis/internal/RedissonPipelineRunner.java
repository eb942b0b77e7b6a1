package dev.idem.redis.internal;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.redisson.Redisson;
import org.redisson.api.RFuture;
import org.redisson.client.RedisClient;
import org.redisson.client.RedisConnection;
import org.redisson.client.RedisRedirectException;
import org.redisson.client.codec.ByteArrayCodec;
import org.redisson.client.protocol.RedisCommand;
import org.redisson.client.protocol.RedisCommands;
import org.redisson.command.CommandAsyncExecutor;
import org.redisson.connection.ConnectionManager;
import org.springframework.core.NestedExceptionUtils;

/** Runs the script through one connection to each primary, which Redisson opens with its own settings but outside its pools. */
public final class RedissonPipelineRunner implements PipelineRunner {
    private static final RedisCommand<List<Object>> EVALSHA = new RedisCommand<>(RedisCommands.EVAL_LIST, "EVALSHA");

    private final CommandAsyncExecutor executor;
    private final long timeoutMillis;
    private final Map<RedisClient, CompletableFuture<RedisConnection>> connections = new ConcurrentHashMap<>();
    private volatile boolean closed;

    public RedissonPipelineRunner(Object redisson, Duration timeout) {
        this.executor = ((Redisson) redisson).getCommandExecutor();
        this.timeoutMillis = timeout.toMillis();
    }

    @Override
    public List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls) {
        ConnectionManager servers = executor.getConnectionManager();
        // A primary that refuses connections is asked for one once, and not for each of its calls.
        Map<RedisClient, CompletableFuture<RedisConnection>> used = new HashMap<>();
        List<CompletableFuture<List<Object>>> results = ScriptRunner.startEach(calls, call -> {
            RedisClient primary = requireNonNull(
                            servers.getWriteEntry(servers.calcSlot(call.firstKey())), "No node has the slot")
                    .getClient();
            CompletableFuture<RedisConnection> connection = used.computeIfAbsent(primary, this::connectionTo);
            return connection.thenCompose(open -> eval(open, call)).whenComplete((replies, failure) -> {
                if (failure != null && !RedisErrors.isShardDown(failure)) {
                    discard(primary, connection);
                }
            });
        });
        if (closed) {
            giveUp();
        }
        return results;
    }

    @Override
    public void giveUp() {
        connections.forEach(this::discard);
    }

    @Override
    public Optional<Object> nodeOf(byte[] key) {
        ConnectionManager servers = executor.getConnectionManager();
        return Optional.ofNullable(servers.getWriteEntry(servers.calcSlot(key)))
                .map(entry -> entry.getClient().getConfig().getAddress());
    }

    @Override
    public void close() {
        closed = true;
        giveUp();
    }

    private CompletableFuture<RedisConnection> connectionTo(RedisClient primary) {
        return connections.computeIfAbsent(
                primary, unused -> primary.connectAsync().toCompletableFuture());
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Nothing can be done if closing fails.
    private void discard(RedisClient primary, CompletableFuture<RedisConnection> connection) {
        if (connections.remove(primary, connection)) {
            connection.thenAccept(RedisConnection::closeAsync);
        }
    }

    private CompletableFuture<List<Object>> eval(RedisConnection connection, ScriptCall call) {
        return send(connection, EVALSHA, call.withScript(call.script().shaBytes))
                .exceptionallyCompose(failure -> {
                    if (ScriptCall.isNoScript(failure)) {
                        return send(connection, RedisCommands.EVAL_LIST, call.withScript(call.script().sourceBytes));
                    }
                    if (NestedExceptionUtils.getMostSpecificCause(failure) instanceof RedisRedirectException) {
                        // While a slot moves, only Redisson's executor follows a key to its new node.
                        Object[] arguments = BlockingScriptRunner.OnRedisson.argumentsOf(call);
                        return executor.writeAsync(
                                call.firstKey(), ByteArrayCodec.INSTANCE, RedisCommands.EVAL_LIST, arguments);
                    }
                    return CompletableFuture.failedFuture(failure);
                });
    }

    private CompletableFuture<List<Object>> send(
            RedisConnection connection, RedisCommand<List<Object>> command, Object[] arguments) {
        RFuture<List<Object>> replies = connection.async(timeoutMillis, ByteArrayCodec.INSTANCE, command, arguments);
        return replies.toCompletableFuture();
    }
}
