package dev.idem.redis;

import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.async.RedisAsyncCommands;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.cluster.api.async.RedisAdvancedClusterAsyncCommands;
import io.lettuce.core.protocol.RedisCommand;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/**
 * Lettuce's asynchronous commands, which spare a hop between threads. The connections are Idem's own, from the
 * application's factory: WAIT would stall a shared one, and one that has gone silent can be replaced.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Clean-up callbacks have no one to report to.
final class LettuceClient implements Client {

    private final LettuceConnectionFactory factory;
    private final Executor threads;
    private final long timeoutMillis;
    private final io.netty.util.Timer timer;
    private final LettuceCommands commands = new LettuceCommands();

    private final Line scripts = new Line();
    private final Line waits = new Line();
    private final AtomicBoolean refreshing = new AtomicBoolean();
    /** How often each connection that has carried a WAIT has been lost. The client's other connections do not count. */
    private final Map<Object, Integer> losses = Collections.synchronizedMap(new WeakHashMap<>());

    private final RedisConnectionStateListener counter = new RedisConnectionStateListener() {
        @Override
        public void onRedisDisconnected(RedisChannelHandler<?, ?> connection) {
            losses.computeIfPresent(connection, (unused, count) -> count + 1);
        }
    };

    LettuceClient(RedisConnectionFactory factory, Executor threads, Duration timeout) {
        this.factory = (LettuceConnectionFactory) factory;
        this.threads = threads;
        this.timeoutMillis = timeout.toMillis();
        this.timer = this.factory.getRequiredNativeClient().getResources().timer();
        this.factory.getRequiredNativeClient().addListener(counter);
    }

    @Override
    public CompletableFuture<List<Object>> run(Script script) {
        return scripts.use(connection -> commands.run(script, connection::dispatch, connection::dispatch));
    }

    /** On a Cluster, those for one node share a write. One that the node turns away is routed by the client. */
    @Override
    public List<CompletableFuture<List<Object>>> runAll(List<Script> all) {
        CompletableFuture<Open> line = scripts.current.get();
        if (all.size() == 1 || line == null || !line.isDone() || line.isCompletedExceptionally()) {
            return Client.super.runAll(all);
        }
        StatefulConnection<byte[], byte[]> cluster = line.join().connection;
        Map<StatefulConnection<byte[], byte[]>, List<RedisCommand<byte[], byte[], ?>>> byNode = new HashMap<>();
        List<CompletableFuture<List<Object>>> flights = Client.each(all, script -> {
            CompletableFuture<StatefulRedisConnection<byte[], byte[]>> node = primaryOf(cluster, script.keys()[0]);
            StatefulConnection<byte[], byte[]> via =
                    node.isDone() && !node.isCompletedExceptionally() ? node.join() : cluster;
            return scripts.watch(
                    line,
                    commands.run(
                            script, byNode.computeIfAbsent(via, unused -> new ArrayList<>())::add, cluster::dispatch));
        });
        byNode.forEach((node, group) -> {
            try {
                node.dispatch(group);
            } catch (RuntimeException e) {
                group.forEach(command -> command.completeExceptionally(e));
            }
        });
        return flights;
    }

    @Override
    public CompletableFuture<List<Object>> runReplicated(Script script, long waitMillis) {
        return waits.use(line -> primaryOf(line, script.keys()[0]).thenCompose(connection -> {
            RedisAsyncCommands<byte[], byte[]> node = connection.async();
            Integer before = losses.computeIfAbsent(connection, unused -> 0);
            return LettuceCommands.eval(script, connection::dispatch)
                    .thenCompose(replies -> node.waitForReplication(1, waitMillis)
                            // A WAIT that was sent again on a new connection proves nothing.
                            .thenApply(count ->
                                    Client.requireReplica(replies, before.equals(losses.get(connection)) ? count : 0)));
        }));
    }

    @Override
    public void close() {
        scripts.drop(scripts.current.get(), Runnable::run);
        waits.drop(waits.current.get(), Runnable::run);
    }

    private static CompletableFuture<StatefulRedisConnection<byte[], byte[]>> primaryOf(
            StatefulConnection<byte[], byte[]> line, byte[] key) {
        if (!(line instanceof StatefulRedisClusterConnection<byte[], byte[]> connection)) {
            return CompletableFuture.completedFuture((StatefulRedisConnection<byte[], byte[]>) line);
        }
        RedisURI node = connection
                .getPartitions()
                .getMasterBySlot(SlotHash.getSlot(key))
                .getUri();
        return connection.getConnectionAsync(node.getHost(), node.getPort());
    }

    private record Open(RedisConnection borrowed, StatefulConnection<byte[], byte[]> connection) {}

    /** One connection, opened when it is needed. */
    private final class Line {

        private final AtomicReference<@Nullable CompletableFuture<Open>> current = new AtomicReference<>();

        CompletableFuture<List<Object>> use(
                Function<StatefulConnection<byte[], byte[]>, CompletableFuture<List<Object>>> work) {
            CompletableFuture<Open> line = line();
            return watch(line, line.thenCompose(open -> work.apply(open.connection)));
        }

        CompletableFuture<List<Object>> watch(CompletableFuture<Open> line, CompletableFuture<List<Object>> flight) {
            // Lettuce's timer wheel, because the JDK's scheduler would wake its thread for every script.
            io.netty.util.Timeout limit = timer.newTimeout(
                    unused -> flight.completeExceptionally(new TimeoutException()),
                    timeoutMillis,
                    TimeUnit.MILLISECONDS);
            return flight.whenComplete((replies, failure) -> {
                limit.cancel();
                if (failure != null || (replies.get(0) instanceof byte[] reply && Steps.isFromReplica(reply))) {
                    mend(line);
                }
            });
        }

        private CompletableFuture<Open> line() {
            CompletableFuture<Open> line = current.get();
            if (line != null) {
                return line;
            }
            CompletableFuture<Open> opening = new CompletableFuture<>();
            return current.compareAndSet(null, opening) ? opening.completeAsync(this::open, threads) : line();
        }

        /** Only a pipeline makes Spring hand out commands that are not shared, and only they lead to their connection. */
        @SuppressWarnings({"unchecked", "deprecation"})
        private Open open() {
            RedisConnection connection = factory.getConnection();
            try {
                connection.openPipeline();
                Object async = connection.getNativeConnection();
                connection.closePipeline();
                return new Open(
                        connection,
                        async instanceof RedisAdvancedClusterAsyncCommands<?, ?>
                                ? ((RedisAdvancedClusterAsyncCommands<byte[], byte[]>) async).getStatefulConnection()
                                : ((RedisAsyncCommands<byte[], byte[]>) async).getStatefulConnection());
            } catch (RuntimeException e) {
                connection.close();
                throw e;
            }
        }

        /** After a failover the connection may lead to a dead or demoted server. */
        private void mend(CompletableFuture<Open> line) {
            if (!line.isDone()) {
                return;
            }
            if (line.isCompletedExceptionally() || !factory.isClusterAware() || !factory.isRunning()) {
                drop(line, threads);
            } else if (refreshing.compareAndSet(false, true)) {
                // The connection serves the healthy nodes too, so it stays, and learns the slots anew.
                CompletableFuture.runAsync(
                                () -> ((RedisClusterClient) factory.getRequiredNativeClient()).refreshPartitions(),
                                threads)
                        .whenComplete((done, failure) -> refreshing.set(false));
            }
        }

        private void drop(@Nullable CompletableFuture<Open> line, Executor closer) {
            if (line != null && current.compareAndSet(line, null)) {
                line.thenAcceptAsync(open -> open.borrowed.close(), closer);
            }
        }
    }
}
