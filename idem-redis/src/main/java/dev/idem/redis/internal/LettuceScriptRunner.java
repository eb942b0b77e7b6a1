package dev.idem.redis.internal;

import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.async.RedisAsyncCommands;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.cluster.api.async.RedisAdvancedClusterAsyncCommands;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.protocol.AsyncCommand;
import io.netty.util.Timeout;
import io.netty.util.Timer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettucePoolingClientConfiguration;

/**
 * Runs the script through Lettuce's asynchronous API, which saves a switch between threads.
 *
 * <p>Design: the runner has up to two connections of its own, since {@code WAIT} would stall
 * a shared one, and a shared one cannot be replaced when it goes silent. Callbacks run on Lettuce's event loop or timer
 * and must not block, so they leave opening, closing and refreshing the Cluster's topology to {@code threads}.
 */
public final class LettuceScriptRunner implements ScriptRunner, PipelineRunner {

    /** What calls that have timed out may hold in Lettuce's queues, which it empties only when their connection closes. */
    private static final long MAX_UNANSWERED_BYTES = 32 << 20;

    /** Each such call counts as this much besides its arguments, which also limits their number. */
    private static final int BYTES_PER_CALL = 16 << 10;

    private static final int MAX_CALLS_IN_FLIGHT = 256;

    private record Dedicated(StatefulConnection<byte[], byte[]> lettuce, Runnable close, AtomicLong unansweredBytes) {
        Dedicated(StatefulConnection<byte[], byte[]> lettuce, Runnable close) {
            this(lettuce, close, new AtomicLong());
        }
    }

    private final LettuceConnectionFactory factory;
    private final Executor threads;
    private final long timeoutMillis;
    private final Timer timer;
    private final LazyConnection<Dedicated> scriptConnection;
    private final LazyConnection<Dedicated> waitConnection;
    private final LettuceCommands commands = new LettuceCommands();
    private final AtomicBoolean refreshingTopology = new AtomicBoolean();
    private final LettuceEventLoop eventLoop = new LettuceEventLoop();
    private volatile boolean closed;

    public LettuceScriptRunner(RedisConnectionFactory factory, Executor threads, Duration timeout) {
        this.factory = (LettuceConnectionFactory) factory;
        this.threads = threads;
        this.timeoutMillis = timeout.toMillis();
        // Lettuce's timer wheel, because the JDK's scheduler would wake its thread for every call.
        this.timer = this.factory.getRequiredNativeClient().getResources().timer();
        this.scriptConnection = new LazyConnection<>(this::connect, open -> open.close.run(), threads);
        this.waitConnection = new LazyConnection<>(this::connect, open -> open.close.run(), threads);
    }

