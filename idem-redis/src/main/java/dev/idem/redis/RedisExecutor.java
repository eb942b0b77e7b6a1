package dev.idem.redis;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.redis.RedisTrial.Session;
import dev.idem.redis.internal.CommandBatcher;
import dev.idem.redis.internal.IndexCodec;
import dev.idem.redis.internal.IndexWriter.Note;
import dev.idem.redis.internal.LazyConnection;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Sends commands to Redis, connecting first if need be, and blocks the caller for the replies until a deadline. */
final class RedisExecutor implements AutoCloseable {
    private static final System.Logger LOG = System.getLogger(RedisExecutor.class.getName());
    private static final int MAX_THREADS = 64;
    /** The batchers have about half as many calls in flight, so this is reached only if calls that were given up pile up. */
    private static final int MAX_QUEUED_TASKS = 1024;

    /** A blocking client takes one for each primary of a Cluster, and keeps one that hangs until its timeout. */
    private static final int MAX_RENEWAL_THREADS = 128;

    private static final long WARM_UP_NANOS = TimeUnit.SECONDS.toNanos(15);

    private final RedisConnectionFactory factory;
    private final long timeoutNanos;
    private final ThreadPoolExecutor threads;
    private final ThreadPoolExecutor renewalThreads;
    private final LazyConnection<Session> session;

    RedisExecutor(RedisConnectionFactory factory, RedisStore.Options options) {
        this.factory = factory;
        this.timeoutNanos = options.timeout().toNanos();
        CustomizableThreadFactory names = new CustomizableThreadFactory("idem-redis-");
        names.setDaemon(true);
        this.threads = new ThreadPoolExecutor(
                MAX_THREADS, MAX_THREADS, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(MAX_QUEUED_TASKS), names);
        threads.allowCoreThreadTimeOut(true);
        this.renewalThreads =
                new ThreadPoolExecutor(0, MAX_RENEWAL_THREADS, 30, TimeUnit.SECONDS, new SynchronousQueue<>(), names);
        RedisTrial trial = new RedisTrial(factory, options, threads, renewalThreads);
        this.session = new LazyConnection<>(
                () -> trial.open(untried -> new RedisStore(new RedisExecutor(this, untried))), Session::close, threads);
    }

    /** Makes an executor for the trial, which alone may use a session that has not been tried. */
    private RedisExecutor(RedisExecutor owner, Session untried) {
        this.factory = owner.factory;
        this.timeoutNanos = owner.timeoutNanos;
        this.threads = owner.threads;
        this.renewalThreads = owner.renewalThreads;
        this.session = new LazyConnection<>(() -> untried, unused -> {}, Runnable::run);
    }

    /** Connects and runs the trial, so that no request waits for that. Only a set-up that must change makes it throw. */
    void warmUp() {
        try {
            session(System.nanoTime() + WARM_UP_NANOS);
        } catch (IdemException.StoreUnavailable e) {
            if (e.getCause() instanceof SetupException misconfigured) {
                close();
                throw misconfigured;
            }
            LOG.log(Level.WARNING, "Guarded calls fail until Redis passes the start-up trial: " + e.getMessage());
        }
    }

    long timeoutNanos() {
        return timeoutNanos;
    }

    long newDeadline() {
        return System.nanoTime() + timeoutNanos;
    }

    /** Returns the session, once it has passed the trial. */
    Session session(long deadline) {
        return await(openSession(), deadline);
    }

    /** Returns one reply for each command. A reply may be an error: see {@link ScriptCall#requireNoError}. */
    List<Object> execute(List<RedisCommand> commands, long deadline) {
        return inSession(deadline, used -> submitAndAwait(used.batcher(), commands, deadline));
    }

    /** Like {@link #execute}, and sends the note at the same time. See {@link #requireWritten} for its outcome. */
    List<Object> execute(List<RedisCommand> commands, Note note, long deadline) {
        return inSession(deadline, used -> {
            if (used.isSharded()) {
                used.noteBatcher().submit(List.of(note));
                // A caller that has its claim would only go back to sleep until the note is written. A repeat needs no
                // note.
                CompletableFuture<?> both = commands.get(commands.size() - 1)
                        .thenCompose(reply -> ScriptCall.YES.equals(reply)
                                ? note.exceptionally(failure -> reply)
                                : CompletableFuture.completedFuture(reply));
                return submitAndAwait(used.batcher(), commands, both, deadline);
            }
            List<RedisCommand> all = new ArrayList<>(commands.size() + 1);
            all.add(note);
            all.addAll(commands);
            return submitAndAwait(used.batcher(), all, deadline).subList(1, all.size());
        });
    }

    /** Writes entries into the index. */
    void write(Note note, long deadline) {
        session(deadline).noteBatcher().submit(List.of(note));
        requireWritten(note, deadline);
    }

    /** Waits for a note that was sent. If its write fails, sends it again, which takes it to a new page of the next list. */
    void requireWritten(Note first, long deadline) {
        Note note = first;
        for (int attempt = 1; ; attempt++) {
            IdemException.StoreUnavailable failure;
            try {
                if (ScriptCall.YES.equals(ScriptCall.requireNoError(await(note, deadline)))) {
                    return;
                }
                failure = new IdemException.StoreUnavailable("Redis lost a page of the index of open keys", null);
            } catch (IdemException.StoreUnavailable e) {
                failure = e;
            }
            note.cancel(false);
            if (attempt == IndexCodec.LISTS || System.nanoTime() - deadline >= 0) {
                throw failure;
            }
            note = note.again();
            session(deadline).noteBatcher().submit(List.of(note));
        }
    }

