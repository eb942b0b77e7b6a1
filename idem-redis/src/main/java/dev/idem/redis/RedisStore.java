package dev.idem.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Records in Redis 6.2 or later, or Valkey, one key each. It remembers only as well as the server keeps its data. */
public final class RedisStore implements Store, AutoCloseable {

    /**
     * How the store treats its server.
     *
     * @param timeout the longest that one step waits, whatever the client's own timeouts are
     * @param allowEviction whether to accept a server that drops keys when it is full
     * @param waitForReplica whether a claim waits until a replica has it, where there is one
     */
    public record Options(Duration timeout, boolean allowEviction, boolean waitForReplica) {

        public static final Options DEFAULTS = new Options(Duration.ofSeconds(2), false, true);
    }

    private static final Logger LOG = System.getLogger(RedisStore.class.getName());
    private static final int MAX_THREADS = 64;
    private static final long START_NANOS = TimeUnit.SECONDS.toNanos(15);
    private static final Long YES = 1L;
    private static final Long YES_WITH_REPLICA = 2L;

    // Asking costs the server more than a claim does, so a busy store that has seen no replica only samples.
    private static final long ASK_EVERY_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long REMEMBER_REPLICA_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final RedisConnectionFactory factory;
    private final Options options;
    private final ThreadPoolExecutor threads;
    private final AtomicReference<CompletableFuture<Link>> link = new AtomicReference<>();
    private volatile long askedAt = System.nanoTime() - ASK_EVERY_NANOS;

    // It starts as if one had been seen until the first answer, so that a first burst of calls all ask.
    private volatile long askAllUntil = System.nanoTime() + REMEMBER_REPLICA_NANOS;
    private volatile boolean sawReplica;

