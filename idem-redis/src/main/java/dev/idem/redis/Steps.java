package dev.idem.redis;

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

    static final Long YES = 1L;

    private static final byte[] PREFIX_BYTES = PREFIX.getBytes(US_ASCII);
    private static final byte VERSION = 1;
    private static final int RECORD_HEAD = 42;
    private static final byte[] NONE = {};
    private static final byte[] ISSUED = {VERSION, 'I'};
    private static final Base64.Encoder BASE_64 = Base64.getUrlEncoder().withoutPadding();

    private Steps() {}

    static Step issue(Digest id, long ttl) {
        return new Step('i', key(id), ttl, ISSUED);
    }

    static Step claim(Claim claim) {
        return new Step(claim.token() ? 't' : 'c', key(claim.id()), life(claim), running(claim));
    }

    static Step takeOver(Claim claim, long previousOwner) {
        byte[] record = running(claim);
        return new Step(
                'o',
                key(claim.id()),
                life(claim),
                start('R', previousOwner, record.length).put(record).array());
    }

    static Step spend(Claim claim) {
        return new Step('s', key(claim.id()), Step.NO_TIME, head('D', claim, 0).array());
    }

    static Step complete(Claim claim, byte[] result) {
        long ttl = claim.times().ttl();
        return new Step(
                'd',
                key(claim.id()),
                ttl >= Claim.FOREVER ? Step.NO_TIME : ttl,
                head('D', claim, result.length).put(result).array());
    }

    static Step renew(Claim claim) {
        return byOwner('n', claim, life(claim));
    }

    static Step release(Claim claim) {
        return byOwner(claim.token() ? 'u' : 'r', claim, Step.NO_TIME);
    }

    static Step rewrite(Claim claim) {
        return byOwner('w', claim, Step.NO_TIME);
    }

    static Step increment(int counter) {
        return new Step('f', (PREFIX + "counter:" + counter).getBytes(US_ASCII), Step.NO_TIME, NONE);
    }

    static Step readIfInDoubt(byte[] key) {
        return new Step('q', key, Step.NO_TIME, NONE);
    }

    /** Makes a claim's step also ask whether the server has a replica. */
    static Step askForReplicas(Step step) {
        step.letter = Character.toUpperCase(step.letter);
        return step;
    }

    static boolean isDone(byte[] record) {
        return record.length >= RECORD_HEAD && record[0] == VERSION && record[1] == 'D';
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
        return ByteBuffer.allocate(PATTERN.length())
                .put(PREFIX_BYTES)
                .put(BASE_64.encode(id.bytes()))
                .array();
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
        return start(state, claim.owner(), 2 * Digest.BYTES + rest)
                .putLong(claim.content().high())
                .putLong(claim.content().low())
                .putLong(claim.caller().high())
                .putLong(claim.caller().low());
    }

    private static ByteBuffer start(char state, long owner, int rest) {
        return ByteBuffer.allocate(2 + Long.BYTES + rest)
                .put(VERSION)
                .put((byte) state)
                .putLong(owner);
    }

    private static long life(Claim claim) {
        return claim.times().lease() + claim.times().doubt();
    }

    private static Step byOwner(char letter, Claim claim, long time) {
        return new Step(
                letter, key(claim.id()), time, start('R', claim.owner(), 0).array());
    }
}
