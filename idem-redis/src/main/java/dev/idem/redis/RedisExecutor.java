package dev.idem.redis;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.Cursor;
import org.springframework.data.redis.core.ScanOptions;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Sends commands to Redis, connecting first if need be, and blocks the caller for the replies until a deadline. */
final class RedisExecutor implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(RedisExecutor.class.getName());
    private static final int MAX_THREADS = 64;
    private static final long WARM_UP_NANOS = TimeUnit.SECONDS.toNanos(15);
    private static final int KEYS_PER_PAGE = 200;

    private final RedisConnectionFactory factory;
    private final long timeoutNanos;
    private final ThreadPoolExecutor threads;
    private final LazyConnection<RedisSession> session;
    private final AdaptiveSpinWait spinWait = new AdaptiveSpinWait();

    RedisExecutor(RedisConnectionFactory factory, RedisStore.Options options) {
        this.factory = factory;
        this.timeoutNanos = options.timeout().toNanos();
        CustomizableThreadFactory names = new CustomizableThreadFactory("idem-redis-");
        names.setDaemon(true);
        // The queue needs no bound, since each CommandBatcher limits its calls in flight.
        this.threads = new ThreadPoolExecutor(
                MAX_THREADS, MAX_THREADS, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), names);
        threads.allowCoreThreadTimeOut(true);
        this.session =
                new LazyConnection<>(() -> RedisSession.open(factory, options, threads), RedisSession::close, threads);
    }

    /** Connects and loads the script, so that no request waits for that. Only a misconfigured server makes it throw. */
    void warmUp(RedisCommand harmless) {
        try {
            execute(List.of(harmless), System.nanoTime() + WARM_UP_NANOS);
        } catch (IdemException.StoreUnavailable e) {
            if (e.getCause() instanceof SetupException misconfigured) {
                close();
                throw misconfigured;
            }
            LOG.log(Level.WARNING, "Guarded calls are refused until Redis can be reached: " + e.getMessage());
        }
    }

    long newDeadline() {
        return System.nanoTime() + timeoutNanos;
    }

    /** Returns one reply for each command. A reply may be an error: see {@link ScriptCall#requireNoError}. */
    List<Object> execute(List<RedisCommand> commands, long deadline) {
        return submitAndAwait(awaitSession(deadline).batcher(), commands, deadline);
    }

    List<Object> executeAndWaitForReplica(List<RedisCommand> commands, long deadline) {
        return submitAndAwait(awaitSession(deadline).replicatingBatcher(), commands, deadline);
    }

    /** Gives the reader the matching keys of every primary, a page at a time, until it returns false. */
    void scan(String pattern, Predicate<List<byte[]>> reader) {
        ScanOptions options =
                ScanOptions.scanOptions().match(pattern).count(1000).build();
        try (RedisConnection connection = factory.getConnection()) {
            if (!(connection instanceof RedisClusterConnection cluster)) {
                readPages(connection.keyCommands().scan(options), reader);
                return;
            }
            for (var node : cluster.clusterGetNodes()) {
                if (node.isMaster() && !node.isMarkedAsFail() && !readPages(cluster.scan(node, options), reader)) {
                    return;
                }
            }
        } catch (DataAccessException e) {
            throw unavailable(e);
        }
    }

    void disconnect() {
        session.disconnect();
    }

    @Override
    public void close() {
        disconnect();
        threads.shutdown();
    }

    private RedisSession awaitSession(long deadline) {
        if (threads.isShutdown()) {
            throw new IdemException.StoreUnavailable("The store is closed", null);
        }
        return await(session.get(), deadline);
    }

    private List<Object> submitAndAwait(CommandBatcher batcher, List<RedisCommand> commands, long deadline) {
        List<Object> replies = new ArrayList<>(commands.size());
        boolean spin = spinWait.enter();
        try {
            batcher.submit(commands, spin);
            if (spin) {
                spinWait.spin(commands.get(0), batcher);
            }
            for (RedisCommand command : commands) {
                replies.add(await(command, deadline));
            }
            return replies;
        } finally {
            spinWait.exit();
            // After a failure, the commands that are still queued must not be sent.
            for (int i = replies.size(); i < commands.size(); i++) {
                commands.get(i).cancel(false);
            }
        }
    }

    private static boolean readPages(Cursor<byte[]> cursor, Predicate<List<byte[]>> reader) {
        try (cursor) {
            boolean wantsMore = true;
            while (wantsMore && cursor.hasNext()) {
                List<byte[]> page = new ArrayList<>();
                while (page.size() < KEYS_PER_PAGE && cursor.hasNext()) {
                    page.add(cursor.next());
                }
                wantsMore = reader.test(page);
            }
            return wantsMore;
        }
    }

    /** Waits through interrupts, so that an interrupted worker still stores its result. */
    static <T> T await(CompletableFuture<T> future, long deadline) {
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return future.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        } catch (TimeoutException e) {
            throw new IdemException.StoreUnavailable("Redis did not answer in time", e);
        } catch (ExecutionException e) {
            throw unavailable(requireNonNull(e.getCause()));
        } catch (CancellationException e) {
            throw unavailable(e);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static IdemException unavailable(Throwable cause) {
        return new IdemException.StoreUnavailable("Redis failed: " + cause, cause);
    }
}