    /** Tells the index that the claim's record is done or released. */
    void ended(Claim claim) {
        session.ifOpen(open -> open.index().end(IndexCodec.Entry.of(claim)));
    }

    List<Store.Renewal> renew(List<RedisCommand> commands, long deadline) {
        return inSession(deadline, used -> used.renewals().send(commands, deadline));
    }

    /** Returns the reply to {@code READ_IF_OPEN} for each key. */
    List<Object> readIfOpen(List<byte[]> keys) {
        return execute(
                keys.stream()
                        .map(key -> RedisCommand.on(RedisCommand.Operation.READ_IF_OPEN, key))
                        .toList(),
                newDeadline());
    }

    /** Reads a record outside the script. Returns the reply that {@code READ} would give. */
    Object readLarge(byte[] key, long deadline) {
        return submitAndAwait(
                        session(deadline).largeReads(),
                        List.of(RedisCommand.on(RedisCommand.Operation.READ, key)),
                        deadline)
                .get(0);
    }

    private <T> T inSession(long deadline, Function<Session, T> work) {
        CompletableFuture<Session> opening = openSession();
        Session used = await(opening, deadline);
        try {
            return work.apply(used);
        } catch (IdemException.StoreUnavailable e) {
            if (used.shardKeys().size() == 1 && RedisErrors.isRefusal(e)) {
                // A service that has been sharded since the trial refuses batches. The next call starts another trial.
                session.discard(opening, threads);
            }
            throw e;
        }
    }

    /**
     * Runs commands that write once more what has just been written, and waits until a replica has that.
     *
     * @param replicas what the {@link ReplicaProbe} has said of each
     */
    void waitForReplica(List<RedisCommand> rewrites, List<String> replicas, long deadline) {
        List<Object> replies;
        try {
            replies = submitAndAwait(session(deadline).replicatingBatcher(), rewrites, deadline);
        } catch (IdemException.StoreUnavailable e) {
            throw ReplicaProbe.unconfirmed(String.join("\n", replicas), e);
        }
        if (!ScriptCall.allYes(replies)) {
            throw new IdemException.StoreUnavailable("Redis lost a claim in a failover", null);
        }
    }

    /**
     * Runs a command that writes again each time it is delivered. If it succeeds, the reply is {@code YES}, and a replica has
     * the write wherever one would have a claim. An error is thrown.
     */
    Object executeReplicated(RedisCommand command, long deadline) {
        ReplicaProbe probe = session(deadline).replicaProbe();
        command.probeReplicas = probe.isDue();
        Object reply = executeAlone(command, deadline);
        if (!ScriptCall.isAcquired(reply, command.probeReplicas)) {
            return reply;
        }
        String replicas = command.probeReplicas ? probe.replicasFor(reply) : null;
        if (replicas != null) {
            waitForReplica(List.of(command.resent()), List.of(replicas), deadline);
        }
        return ScriptCall.YES;
    }

    /** Returns the command's reply. An error is thrown. */
    Object executeAlone(RedisCommand command, long deadline) {
        return ScriptCall.requireNoError(execute(List.of(command), deadline).get(0));
    }

    /** Sends a command and does not wait for it. Returns false, having sent nothing, if there is no open session. */
    boolean send(RedisCommand command) {
        return session.ifOpen(open -> open.batcher().submit(List.of(command)));
    }

    /** Gives the reader the keys of all records, a page at a time. */
    void scan(Consumer<List<byte[]>> reader) {
        new KeyScanner(factory, this, reader).scan();
    }

    <T> CompletableFuture<T> inBackground(Supplier<T> work) {
        return CompletableFuture.completedFuture(work).thenApplyAsync(Supplier::get, threads);
    }

    RedisStore.Load load() {
        AtomicInteger queued = new AtomicInteger(threads.getQueue().size());
        session.ifOpen(open -> queued.addAndGet(open.queuedCommands()));
        return new RedisStore.Load(threads.getActiveCount() + renewalThreads.getActiveCount(), queued.get());
    }

    void disconnect() {
        session.disconnect();
    }

    @Override
    public void close() {
        disconnect();
        threads.shutdown();
        renewalThreads.shutdown();
    }

    private CompletableFuture<Session> openSession() {
        if (threads.isShutdown()) {
            throw new IdemException.StoreUnavailable("The store is closed", null);
        }
        return session.get();
    }

    private static List<Object> submitAndAwait(CommandBatcher batcher, List<RedisCommand> commands, long deadline) {
        // Replies mostly come in order, so a caller that waits for the last one first is woken only once.
        return submitAndAwait(batcher, commands, commands.get(commands.size() - 1), deadline);
    }

    private static List<Object> submitAndAwait(
            CommandBatcher batcher, List<RedisCommand> commands, CompletableFuture<?> wakeUp, long deadline) {
        List<Object> replies = new ArrayList<>(commands.size());
        try {
            batcher.submit(commands);
            await(wakeUp, deadline);
            for (RedisCommand command : commands) {
                replies.add(await(command, deadline));
            }
            return replies;
        } finally {

            // After a failure, the commands that are still queued must not be sent.
            for (int i = replies.size(); i < commands.size(); i++) {
                commands.get(i).cancel(false);
            }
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

    static IdemException unavailable(Throwable cause) {
        return new IdemException.StoreUnavailable("Redis failed: " + cause, cause);
    }
}
