package dev.idem.redis;

import static dev.idem.SetupException.Kind.INVALID_SETTING;
import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;

import dev.idem.SetupException;
import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.redis.internal.IndexWriter.Note;
import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.JournalEntry;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Keeps each record under one key in Redis 6.2 or later, or Valkey. If the server loses a record, a repeat runs again. */
public final class RedisStore implements Store, AutoCloseable {

    /**
     * How the store treats its server.
     *
     * @param timeout the longest that one operation waits, whatever the client's own timeouts are
     * @param allowEviction whether to accept a server that drops keys when it is full
     * @param waitForReplica whether a claim waits until a replica has it, where there is one
     */
    public record Options(Duration timeout, boolean allowEviction, boolean waitForReplica) {
        public static final Options DEFAULTS = new Options(Duration.ofSeconds(2), false, true);
    }

    /**
     * What the store is doing at one moment.
     *
     * @param busyThreads the store's own threads that are running a task. Lettuce needs them only to connect.
     * @param queuedCommands the commands that wait to be sent, and the calls that wait for one of those threads
     */
    public record Load(int busyThreads, int queuedCommands) {}

    private static final byte[] EMPTY = {};

    private final RedisExecutor executor;
    private final JournalIndex index;
    private final JournalStore journals;

    /**
     * Connects and tries the server. If it is down or full, calls are refused until it has passed that trial.
     *
     * @throws SetupException if the server refuses a key or command that the store needs, or if it evicts keys or has no
     *     {@code WAIT} and the options do not allow that
     */
    public RedisStore(RedisConnectionFactory factory, Options options) {
        this(new RedisExecutor(factory, checked(options)));
        executor.warmUp();
    }

    /** Makes the store that the trial runs through. */
    RedisStore(RedisExecutor executor) {
        this.executor = executor;
        this.index = new JournalIndex(executor);
        this.journals = new RedisJournals(executor, index);
    }

    private static Options checked(Options options) {
        if (options.timeout().toMillis() < 1) {
            throw new SetupException(
                    INVALID_SETTING,
                    "The store timeout is under 1ms.",
                    "Set idem.store-timeout to a longer time, such as 2s.");
        }
        return options;
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        execute(new RedisCommand(Operation.ISSUE_TOKEN, RecordCodec.key(id), RecordCodec.issued(), ttlMillis));
    }

    @Override
    public Found claim(Claim claim) {
        return acquire(List.of(claim), List.of(ClaimCommands.claim(claim)), true)
                .get(0);
    }

    @Override
    public List<Found> claimAll(List<Claim> claims) {
        return acquire(claims, claims.stream().map(ClaimCommands::claim).toList(), false);
    }

    @Override
    public Found spend(Claim claim) {
        return acquire(List.of(claim), List.of(ClaimCommands.spend(claim)), true)
                .get(0);
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        RedisCommand command = ClaimCommands.takeOver(claim, previousOwner);
        return acquire(List.of(claim), List.of(command), false).get(0) == Found.Signal.ACQUIRED;
    }

    @Override
    public boolean renew(Claim claim) {
        return renewAll(List.of(claim));
    }

    @Override
    public boolean renewAll(List<Claim> claims) {
        return ScriptCall.allYes(executor.execute(ClaimCommands.renew(claims), executor.newDeadline()));
    }

    @Override
    public List<Renewal> renewEach(List<Claim> claims, Duration timeout) {
        return executor.renew(ClaimCommands.renew(claims), System.nanoTime() + timeout.toNanos());
    }

    @Override
    public boolean isRunning(Digest id) {
        return RecordCodec.isUnderLease(readIfOpen(id));
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return end(List.of(claim), List.of(ClaimCommands.complete(claim, result)));
    }

    @Override
    public @Nullable CompletableFuture<Boolean> sendCompletion(Claim claim, byte[] result) {
        RedisCommand command = ClaimCommands.complete(claim, result);
        CompletableFuture<Boolean> answer = command.thenApply(reply -> hasEnded(claim, reply));
        // If the engine cancels the answer, a command that is still queued must let go of its result.
        CompletableFuture<?> unused = answer.whenComplete((held, failure) -> {
            if (failure != null) {
                command.cancel(false);
            }
        });
        return executor.send(command) ? answer : null;
    }

    @Override
    public boolean completeAll(List<Claim> claims) {
        return end(
                claims,
                claims.stream()
                        .map(claim -> ClaimCommands.complete(claim, EMPTY))
                        .toList());
    }

    @Override
    public boolean release(Claim claim) {
        return end(List.of(claim), List.of(ClaimCommands.release(claim)));
    }

    @Override
    public long increment(int counter) {
        return (Long) execute(new RedisCommand(Operation.INCREMENT, RecordCodec.counterKey(counter), EMPTY, NO_EXPIRY));
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        PriorityQueue<Doubt> newest = new PriorityQueue<>(Comparator.comparing(Doubt::since));
        Consumer<Doubt> keep = doubt -> {
            if (isKeyOf(namespace, doubt)) {
                newest.add(doubt);
            }
            if (newest.size() > limit) {
                newest.poll();
            }
        };
        PartialReads reads = new PartialReads(executor);
        if (new IndexRepair(executor, IndexReader.read(executor, reads, keep)).runIfDue(reads)) {
            newest.clear();
            IndexReader.read(executor, reads, keep);
        }
        return newest.stream()
                .sorted(Comparator.comparing(Doubt::since).reversed())
                .toList();
    }

