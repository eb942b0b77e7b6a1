package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Writes and reads the keys and records in Redis. {@code docs/storage.md} and {@code records.lua} give the layout. */
public final class RecordCodec {

    static final String KEY_PREFIX = "idem:";

    /** Matches the keys of records and no others: an id takes 22 characters in Base64. */
    public static final String KEY_PATTERN = KEY_PREFIX + "?".repeat(22);

    private static final byte[] KEY_PREFIX_BYTES = KEY_PREFIX.getBytes(US_ASCII);
    private static final Base64.Encoder BASE_64 = Base64.getUrlEncoder().withoutPadding();
    private static final byte VERSION = 1;
    private static final byte ISSUED = 'I';
    private static final byte RUNNING = 'R';
    private static final byte DONE = 'D';
    private static final byte IN_DOUBT = 'X';
    private static final byte DONE_AND_LARGE = 'L';
    private static final int OWNER_OFFSET = 2;
    private static final int HEADER_BYTES = OWNER_OFFSET + Long.BYTES;
    private static final int RESULT_OFFSET = HEADER_BYTES + 2 * Digest.BYTES;
    static final int LABEL_OFFSET = RESULT_OFFSET + 3 * Long.BYTES;

    private RecordCodec() {}

    /** Base64 has no braces, so no key has a hash tag, and a Cluster spreads the records evenly. */
    public static byte[] key(Digest id) {
        return ByteBuffer.allocate(KEY_PATTERN.length())
                .put(KEY_PREFIX_BYTES)
                .put(BASE_64.encode(id.bytes()))
                .array();
    }

    /** Splits keys of records that follow each other with nothing between them. */
    public static List<byte[]> splitKeys(byte[] joined, int from) {
        int length = KEY_PATTERN.length();
        return IntStream.iterate(from, at -> at < joined.length, at -> at + length)
                .mapToObj(at -> Arrays.copyOfRange(joined, at, at + length))
                .toList();
    }

    public static byte[] counterKey(int counter) {
        return (KEY_PREFIX + "counter:" + counter).getBytes(US_ASCII);
    }

    public static byte[] issued() {
        return new byte[] {VERSION, ISSUED};
    }

    public static byte[] running(Claim claim) {
        byte[] label = text(claim.label());
        return startRunning(RUNNING, claim, label.length).put(label).array();
    }

    /** Returns a running record up to its label, with room for more. */
    static ByteBuffer startRunning(byte state, Claim claim, int moreBytes) {
        return startRecord(state, claim, 3 * Long.BYTES + moreBytes)
                .putLong(claim.times().doubt())
                .putLong(claim.times().ttl())
                .putLong(0); // The token's expiry, which the script fills in.
    }

    /** Label masks control characters, so a line break can separate its parts. */
    static byte[] text(Label label) {
        return (label.namespace() + "\n" + label.operation() + "\n" + label.caller() + "\n" + label.key())
                .getBytes(UTF_8);
    }

    public static byte[] done(Claim claim, byte[] result) {
        return startRecord(DONE, claim, result.length).put(result).array();
    }

    /** Returns the first bytes of a record, which are enough for the script to check the owner, and then the suffix. */
    public static byte[] header(long owner, byte... suffix) {
        return startHeader(RUNNING, owner, suffix.length).put(suffix).array();
    }

    public static boolean isDone(byte[] record) {
        return record.length >= RESULT_OFFSET && record[0] == VERSION && record[1] == DONE;
    }

    /** True if a claim met a done record, and the script has left out its result because that is large. */
    public static boolean lacksResult(byte[] reply) {
        return reply.length == RESULT_OFFSET && reply[0] == VERSION && reply[1] == DONE_AND_LARGE;
    }

    /** True if a reply to {@code READ_IF_OPEN} says that the record's lease has not lapsed. */
    public static boolean isUnderLease(Object reply) {
        return reply instanceof byte[] bytes && bytes.length == HEADER_BYTES && bytes[0] == VERSION;
    }

    /** Returns the entry of the index for a reply to {@code READ_IF_OPEN}, or null unless the record is under a lease or in doubt. */
    public static IndexCodec.@Nullable Entry openEntry(byte[] key, Object reply) {
        return isUnderLease(reply) || isInDoubt(reply)
                ? new IndexCodec.Entry(
                        idIn(key), ByteBuffer.wrap((byte[]) reply).getLong(OWNER_OFFSET))
                : null;
    }

    /** True if a reply to {@code READ_IF_OPEN} is one for {@link #readDoubt}. */
    public static boolean isInDoubt(Object reply) {
        return reply instanceof byte[] bytes && bytes.length > HEADER_BYTES && bytes[0] == VERSION;
    }

    /** Reads the record of another owner, which a claim has met. */
    public static Found.Existing readExisting(byte[] record) {
        if (record.length < RESULT_OFFSET || record[0] != VERSION) {
            throw new IdemException.StoreUnavailable("A record in Redis is damaged, or from a newer Idem", null);
        }
        Found.State state = switch (record[1]) {
            case DONE, DONE_AND_LARGE -> Found.State.DONE;
            case IN_DOUBT -> Found.State.IN_DOUBT;
            default -> Found.State.RUNNING;
        };
        ByteBuffer in = ByteBuffer.wrap(record).position(OWNER_OFFSET);
        byte[] result = isDone(record) ? Arrays.copyOfRange(record, RESULT_OFFSET, record.length) : new byte[0];
        return new Found.Existing(state, in.getLong(), Digest.read(in), Digest.read(in), result);
    }

    /** Reads the reply to {@code READ_IF_OPEN}: a running record, followed by the time at which its lease ended. */
    public static Store.Doubt readDoubt(byte[] key, byte[] reply) {
        int end = reply.length - Long.BYTES;
        Instant since = Instant.ofEpochMilli(ByteBuffer.wrap(reply).getLong(end));
        byte[] label = Arrays.copyOfRange(reply, LABEL_OFFSET, end);
        return new Store.Doubt(readClaim(idIn(key), reply, label), since);
    }

    private static Digest idIn(byte[] key) {
        return Digest.read(ByteBuffer.wrap(
                Base64.getUrlDecoder().decode(Arrays.copyOfRange(key, KEY_PREFIX.length(), key.length))));
    }

    /** Reads the claim that holds a running record. Its lease is not known. */
    static Claim readClaim(Digest id, byte[] record, byte[] labelText) {
        ByteBuffer in = ByteBuffer.wrap(record).position(OWNER_OFFSET);
        long owner = in.getLong();
        Digest content = Digest.read(in);
        Digest caller = Digest.read(in);
        Claim.Times times = new Claim.Times(0, in.getLong(), in.getLong());
        boolean token = in.getLong() != 0;
        String[] text = new String(labelText, UTF_8).split("\n", -1);
        Label label = new Label(text[0], text[1], text[2], text[3]);
        return new Claim(id, owner, content, caller, token, false, times, label);
    }

    private static ByteBuffer startRecord(byte state, Claim claim, int moreBytes) {
        return startHeader(state, claim.owner(), 2 * Digest.BYTES + moreBytes)
                .put(claim.content().bytes())
                .put(claim.caller().bytes());
    }

    private static ByteBuffer startHeader(byte state, long owner, int moreBytes) {
        ByteBuffer out = ByteBuffer.allocate(HEADER_BYTES + moreBytes);
        return out.put(VERSION).put(state).putLong(owner);
    }
}