    /**
     * Connects and checks the server. If it is down, calls are refused until it is up, and it is checked then.
     *
     * @throws SetupException if the server evicts keys and the options do not allow that
     */
    public RedisStore(RedisConnectionFactory factory, Options options) {
        if (options.timeout().toMillis() < 1) {
            throw new SetupException("The store timeout is under 1ms.", "Give a longer one, such as 2s.");
        }
        this.factory = factory;
        this.options = options;
        CustomizableThreadFactory names = new CustomizableThreadFactory("idem-redis-");
        names.setDaemon(true);
        // The lanes bound what can be queued here.
        this.threads = new ThreadPoolExecutor(
                MAX_THREADS, MAX_THREADS, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), names);
        threads.allowCoreThreadTimeOut(true);
        link.set(CompletableFuture.failedFuture(new IOException("Not connected yet")));
        try {
            long deadline = System.nanoTime() + START_NANOS;
            // One harmless step opens the connection and loads the script before a request waits for that.
            await(link(deadline).steps().submit(Steps.key(Digest.NONE), Steps.readIfInDoubt()), deadline);
        } catch (IdemException.StoreUnavailable e) {
            if (e.getCause() instanceof SetupException refused) {
                close();
                throw refused;
            }
            LOG.log(Level.WARNING, "Guarded calls are refused until Redis can be reached: " + e.getMessage());
        }
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        write(id, Steps.issue(ttlMillis));
    }

    @Override
    public Found claim(Claim claim) {
        return acquire(claim, Steps.claim(claim));
    }

    @Override
    public Found spend(Claim claim) {
        return acquire(claim, Steps.spend(claim));
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return acquire(claim, Steps.takeOver(claim, previousOwner)) == Found.Signal.ACQUIRED;
    }

    @Override
    public boolean renew(Claim claim) {
        return write(claim.id(), Steps.renew(claim));
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return write(claim.id(), Steps.complete(claim, result));
    }

    @Override
    public boolean release(Claim claim) {
        return write(claim.id(), Steps.release(claim));
    }

    @Override
    public long increment(int counter) {
        long deadline = deadline();
        return (Long)
                checked(await(link(deadline).steps().submit(Steps.counterKey(counter), Steps.increment()), deadline));
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        Lane lane = link(deadline()).steps();
        // A scan may give a key twice.
        Map<Digest, Doubt> found = new LinkedHashMap<>();
        try (RedisConnection connection = factory.getConnection()) {
            KeyScan.run(connection, keys -> {
                List<CompletableFuture<Object>> replies = keys.stream()
                        .map(key -> lane.submit(key, Steps.readIfInDoubt()))
                        .toList();
                for (int i = 0; i < keys.size(); i++) {
                    if (await(replies.get(i), deadline()) instanceof byte[] record && !isError(record)) {
                        Doubt doubt = Steps.doubt(keys.get(i), record);
                        // A lock has no ttl, and looks lapsed for the last instant of its life.
                        if (doubt.claim().label().namespace().equals(namespace)
                                && doubt.claim().times().ttl() > 0) {
                            found.put(doubt.claim().id(), doubt);
                        }
                    }
                }
                return found.size() < limit;
            });
        } catch (DataAccessException e) {
            throw unavailable(e);
        }
        return found.values().stream().limit(limit).toList();
    }

    /** Redis removes expired keys itself. */
    @Override
    public boolean purge() {
        return false;
    }

    /** Gives the store's connections back to the factory, which is about to stop. A later step opens new ones. */
    public void disconnect() {
        CompletableFuture<Link> current = requireNonNull(link.get());
        if (current.isDone() && !current.isCompletedExceptionally()) {
            link.set(CompletableFuture.failedFuture(new IOException("Disconnected")));
            current.join().client().close();
        }
    }

    /** Gives back the store's connections and threads. The factory stays open. */
    @Override
    public void close() {
        disconnect();
        threads.shutdown();
    }

    static boolean isError(byte[] reply) {
        return reply.length > 0 && reply[0] == '!';
    }

    private Found acquire(Claim claim, byte[] step) {
        long now = System.nanoTime();
        long deadline = now + options.timeout().toNanos();
        boolean ask = options.waitForReplica() && (now - askAllUntil < 0 || now - askedAt >= ASK_EVERY_NANOS);
        if (ask) {
            Steps.askForReplicas(step);
        }
        Link open = link(deadline);
        byte[] key = Steps.key(claim.id());
        Object reply = checked(await(open.steps().submit(key, step), deadline));
        if (reply instanceof byte[] record) {
            return Steps.existing(record);
        }
        if (reply.equals(YES_WITH_REPLICA)) {
            sawReplica = true;
            askAllUntil = now + REMEMBER_REPLICA_NANOS;
            if (!checked(await(open.replicated().submit(key, Steps.rewrite(claim)), deadline))
                    .equals(YES)) {
                throw new IdemException.StoreUnavailable("Redis lost a claim in a failover", null);
            }
            return Found.Signal.ACQUIRED;
        }
        if (ask && reply.equals(YES)) {
            askedAt = now;
            if (!sawReplica) {
                askAllUntil = now;
            }
        }
        return reply.equals(YES) ? Found.Signal.ACQUIRED : Found.Signal.NO_SUCH_TOKEN;
    }

    private boolean write(Digest id, byte[] step) {
        long deadline = deadline();
        return checked(await(link(deadline).steps().submit(Steps.key(id), step), deadline))
                .equals(YES);
    }

    private long deadline() {
        return System.nanoTime() + options.timeout().toNanos();
    }

    private Link link(long deadline) {
        CompletableFuture<Link> current = requireNonNull(link.get());
        if (current.isCompletedExceptionally()) {
            CompletableFuture<Link> next = new CompletableFuture<>();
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
        // A copy, since giving up cancels what was awaited.
        return await(current.isDone() ? current : current.copy(), deadline);
    }

    private static Object checked(Object reply) {
        if (reply instanceof byte[] bytes && isError(bytes)) {
            throw new IdemException.StoreUnavailable(
                    "Redis refused: " + new String(bytes, 1, bytes.length - 1, UTF_8), null);
        }
        return reply;
    }

    /** Waits through interrupts, so that an interrupted worker still stores its result. */
    private <T> T await(CompletableFuture<T> future, long deadline) {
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
            future.cancel(false);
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
