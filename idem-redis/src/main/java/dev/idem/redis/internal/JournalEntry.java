package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.Label;
import java.nio.ByteBuffer;

/**
 * What the index of journals says of one journal. Its record has a copy, and an entry counts only while the two are equal.
 * Times are by the clock of the record's server.
 *
 * @param part which of the index's keys has it
 * @param nonce tells it from the entry of a write that has lost a race
 * @param deadline after this time the script no longer writes it into a record
 */
public record JournalEntry(
        Digest id,
        String namespace,
        String operation,
        boolean resumable,
        boolean inDoubt,
        long created,
        long due,
        int part,
        long nonce,
        long deadline) {

    private static final int RESUMABLE = 1;
    private static final int IN_DOUBT = 2;

    /** Returns a stand-in of the right length, whose deadline has passed. As its due time it has the journal's delay. */
    static JournalEntry draft(Digest id, Journal journal) {
        return of(id, journal, 0, journal.dueInMillis(), 0, 0, 0);
    }

    public static JournalEntry of(
            Digest id, Journal journal, long created, long due, int part, long nonce, long deadline) {
        return new JournalEntry(
                id,
                Label.readable(journal.namespace()),
                Label.readable(journal.operation()),
                journal.resumable(),
                journal.inDoubt(),
                created,
                due,
                part,
                nonce,
                deadline);
    }

    byte[] bytes() {
        byte[] names = (namespace + "\n" + operation).getBytes(UTF_8);
        return ByteBuffer.allocate(4 * Long.BYTES + 2 + Digest.BYTES + names.length)
                .putLong(deadline)
                .putLong(due)
                .put((byte) ((resumable ? RESUMABLE : 0) | (inDoubt ? IN_DOUBT : 0)))
                .put((byte) part)
                .putLong(created)
                .putLong(nonce)
                .put(id.bytes())
                .put(names)
                .array();
    }

    /** Reads all that is left in the buffer. */
    static JournalEntry read(ByteBuffer in) {
        long deadline = in.getLong();
        long due = in.getLong();
        int flags = in.get();
        int part = in.get();
        long created = in.getLong();
        long nonce = in.getLong();
        Digest id = Digest.read(in);
        String[] names = UTF_8.decode(in).toString().split("\n", -1);
        return new JournalEntry(
                id,
                names[0],
                names[1],
                (flags & RESUMABLE) != 0,
                (flags & IN_DOUBT) != 0,
                created,
                due,
                part,
                nonce,
                deadline);
    }
}
