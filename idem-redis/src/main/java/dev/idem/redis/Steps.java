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

    private static final byte VERSION = 1;
    private static final int STEP_HEAD = 17;
    private static final int RECORD_HEAD = 42;
    private static final int OWNER_HEAD = 10;

    private Steps() {}

    /** The alphabet has no braces, so no key has a hash tag. */
    static byte[] key(Digest id) {
        return (PREFIX + Base64.getUrlEncoder().withoutPadding().encodeToString(id.bytes())).getBytes(US_ASCII);
    }

    static byte[] counterKey(int counter) {
        return (PREFIX + "counter:" + counter).getBytes(US_ASCII);
    }

    static byte[] increment() {
        return step('f', 0, 0, 0).array();
    }

    static byte[] issue(long ttl) {
        return step('i', ttl, 0, 0).array();
    }

    static byte[] claim(Claim claim) {
        return running(claim.token() ? 't' : 'c', claim, 0).array();
    }

    static byte[] takeOver(Claim claim, long previousOwner) {
        return running('o', claim, Long.BYTES).putLong(previousOwner).array();
    }

    static byte[] spend(Claim claim) {
        return head(step('s', 0, 0, RECORD_HEAD), 'D', claim).array();
    }

    static byte[] complete(Claim claim, byte[] result) {
        return head(step('d', claim.times().ttl(), 0, RECORD_HEAD + result.length), 'D', claim)
                .put(result)
                .array();
    }

    static byte[] renew(Claim claim) {
        return byOwner('n', claim.times().lease(), claim.times().doubt(), claim);
    }

    static byte[] release(Claim claim) {
        return byOwner('r', claim.token() ? 1 : 0, 0, claim);
    }

    static byte[] rewrite(Claim claim) {
        return byOwner('w', 0, 0, claim);
    }

    static byte[] readIfInDoubt() {
        return step('q', 0, 0, 0).array();
    }

    /** Makes a claim's step also ask whether the server has a replica. */
    static byte[] askForReplicas(byte[] step) {
        step[0] = (byte) Character.toUpperCase(step[0]);
        return step;
    }

    static boolean isError(byte[] reply) {
        return reply.length > 0 && reply[0] == '!';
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
        byte[] result =
                Arrays.copyOfRange(record, state == Found.State.DONE ? RECORD_HEAD : record.length, record.length);
        return new Found.Existing(state, in.getLong(), Digest.read(in), Digest.read(in), result);
    }

    static Store.Doubt doubt(byte[] key, byte[] record) {
        byte[] id = Base64.getUrlDecoder().decode(Arrays.copyOfRange(key, PREFIX.length(), key.length));
        ByteBuffer in = ByteBuffer.wrap(record).position(2);
        long owner = in.getLong();
        Digest content = Digest.read(in);
        Digest caller = Digest.read(in);
        Instant since = Instant.ofEpochMilli(in.getLong());
        boolean token = in.getLong() != 0;
        Claim.Times times = new Claim.Times(0, 0, in.getLong());
        String[] text = UTF_8.decode(in).toString().split("\n", -1);
        Label label = new Label(text[0], text[1], text[2], text[3]);
        return new Store.Doubt(
                new Claim(Digest.read(ByteBuffer.wrap(id)), owner, content, caller, token, false, times, label), since);
    }

    private static ByteBuffer running(char letter, Claim claim, int spare) {
        Claim.Times times = claim.times();
        Label label = claim.label();
        // A label holds no control characters.
        byte[] text = String.join("\n", label.namespace(), label.operation(), label.caller(), label.key())
                .getBytes(UTF_8);
        ByteBuffer step = step(letter, times.lease(), times.doubt(), RECORD_HEAD + Long.BYTES + text.length + spare);
        return head(step, 'R', claim).putLong(times.ttl()).put(text);
    }

    private static byte[] byOwner(char letter, long first, long second, Claim claim) {
        return step(letter, first, second, OWNER_HEAD)
                .put(VERSION)
                .put((byte) 'R')
                .putLong(claim.owner())
                .array();
    }

    private static ByteBuffer head(ByteBuffer step, char state, Claim claim) {
        return step.put(VERSION)
                .put((byte) state)
                .putLong(claim.owner())
                .put(claim.content().bytes())
                .put(claim.caller().bytes());
    }

    private static ByteBuffer step(char letter, long first, long second, int rest) {
        return ByteBuffer.allocate(STEP_HEAD + rest)
                .put((byte) letter)
                .putLong(first)
                .putLong(second);
    }
}
