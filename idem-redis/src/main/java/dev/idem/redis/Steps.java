package dev.idem.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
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

/** Writes the script's steps and reads its records. {@code docs/storage.md} gives the layout. */
final class Steps {

    static final String PREFIX = "idem:";

    /** Matches the keys of records and no others. */
    static final String PATTERN = PREFIX + "?".repeat(22);

    private static final byte VERSION = 1;
    private static final int RECORD_HEAD = 42;
    private static final byte[] NONE = {};
    private static final byte[] ISSUED = {VERSION, 'I'};
    private static final Base64.Encoder BASE_64 = Base64.getUrlEncoder().withoutPadding();

    private Steps() {}

    static Step issue(Digest id, long ttl) {
        return step('i', key(id), 0, decimal(ttl), ISSUED);
    }

    static Step claim(Claim claim) {
        return byOwner(claim.token() ? 't' : 'c', claim, life(claim), running(claim));
    }

    static Step takeOver(Claim claim, long previousOwner) {
        return step('o', key(claim.id()), previousOwner, life(claim), running(claim));
    }

    static Step spend(Claim claim) {
        return byOwner('s', claim, NONE, head('D', claim, 0).array());
    }

    static Step complete(Claim claim, byte[] result) {
        long ttl = claim.times().ttl();
        return byOwner(
                'd',
                claim,
                ttl >= Claim.FOREVER ? NONE : decimal(ttl),
                head('D', claim, result.length).put(result).array());
    }

    static Step renew(Claim claim) {
        return byOwner('n', claim, life(claim), NONE);
    }

    static Step release(Claim claim) {
        return byOwner(claim.token() ? 'u' : 'r', claim, NONE, NONE);
    }

    static Step rewrite(Claim claim) {
        return byOwner('w', claim, NONE, NONE);
    }

    static Step increment(int counter) {
        return step('f', (PREFIX + "counter:" + counter).getBytes(US_ASCII), 0, NONE, NONE);
    }

    static Step readIfInDoubt(byte[] key) {
        return step('q', key, 0, NONE, NONE);
    }

    /** Makes a claim's step also ask whether the server has a replica. */
    static Step askForReplicas(Step step) {
        step.head[0] = (byte) Character.toUpperCase(step.head[0]);
        return step;
    }

    static boolean isError(byte[] reply) {
        return reply.length > 0 && reply[0] == '!';
    }

    static boolean isFromReplica(byte[] reply) {
        return isError(reply) && new String(reply, UTF_8).contains("READONLY");
    }

    static Found existing(byte[] record) {
        if (record.length < RECORD_HEAD || record[0] != VERSION) {
            throw new IdemException.StoreUnavailable("A record in Redis is damaged, or from a newer Idem", null);
        }
        Found.State state = switch (record[1]) {
            case 'D' -> Found.State.DONE;
            case 'X' -> Found.State.IN_DOUBT;
            default -> Found.State.RUNNING;
        };
        ByteBuffer in = ByteBuffer.wrap(record).position(2);
        byte[] result = state == Found.State.DONE ? Arrays.copyOfRange(record, RECORD_HEAD, record.length) : NONE;
        return new Found.Existing(state, in.getLong(), Digest.read(in), Digest.read(in), result);
    }

    /** Reads a running record that has the end of its lease after it. */
    static Store.Doubt doubt(byte[] key, byte[] reply) {
        byte[] id = Base64.getUrlDecoder().decode(Arrays.copyOfRange(key, PREFIX.length(), key.length));
        int end = reply.length - Long.BYTES;
        Instant since = Instant.ofEpochMilli(ByteBuffer.wrap(reply).getLong(end));
        ByteBuffer in = ByteBuffer.wrap(reply, 0, end).position(2);
        long owner = in.getLong();
        Digest content = Digest.read(in);
        Digest caller = Digest.read(in);
        Claim.Times times = new Claim.Times(0, in.getLong(), in.getLong());
        boolean token = in.getLong() != 0;
        String[] text = UTF_8.decode(in).toString().split("\n", -1);
        Label label = new Label(text[0], text[1], text[2], text[3]);
        return new Store.Doubt(
                new Claim(Digest.read(ByteBuffer.wrap(id)), owner, content, caller, token, false, times, label), since);
    }

    /** The alphabet has no braces, so no key has a hash tag. */
    static byte[] key(Digest id) {
        return PREFIX.concat(BASE_64.encodeToString(id.bytes())).getBytes(ISO_8859_1);
    }

    private static byte[] running(Claim claim) {
        Label label = claim.label();
        // A label holds no control characters.
        byte[] text = (label.namespace() + "\n" + label.operation() + "\n" + label.caller() + "\n" + label.key())
                .getBytes(UTF_8);
        Claim.Times times = claim.times();
        return head('R', claim, 3 * Long.BYTES + text.length)
                .putLong(times.doubt())
                .putLong(times.ttl())
                .putLong(0)
                .put(text)
                .array();
    }

    private static ByteBuffer head(char state, Claim claim, int rest) {
        return ByteBuffer.allocate(RECORD_HEAD + rest)
                .put(VERSION)
                .put((byte) state)
                .putLong(claim.owner())
                .put(claim.content().bytes())
                .put(claim.caller().bytes());
    }

    private static byte[] life(Claim claim) {
        return decimal(claim.times().lease() + claim.times().doubt());
    }

    private static byte[] decimal(long number) {
        return Long.toString(number).getBytes(ISO_8859_1);
    }

    private static Step byOwner(char letter, Claim claim, byte[] time, byte[] record) {
        return step(letter, key(claim.id()), claim.owner(), time, record);
    }

    private static Step step(char letter, byte[] key, long owner, byte[] time, byte[] record) {
        byte[] head = ByteBuffer.allocate(11)
                .put((byte) letter)
                .put(VERSION)
                .put((byte) 'R')
                .putLong(owner)
                .array();
        return new Step(key, head, time, record);
    }
}