    @Override
    public Optional<Doubt> findInDoubt(String namespace, Digest id) {
        Object reply = readIfOpen(id);
        return RecordCodec.isInDoubt(reply)
                ? Optional.of(RecordCodec.readDoubt(RecordCodec.key(id), (byte[]) reply))
                        .filter(doubt -> isKeyOf(namespace, doubt))
                : Optional.empty();
    }

    /** Redis removes expired keys itself. */
    @Override
    public boolean purge() {
        return false;
    }

    @Override
    public JournalStore journals() {
        return journals;
    }

    /** Returns the present load, without asking Redis. */
    public Load load() {
        return executor.load();
    }

    /** Gives the store's connections back to the factory, which is about to stop. A later call opens new ones. */
    public void disconnect() {
        executor.disconnect();
    }

    /** Gives back the store's connections and threads. The factory stays open. */
    @Override
    public void close() {
        executor.close();
    }

    /**
     * Runs one command for each claim. Before any work may begin, a record that can fall into doubt is in the index, and a
     * replica has it if the server has one.
     */
    private List<Found> acquire(List<Claim> claims, List<RedisCommand> commands, boolean needsResult) {
        long deadline = executor.newDeadline();
        ReplicaProbe replicaProbe = executor.session(deadline).replicaProbe();
        boolean probe = replicaProbe.isDue();
        commands.forEach(command -> command.probeReplicas = probe);
        Operation operation = commands.get(0).operation;
        boolean canFallIntoDoubt = claims.get(0).times().doubt() > 0
                && operation != Operation.SPEND_TOKEN
                && !claims.get(0).hasSteps();
        Note note = canFallIntoDoubt ? Note.of(Entry.ofEach(claims)) : null;
        Note sentAlong = note;
        if (note != null && (operation == Operation.TAKE_OVER || operation == Operation.TAKE_OVER_WITH_JOURNAL)) {
            // A listing drops the previous owner's entry once the owner has changed, so the new entry must be there
            // first.
            executor.write(note, deadline);
            sentAlong = null;
        }
        List<Object> replies = sentAlong == null
                ? executor.execute(commands, deadline)
                : executor.execute(commands, sentAlong, deadline);
        List<Found> found = new ArrayList<>(claims.size());
        List<RedisCommand> rewrites = new ArrayList<>(0);
        List<String> awaited = new ArrayList<>(0);
        for (int i = 0; i < claims.size(); i++) {
            Object reply = ScriptCall.requireNoError(replies.get(i));
            Journal journal = claims.get(i).journal();
            if (journal != null) {
                reply = index.enterIfAsked(
                        new JournalIndex.Write(claims.get(i).id(), journal, commands.get(i), executor::executeAlone),
                        reply,
                        deadline);
            }
            if (!ScriptCall.isAcquired(reply, probe)) {
                if (note != null) {
                    note.withdraw(i);
                }
                found.add(
                        needsResult && reply instanceof byte[] other && RecordCodec.lacksResult(other)
                                ? readLarge(claims.get(i).id(), deadline)
                                : obstacleIn(reply));
                continue;
            }
            found.add(Found.Signal.ACQUIRED);
            String replicas = probe ? replicaProbe.replicasFor(reply) : null;
            if (replicas != null) {
                awaited.add(replicas);
                rewrites.add(ClaimCommands.rewrite(claims.get(i)));
            }
        }
        if (sentAlong != null && found.contains(Found.Signal.ACQUIRED)) {
            executor.requireWritten(sentAlong, deadline);
        }
        if (!rewrites.isEmpty()) {
            executor.waitForReplica(rewrites, awaited, deadline);
        }
        return found;
    }

    /** Runs the commands that complete or release the claims. Returns false if any was not held. */
    private boolean end(List<Claim> claims, List<RedisCommand> commands) {
        List<Object> replies = executor.execute(commands, executor.newDeadline());
        for (int i = 0; i < claims.size(); i++) {
            if (!hasEnded(claims.get(i), replies.get(i))) {
                return false;
            }
        }
        return true;
    }

    /** Reads the reply to a completion or release, and takes the record out of the indexes if it has ended. It does not block. */
    private boolean hasEnded(Claim claim, Object reply) {
        JournalEntry left = JournalCodec.entryLeftIn(reply);
        if (left != null) {
            index.remove(left);
        } else if (!ScriptCall.YES.equals(ScriptCall.requireNoError(reply))) {
            return false;
        }
        executor.ended(claim);
        return true;
    }

    private static Found obstacleIn(Object reply) {
        return reply instanceof byte[] other ? RecordCodec.readExisting(other) : Found.Signal.NO_SUCH_TOKEN;
    }

    /** If the record has expired or been forgotten since the script saw it, the engine claims again. */
    private Found readLarge(Digest id, long deadline) {
        return executor.readLarge(RecordCodec.key(id), deadline) instanceof byte[] record && RecordCodec.isDone(record)
                ? RecordCodec.readExisting(record)
                : Found.Signal.BUSY;
    }

    private Object readIfOpen(Digest id) {
        return ScriptCall.requireNoError(
                executor.readIfOpen(List.of(RecordCodec.key(id))).get(0));
    }

    /** A record with no ttl is a lock. It is never in doubt, but seems so in its last millisecond. */
    private static boolean isKeyOf(String namespace, Doubt doubt) {
        return doubt.claim().label().namespace().equals(namespace)
                && doubt.claim().times().ttl() > 0;
    }

    private Object execute(RedisCommand command) {
        return executor.executeAlone(command, executor.newDeadline());
    }
}
