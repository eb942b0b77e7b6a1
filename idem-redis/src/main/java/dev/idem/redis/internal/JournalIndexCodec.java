package dev.idem.redis.internal;

import static dev.idem.redis.internal.JournalCodec.getSized;
import static dev.idem.redis.internal.JournalCodec.putSized;
import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Label;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Writes and reads the index of journals: sorted sets whose members are in the order of their bytes. A member is a section, a
 * group, a time and the {@link JournalEntry}. {@code docs/storage.md} gives the layout.
 */
public final class JournalIndexCodec {

    /** There are several keys so that a writer can leave one whose shard is down. They have the hash tags of the first lists. */
    public static final int PARTS = 4;

    /** No time in a member is as late as this. */
    public static final long END = Long.MAX_VALUE;

    /** The orders in which entries are listed. Each entry is in two of them. */
    public enum Section {
        /** Those not in doubt, by the time at which they are due. Those that are not resumable share one group. */
        DUE('d'),
        /** Those not in doubt, the oldest first. */
        PENDING('p'),
        /** Those in doubt in one group, the last one saved first. */
        IN_DOUBT('x'),
        /** Those in doubt, the oldest first. */
        PARKED('q');

        private final char letter;

        Section(char letter) {
            this.letter = letter;
        }

        /** No operation's name has a line break, so that can stand for all operations. */
        private String groupOf(JournalEntry entry) {
            return this == IN_DOUBT || (this == DUE && !entry.resumable()) ? "\n" : entry.operation();
        }

        private long timeOf(JournalEntry entry) {
            return switch (this) {
                case DUE -> entry.due();
                case IN_DOUBT -> END - entry.due();
                case PENDING, PARKED -> entry.created();
            };
        }
    }

    /** The number is the time for {@link #groups}, and for {@link #members} how many there are without its limit. */
    public record Page(long number, List<JournalEntry> entries) {}

    private JournalIndexCodec() {}

    public static RedisCommand add(JournalEntry entry) {
        return change(Operation.ADD_MEMBERS, entry);
    }

    public static RedisCommand remove(JournalEntry entry) {
        return change(Operation.REMOVE_MEMBERS, entry);
    }

    /** Returns a command for each part, which changes nothing and fails if a command that the index needs is denied. */
    public static List<RedisCommand> trials() {
        return onEachPart(Operation.TRY_INDEX, "", "");
    }

    /** Returns a command for each part, which reads the first entry of each group. */
    public static List<RedisCommand> groups(String namespace, Section section) {
        return onEachPart(Operation.READ_GROUPS, namespace, String.valueOf(section.letter));
    }

    /** Returns the command that reads the group of an entry, from that entry or the one after it, and up to before a time. */
    public static RedisCommand members(Section section, JournalEntry from, boolean inclusive, long before, int limit) {
        byte[] lower = bound(inclusive, member(section, from));
        byte[] upper = bound(false, start(section, from, before, 0).array());
        byte[] payload = pair(lower, upper, Short.BYTES).putShort((short) limit).array();
        return new RedisCommand(Operation.READ_MEMBERS, key(from.namespace(), from.part()), payload, NO_EXPIRY);
    }

    /** Reads the reply to {@link #groups} or {@link #members}. */
    public static Page pageIn(Object reply) {
        if (!(ScriptCall.requireNoError(reply) instanceof byte[] bytes)) {
            return new Page(0, List.of());
        }
        ByteBuffer in = ByteBuffer.wrap(bytes);
        long number = in.getLong();
        List<JournalEntry> entries = new ArrayList<>();
        while (in.hasRemaining()) {
            ByteBuffer member = ByteBuffer.wrap(getSized(in));
            entries.add(JournalEntry.read(member.position(1 + Short.BYTES + member.getShort(1) + Long.BYTES)));
        }
        return new Page(number, entries);
    }

    /** It is longer than the key of a record, whatever the namespace, so a scan for records never takes it for one. */
    private static byte[] key(String namespace, int part) {
        return (IndexCodec.listName(part) + ":journals:" + Label.readable(namespace)).getBytes(UTF_8);
    }

    private static List<RedisCommand> onEachPart(Operation operation, String namespace, String question) {
        return IntStream.range(0, PARTS)
                .mapToObj(part -> RedisCommand.ask(operation, key(namespace, part), question))
                .toList();
    }

    private static RedisCommand change(Operation operation, JournalEntry entry) {
        byte[] first = member(entry.inDoubt() ? Section.IN_DOUBT : Section.DUE, entry);
        byte[] second = member(entry.inDoubt() ? Section.PARKED : Section.PENDING, entry);
        return new RedisCommand(
                operation,
                key(entry.namespace(), entry.part()),
                pair(first, second, 0).array(),
                NO_EXPIRY);
    }

    private static byte[] member(Section section, JournalEntry entry) {
        byte[] bytes = entry.bytes();
        return start(section, entry, section.timeOf(entry), bytes.length)
                .put(bytes)
                .array();
    }

    private static ByteBuffer start(Section section, JournalEntry entry, long time, int moreBytes) {
        byte[] group = section.groupOf(entry).getBytes(UTF_8);
        ByteBuffer out = ByteBuffer.allocate(1 + Short.BYTES + group.length + Long.BYTES + moreBytes);
        return putSized(out.put((byte) section.letter), group).putLong(time);
    }

    private static byte[] bound(boolean inclusive, byte[] member) {
        return ByteBuffer.allocate(1 + member.length)
                .put((byte) (inclusive ? '[' : '('))
                .put(member)
                .array();
    }

    private static ByteBuffer pair(byte[] first, byte[] second, int moreBytes) {
        ByteBuffer out = ByteBuffer.allocate(2 * Short.BYTES + first.length + second.length + moreBytes);
        return putSized(putSized(out, first), second);
    }
}
