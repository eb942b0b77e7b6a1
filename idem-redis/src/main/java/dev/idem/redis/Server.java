package dev.idem.redis;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.store.Digest;
import java.io.IOException;
import java.lang.System.Logger;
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
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Predicate;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Sends steps to Redis and waits for their replies, never for longer than the timeout. It connects when it can. */
final class Server implements AutoCloseable {

    private static final Logger LOG = System.getLogger(Server.class.getName());
    private static final int MAX_THREADS = 64;
    private static final long START_NANOS = TimeUnit.SECONDS.toNanos(15);

    private final RedisConnectionFactory factory;
    private final RedisStore.Options options;
    private final ThreadPoolExecutor threads;
    private final Crowd crowd = new Crowd();
    private final AtomicReference<CompletableFuture<Link>> link = new AtomicReference<>(unconnected());

    Server(RedisConnectionFactory factory, RedisStore.Options options) {
        this.factory = factory;
        this.options = options;
        CustomizableThreadFactory names = new CustomizableThreadFactory("idem-redis-");
        names.setDaemon(true);
        // The lanes bound what can be queued here.
        this.threads = new ThreadPoolExecutor(
                MAX_THREADS, MAX_THREADS, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), names);
        threads.allowCoreThreadTimeOut(true);
        try {
            // One harmless step opens the connection and loads the script before a request waits for that.
            send(Link::steps, List.of(Steps.readIfInDoubt(Steps.key(Digest.NONE))), System.nanoTime() + START_NANOS);
        } catch (IdemException.StoreUnavailable e) {
            if (e.getCause() instanceof SetupException refused) {
                close();
                throw refused;
            }
            LOG.log(Level.WARNING, "Guarded calls are refused until Redis can be reached: " + e.getMessage());
        }
    }

    long deadline() {
        return System.nanoTime() + options.timeout().toNanos();
    }

    /** Returns the replies, among which there may be errors. */
    List<Object> send(Function<Link, Lane> lane, List<Step> steps, long deadline) {
        Lane chosen = lane.apply(link(deadline));
        List<Object> replies = new ArrayList<>(steps.size());
        boolean awake = crowd.join();
        try {
            chosen.submit(steps, awake);
            if (awake) {
                crowd.yieldFor(steps.get(0), chosen);
            }
            for (Step step : steps) {
                replies.add(await(step, deadline));
            }
            return replies;
        } finally {
            crowd.leave();
            for (int i = replies.size(); i < steps.size(); i++) {
                steps.get(i).cancel(false);
            }
        }
    }

    void scan(Predicate<List<byte[]>> reader) {
        try (RedisConnection connection = factory.getConnection()) {
            KeyScan.run(connection, reader);
        } catch (DataAccessException e) {
            throw unavailable(e);
        }
    }

    void disconnect() {
        CompletableFuture<Link> current = requireNonNull(link.getAndSet(unconnected()));
        if (current.isDone() && !current.isCompletedExceptionally()) {
            current.join().client().close();
        }
    }

    @Override
    public void close() {
        disconnect();
        threads.shutdown();
    }

    private static CompletableFuture<Link> unconnected() {
        return CompletableFuture.failedFuture(new IOException("Not connected"));
    }

    private Link link(long deadline) {
        CompletableFuture<Link> current = requireNonNull(link.get());
        if (current.isCompletedExceptionally()) {
            CompletableFuture<Link> next = new CompletableFuture<>();
            if (threads.isShutdown()) {
                throw new IdemException.StoreUnavailable("The store is closed", null);
            }
            if (link.compareAndSet(current, next)) {
                threads.execute(() -> {
                    try {
                        next.complete(Link.open(factory, options, threads));
                    } catch (RuntimeException | Error e) {
                        next.completeExceptionally(e);
                    }
                });
            }
            current = requireNonNull(link.get());
        }
        return await(current, deadline);
    }

    /** Waits through interrupts, so that an interrupted worker still stores its result. */
    private static <T> T await(CompletableFuture<T> future, long deadline) {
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
