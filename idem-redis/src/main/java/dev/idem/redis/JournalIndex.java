package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.JournalCodec.EntryRequest;
import dev.idem.redis.internal.JournalEntry;
import dev.idem.redis.internal.JournalIndexCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import java.security.SecureRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.IntFunction;

/**
 * Writes the index of journals, which {@link JournalListing} reads.
 *
 * <p>Design: the index may be on another shard than a record, so no write changes both. An entry never changes, and counts only
 * while its record has a copy of it. A write that makes a journal, or changes its due time or its doubt, goes like this:
 *
 * <ol>
 *   <li>The script finds that it could make the write, and asks for an entry. So a repeat writes nothing to the index.
 *   <li>The entry is added.
 *   <li>The write is sent again with a copy of the entry. The script refuses it once the entry's deadline has passed.
 *   <li>The entry that it has replaced is removed.
 * </ol>
 *
 * <p>A crash at any point leaves at most an entry too many. If a record lacks an entry after that entry's deadline, it can never
 * get it, so any reader may then remove it.
 */
final class JournalIndex {
    private static final SecureRandom RANDOM = new SecureRandom();

    /**
     * A command whose payload ends with a journal.
     *
     * @param sender runs a command until a deadline, and returns its reply
     */
    record Write(Digest id, Journal journal, RedisCommand command, BiFunction<RedisCommand, Long, Object> sender) {}

    private final RedisExecutor executor;

    /** Where this instance adds entries. It has no lock, since any part will do. */
    private volatile int part;

    JournalIndex(RedisExecutor executor) {
        this.executor = executor;
    }

    static long newNonce() {
        return RANDOM.nextLong();
    }

    /** Returns the first reply to the write, unless that asks for an entry. Then it adds one, and returns the second reply. */
    Object enterIfAsked(Write write, Object firstReply, long deadline) {
        EntryRequest request = JournalCodec.entryRequestIn(firstReply);
        if (request == null) {
            return firstReply;
        }
        JournalEntry entry = add(into -> entryFor(write, request, into), deadline);
        Object reply = write.sender.apply(JournalCodec.withEntry(write.command, write.journal, entry), deadline);
        if (JournalCodec.entryRequestIn(reply) != null) {
            throw new IdemException.StoreUnavailable("A journal reached Redis too late to be written", null);
        }
        JournalEntry replaced = request.replaced();
        if (replaced != null && ScriptCall.YES.equals(reply)) {
            remove(replaced);
        }
        return reply;
    }

    /** If the removal is lost, a listing makes it. */
    void remove(JournalEntry entry) {
        executor.send(JournalIndexCodec.remove(entry));
    }

    private JournalEntry entryFor(Write write, EntryRequest request, int into) {
        JournalEntry replaced = request.replaced();
        long now = request.now();
        long dueIn = write.journal.dueInMillis();
        return JournalEntry.of(
                write.id,
                write.journal,
                replaced == null ? now : replaced.created(),
                replaced != null && dueIn == Journal.SAME_DUE ? replaced.due() : now + dueIn,
                into,
                newNonce(),
                now + TimeUnit.NANOSECONDS.toMillis(executor.timeoutNanos()));
    }

    private JournalEntry add(IntFunction<JournalEntry> entryIn, long deadline) {
        if (!executor.session(deadline).isSharded()) {
            // A replica gets the writes in order, so the record's wait for it covers the entry too.
            JournalEntry entry = entryIn.apply(part);
            executor.executeAlone(JournalIndexCodec.add(entry), deadline);
            return entry;
        }
        for (int attempt = 1; ; attempt++) {
            JournalEntry entry = entryIn.apply(part);
            // If this part's shard is silent, half of the time is left for another part.
            long limit = System.nanoTime() + Math.min(deadline - System.nanoTime(), executor.timeoutNanos() / 2);
            try {
                executor.executeReplicated(JournalIndexCodec.add(entry), limit);
                return entry;
            } catch (IdemException.StoreUnavailable e) {
                part = (entry.part() + 1) % JournalIndexCodec.PARTS;
                if (attempt == JournalIndexCodec.PARTS || System.nanoTime() - deadline >= 0) {
                    throw e;
                }
            }
        }
    }
}