    /** Calls for the same address share a socket write. If a node of a Cluster refuses one, Lettuce routes the retry. */
    @Override
    public List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls) {
        CompletableFuture<Dedicated> connecting = scriptConnection.get();
        Map<StatefulConnection<byte[], byte[]>, List<AsyncCommand<byte[], byte[], ?>>> byNode = new HashMap<>();
        List<CompletableFuture<List<Object>>> results = ScriptRunner.startEach(calls, call -> {
            var primary = primaryFor(connecting, call);
            LettuceCommands.Dispatcher routed =
                    command -> connecting.join().lettuce.dispatch(command);
            if (!isOpen(primary)) {
                return watch(
                        scriptConnection,
                        connecting,
                        call,
                        onceOpen(primary, node -> commands.run(call, node::dispatch, routed)));
            }
            var group = byNode.computeIfAbsent(primary.join(), unused -> new ArrayList<>());
            return watch(scriptConnection, connecting, call, commands.run(call, group::add, routed));
        });
        byNode.forEach((node, group) -> {
            eventLoop.learnFrom(group.get(0));
            try {
                node.dispatch(group);
            } catch (RuntimeException e) {
                group.forEach(command -> command.completeExceptionally(e));
            }
        });
        return results;
    }

    @Override
    public CommandBatcher.SendingThread sendingThread() {
        return eventLoop;
    }

    @Override
    public int maxCallsInFlight() {
        return MAX_CALLS_IN_FLIGHT;
    }

    @Override
    public CompletableFuture<List<Object>> runAndWaitForReplica(ScriptCall call, long waitMillis) {
        CompletableFuture<Dedicated> connecting = waitConnection.get();
        return watch(
                waitConnection,
                connecting,
                call,
                onceOpen(primaryFor(connecting, call), node -> evalAndWait(node, call, waitMillis)));
    }

    @Override
    public void giveUp() {
        CompletableFuture<Dedicated> used = scriptConnection.peek();
        if (used != null && isOpen(used) && isCluster()) {
            refreshTopology();
            replace(scriptConnection, used);
        } else {
            scriptConnection.discard(used, threads);
        }
    }

    @Override
    public Optional<Object> nodeOf(byte[] key) {
        if (!isCluster()) {
            return Optional.empty();
        }
        RedisClusterClient client = (RedisClusterClient) factory.getRequiredNativeClient();
        return Optional.ofNullable(client.getPartitions().getMasterBySlot(SlotHash.getSlot(key)))
                .map(RedisClusterNode::getNodeId);
    }

    @Override
    public void close() {
        closed = true;
        scriptConnection.disconnect();
        waitConnection.disconnect();
    }

    /** Connecting may hang for long. Meanwhile it must not keep the arguments of the calls that have timed out. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callback only lets go of the work.
    private static <T> CompletableFuture<List<Object>> onceOpen(
            CompletableFuture<T> connection, Function<T, CompletableFuture<List<Object>>> work) {
        CompletableFuture<T> own = connection.copy();
        CompletableFuture<List<Object>> result = own.thenCompose(work);
        result.whenComplete((replies, failure) -> own.cancel(false));
        return result;
    }

    /**
     * Puts the timeout on a call. A failure may mean a failover, after which the connection leads to the wrong server. But
     * the connection to a proxy that reports a broken shard stays, since it also serves the other shards.
     */
    private CompletableFuture<List<Object>> watch(
            LazyConnection<Dedicated> connection,
            CompletableFuture<Dedicated> used,
            ScriptCall call,
            CompletableFuture<List<Object>> result) {
        Timeout timeout = timer.newTimeout(
                unused -> result.completeExceptionally(new TimeoutException()), timeoutMillis, TimeUnit.MILLISECONDS);
        return result.whenComplete((replies, failure) -> {
            timeout.cancel();
            if (!isOpen(used)
                    || (failure != null
                            ? RedisErrors.isShardDown(failure)
                            : !ScriptCall.isReadOnlyError(replies.get(0)))) {
                return;
            }
            if (!isCluster()) {
                connection.discard(used, threads);
                return;
            }
            refreshTopology();
            if (failure instanceof TimeoutException) {
                long bytes = BYTES_PER_CALL
                        + Stream.of(call.arguments())
                                .mapToLong(argument -> argument.length)
                                .sum();
                if (used.join().unansweredBytes.addAndGet(bytes) > MAX_UNANSWERED_BYTES) {
                    connection.discard(used, threads);
                } else {
                    replace(connection, used);
                }
            }
        });
    }

    /** A connection to a Cluster also serves the healthy nodes, so it stays until there is another and its calls have ended. */
    private void replace(LazyConnection<Dedicated> connection, CompletableFuture<Dedicated> used) {
        connection.replace(used, CompletableFuture.delayedExecutor(timeoutMillis, TimeUnit.MILLISECONDS, threads));
    }

    private boolean isCluster() {
        return factory.isClusterAware() && factory.isRunning();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // If the refresh fails, the next failed call starts another.
    private void refreshTopology() {
        if (refreshingTopology.compareAndSet(false, true)) {
            Runnable refresh = () -> ((RedisClusterClient) factory.getRequiredNativeClient()).refreshPartitions();
            CompletableFuture.completedFuture(null)
                    .thenRunAsync(refresh, threads)
                    .whenComplete((done, failure) -> refreshingTopology.set(false));
        }
    }

    /** After a reconnect Lettuce sends {@code WAIT} again, on a socket that wrote nothing. That answer must not count. */
    private static CompletableFuture<List<Object>> evalAndWait(
            StatefulRedisConnection<byte[], byte[]> node, ScriptCall call, long waitMillis) {
        AtomicBoolean disconnected = new AtomicBoolean();
        RedisConnectionStateListener listener = new RedisConnectionStateListener() {
            @Override
            public void onRedisDisconnected(RedisChannelHandler<?, ?> connection) {
                disconnected.set(true);
            }
        };
        node.addListener(listener);
        // The WAIT follows the script at once, so the two take one round trip.
        return LettuceCommands.eval(
                        call,
                        node::dispatch,
                        sent -> sent.thenCombine(
                                node.async().waitForReplication(1, waitMillis),
                                (replies, count) ->
                                        ScriptRunner.requireReplica(replies, disconnected.get() ? 0 : count)))
                .whenComplete((replies, failure) -> node.removeListener(listener));
    }

    private static CompletableFuture<StatefulRedisConnection<byte[], byte[]>> primaryFor(
            CompletableFuture<Dedicated> connecting, ScriptCall call) {
        byte[] key = call.firstKey();
        return connecting.thenCompose(open -> primaryOf(open.lettuce, key));
    }

    private static CompletableFuture<StatefulRedisConnection<byte[], byte[]>> primaryOf(
            StatefulConnection<byte[], byte[]> connection, byte[] key) {
        if (!(connection instanceof StatefulRedisClusterConnection<byte[], byte[]> cluster)) {
            return CompletableFuture.completedFuture((StatefulRedisConnection<byte[], byte[]>) connection);
        }
        int slot = SlotHash.getSlot(key);
        RedisURI primary = cluster.getPartitions().getMasterBySlot(slot).getUri();
        return cluster.getConnectionAsync(primary.getHost(), primary.getPort());
    }

    /** A pool may be drained, and it would hand out a silent connection again, so a factory's pool is left out. */
    private Dedicated connect() {
        if (closed) {
            // A command that was still queued must not open a connection that nothing would close.
            throw new IllegalStateException("Idem has given its connections back");
        }
        if (!(factory.getClientConfiguration() instanceof LettucePoolingClientConfiguration)) {
            return borrow();
        }
        AbstractRedisClient client = factory.getRequiredNativeClient();
        try {
            StatefulConnection<byte[], byte[]> own = client instanceof RedisClusterClient cluster
                    ? cluster.connect(ByteArrayCodec.INSTANCE)
                    : ((RedisClient) client).connect(ByteArrayCodec.INSTANCE);
            return new Dedicated(own, own::close);
        } catch (IllegalStateException noAddress) {
            return borrow(); // With a fixed list of primary and replicas, only the factory knows the addresses.
        }
    }

    /**
     * Spring Data has no public method that returns a dedicated connection, but hands one out while a pipeline is open.
     * The deprecated {@code getStatefulConnection} is the only way from Spring's native commands to their connection.
     */
    @SuppressWarnings({"unchecked", "deprecation"})
    private Dedicated borrow() {
        RedisConnection spring = factory.getConnection();
        try {
            spring.openPipeline();
            Object async = spring.getNativeConnection();
            spring.closePipeline();
            return new Dedicated(
                    async instanceof RedisAdvancedClusterAsyncCommands<?, ?>
                            ? ((RedisAdvancedClusterAsyncCommands<byte[], byte[]>) async).getStatefulConnection()
                            : ((RedisAsyncCommands<byte[], byte[]>) async).getStatefulConnection(),
                    spring::close);
        } catch (RuntimeException e) {
            spring.close();
            throw e;
        }
    }

    private static boolean isOpen(CompletableFuture<?> connection) {
        return connection.isDone() && !connection.isCompletedExceptionally();
    }
}
