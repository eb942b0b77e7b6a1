package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisScriptingCommands;
import org.springframework.data.redis.connection.ReturnType;

/** Any connection factory, on threads of Idem's own, so that a caller's wait is bounded whatever the client does. */
final class BlockingClient implements Client {

    private final RedisConnectionFactory factory;
    private final Executor threads;

    BlockingClient(RedisConnectionFactory factory, Executor threads) {
        this.factory = factory;
        this.threads = threads;
    }

    @Override
    public CompletableFuture<List<Object>> run(Script script) {
        return withConnection(connection -> eval(connection, script));
    }

    @Override
    public CompletableFuture<List<Object>> runReplicated(Script script, long waitMillis) {
        return withConnection(connection -> {
            Object client = connection.getNativeConnection();
            if (client.getClass().getName().startsWith("org.redisson.")) {
                return RedissonWait.run(client, script, waitMillis);
            }
            if (connection instanceof RedisClusterConnection) {
                // Through the client first, which learns from this where the slot is now.
                eval(connection, script);
                return JedisClusterWait.run(client, script, waitMillis);
            }
            return pipelined(connection, script, waitMillis);
        });
    }

    @Override
    public void close() {
        // Each connection goes back to the factory after its script.
    }

    private CompletableFuture<List<Object>> withConnection(Function<RedisConnection, List<Object>> work) {
        return CompletableFuture.supplyAsync(
                () -> {
                    try (RedisConnection connection = factory.getConnection()) {
                        return work.apply(connection);
                    }
                },
                threads);
    }

    private static List<Object> eval(RedisConnection connection, Script script) {
        RedisScriptingCommands commands = connection.scriptingCommands();
        int keys = script.keys().length;
        try {
            return requireNonNull(commands.evalSha(Script.SHA, ReturnType.MULTI, keys, script.keysAndSteps()));
        } catch (RuntimeException e) {
            if (!Script.isUnknown(e)) {
                throw e;
            }
            return requireNonNull(commands.eval(Script.BYTES, ReturnType.MULTI, keys, script.keysAndSteps()));
        }
    }

    /** A pipeline keeps both commands on one connection. It cannot recover from NOSCRIPT, so it sends the text. */
    @SuppressWarnings("unchecked")
    private static List<Object> pipelined(RedisConnection connection, Script script, long waitMillis) {
        connection.openPipeline();
        connection
                .scriptingCommands()
                .eval(Script.BYTES, ReturnType.MULTI, script.keys().length, script.keysAndSteps());
        connection.execute("WAIT", new byte[] {'1'}, Long.toString(waitMillis).getBytes(US_ASCII));
        List<Object> results = connection.closePipeline();
        return Client.requireReplica((List<Object>) results.get(0), (Long) results.get(1));
    }
}
