package dev.idem.redis.internal;

import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;
import static java.util.Objects.requireNonNull;

import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore.Unfinished;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Writes and reads the records that have a journal, and the commands and replies of {@code journals.lua} that carry them.
 * {@code docs/storage.md} gives the layout.
 */
public final class JournalCodec {
    private static final byte WITH_JOURNAL = 'J';
    private static final byte WITH_STEPS = 'S';
    private static final byte NEEDS_ENTRY = '?';
    private static final byte ENTRY_LEFT = '~';

    /**
     * The script's answer to a write that it would make, if only the journal had an entry in the index.
     *
     * @param replaced the entry that the record has now
     */
    public record EntryRequest(long now, @Nullable JournalEntry replaced) {}

    /** A record's journal, and its copy of the entry in the index. */
    public record Stored(Unfinished unfinished, JournalEntry entry) {}

    /** What a record's server has said at the time {@code now}. */
    public record Reading(long now, @Nullable Stored stored) {}

    private JournalCodec() {}

    /** Returns the running record of a claim that has a journal. It has yet to be given its {@linkplain #withEntry entry}. */
    public static byte[] running(Claim claim) {
        byte[] label = RecordCodec.text(claim.label());
        byte[] journal = journal(claim.id(), requireNonNull(claim.journal()), 0);
        ByteBuffer out = RecordCodec.startRunning(
                claim.hasSteps() ? WITH_STEPS : WITH_JOURNAL, claim, Short.BYTES + label.length + journal.length);
        return putSized(out, label).put(journal).array();
    }

    /** The number {@code write} is random, and by it the script knows this save if it is delivered twice. */
    public static RedisCommand save(Claim claim, Journal journal, long write) {
        byte[] payload = RecordCodec.header(claim.owner(), journal(claim.id(), journal, write));
        return new RedisCommand(Operation.SAVE_JOURNAL, RecordCodec.key(claim.id()), payload, NO_EXPIRY);
    }

    /** Returns a copy of a command whose payload ends with the journal, with the entry in place of its stand-in. */
    public static RedisCommand withEntry(RedisCommand command, Journal journal, JournalEntry entry) {
        byte[] payload = command.payload.clone();
        byte[] bytes = entry.bytes();
        ByteBuffer.wrap(payload).put(payload.length - journal.bytes().length - bytes.length, bytes);
        RedisCommand entered = new RedisCommand(command.operation, command.key, payload, command.expiryMillis);
        entered.probeReplicas = command.probeReplicas;
        return entered;
    }

    /** Wraps a completion or a release, so that its reply has the {@linkplain #entryLeftIn entry} of the journal that it ends. */
    public static RedisCommand ending(RedisCommand command) {
        byte[] payload = ByteBuffer.allocate(1 + command.payload.length)
                .put((byte) command.operation.code())
                .put(command.payload)
                .array();
        return new RedisCommand(Operation.END_WITH_JOURNAL, command.key, payload, command.expiryMillis);
    }

    public static RedisCommand read(Digest id, boolean withBytes) {
        return RedisCommand.ask(Operation.READ_JOURNAL, RecordCodec.key(id), withBytes ? "all" : "");
    }

    public static @Nullable EntryRequest entryRequestIn(Object reply) {
        ByteBuffer in = after(NEEDS_ENTRY, reply);
        return in == null ? null : new EntryRequest(in.getLong(), in.hasRemaining() ? JournalEntry.read(in) : null);
    }

    public static @Nullable JournalEntry entryLeftIn(Object reply) {
        ByteBuffer in = after(ENTRY_LEFT, reply);
        return in == null ? null : JournalEntry.read(in);
    }

    /** Reads the reply to {@link #read}. */
    public static Reading readingIn(byte[] reply) {
        long now = ByteBuffer.wrap(reply).getLong();
        if (reply.length == Long.BYTES) {
            return new Reading(now, null);
        }
        boolean running = reply[Long.BYTES] != 0;
        byte[] record = Arrays.copyOfRange(reply, Long.BYTES + 1, reply.length);
        ByteBuffer in = ByteBuffer.wrap(record).position(RecordCodec.LABEL_OFFSET);
        byte[] label = getSized(in);
        int revision = in.getInt();
        in.position(in.position() + Long.BYTES);
        JournalEntry entry = JournalEntry.read(ByteBuffer.wrap(getSized(in)));
        Journal journal = new Journal(
                entry.namespace(),
                entry.operation(),
                entry.resumable(),
                revision,
                entry.inDoubt(),
                Journal.SAME_DUE,
                Arrays.copyOfRange(record, in.position(), record.length));
        Claim claim = RecordCodec.readClaim(entry.id(), record, label).with(journal);
        long age = Math.max(0, now - entry.created());
        return new Reading(
                now, new Stored(new Unfinished(claim, running, age, Instant.ofEpochMilli(entry.due())), entry));
    }

    /** Writes the bytes after their length, as the script reads them with the format {@code I2c0}. */
    static ByteBuffer putSized(ByteBuffer out, byte[] bytes) {
        return out.putShort((short) bytes.length).put(bytes);
    }

    static byte[] getSized(ByteBuffer in) {
        byte[] bytes = new byte[in.getShort()];
        in.get(bytes);
        return bytes;
    }

    private static byte[] journal(Digest id, Journal journal, long write) {
        byte[] entry = JournalEntry.draft(id, journal).bytes();
        ByteBuffer out = ByteBuffer.allocate(
                        Integer.BYTES + Long.BYTES + Short.BYTES + entry.length + journal.bytes().length)
                .putInt(journal.revision())
                .putLong(write);
        return putSized(out, entry).put(journal.bytes()).array();
    }

    private static @Nullable ByteBuffer after(byte mark, Object reply) {
        return reply instanceof byte[] bytes && bytes.length > Long.BYTES && bytes[0] == mark
                ? ByteBuffer.wrap(bytes).position(1)
                : null;
    }
}
