package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.Arrays;
import java.util.HexFormat;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

@PropertyDefaults(tries = 200)
class RecordCodecTest {
    private static final Claim CLAIM = new Claim(
            new Digest(-1, 0),
            0x11,
            new Digest(0x21, 0x22),
            new Digest(0x31, 0x32),
            false,
            false,
            new Claim.Times(0x41, 0x42, 0x43),
            new Label("a", "b", "c", "d"));

    @Test
    void keysAndRecordsHaveTheBytesOfFormatOne() {
        String identity = "%016x".repeat(5).formatted(0x11, 0x21, 0x22, 0x31, 0x32);
        String times = "%016x".repeat(3).formatted(0x42, 0x43, 0);

        assertThat(RecordCodec.key(CLAIM.id())).asString(US_ASCII).isEqualTo("idem:__________8AAAAAAAAAAA");
        assertThat(RecordCodec.counterKey(63)).asString(US_ASCII).isEqualTo("idem:counter:63");
        assertThat(hex(RecordCodec.issued())).isEqualTo("0149");
        assertThat(hex(RecordCodec.running(CLAIM))).isEqualTo("0152" + identity + times + "610a620a630a64");
        assertThat(hex(RecordCodec.done(CLAIM, new byte[] {7}))).isEqualTo("0144" + identity + "07");
    }

    @Test
    void theScriptFindsEachFieldWhereTheCodecPutsIt() {
        byte[] running = RecordCodec.running(CLAIM);
        ByteBuffer record = ByteBuffer.wrap(running);

        assertThat(record.getLong(offset("OWNER"))).isEqualTo(0x11);
        assertThat(record.getLong(offset("CONTENT"))).isEqualTo(0x21);
        assertThat(record.getLong(offset("CALLER"))).isEqualTo(0x31);
        assertThat(record.getLong(offset("DOUBT_MILLIS"))).isEqualTo(0x42);
        assertThat(record.getLong(offset("TTL_MILLIS"))).isEqualTo(0x43);
        assertThat(record.getLong(offset("TOKEN_EXPIRY"))).isZero();
        assertThat(record.get(offset("LABEL"))).isEqualTo((byte) 'a');
        assertThat(RecordCodec.header(0x11)).isEqualTo(Arrays.copyOf(running, offset("CONTENT")));
    }

    @Property(seed = "1")
    void aDoneRecordGivesBackItsOwnerDigestsAndResult(@ForAll("claims") Claim claim, @ForAll byte[] result) {
        Found.Existing read = RecordCodec.readExisting(RecordCodec.done(claim, result));

        assertThat(read)
                .usingRecursiveComparison()
                .isEqualTo(
                        new Found.Existing(Found.State.DONE, claim.owner(), claim.content(), claim.caller(), result));
    }

    @Property(seed = "2")
    void anUnfinishedRecordHasNoResultAndIsInDoubtOnlyIfTheScriptSaysSo(@ForAll("claims") Claim claim) {
        byte[] record = RecordCodec.running(claim);
        Found.Existing running = RecordCodec.readExisting(record);
        record[1] = 'X';
        Found.Existing inDoubt = RecordCodec.readExisting(record);

        assertThat(running.state()).isEqualTo(Found.State.RUNNING);
        assertThat(inDoubt.state()).isEqualTo(Found.State.IN_DOUBT);
        assertThat(running.result()).isEmpty();
        assertThat(inDoubt.result()).isEmpty();
    }

    @Property(seed = "3")
    void aRecordInDoubtGivesBackTheClaimThatLeftIt(@ForAll("claims") Claim claim, @ForAll long leaseEnd) {
        byte[] record = RecordCodec.running(claim);
        byte[] reply = ByteBuffer.allocate(record.length + Long.BYTES)
                .put(record)
                .putLong(leaseEnd)
                .array();

        assertThat(RecordCodec.readDoubt(RecordCodec.key(claim.id()), reply))
                .isEqualTo(new Store.Doubt(claim.lapsed(), Instant.ofEpochMilli(leaseEnd)));
    }

    @Property(seed = "4")
    void everyKeyMatchesTheScanPatternAndHasNoHashTag(@ForAll("claims") Claim claim) {
        assertThat(RecordCodec.key(claim.id()))
                .asString(US_ASCII)
                .matches(RecordCodec.KEY_PATTERN.replace("?", "[^{}]"));
    }

    @Property(seed = "5")
    void aTruncatedRecordIsRefused(@ForAll @IntRange(max = 41) int length) {
        assertRefused(Arrays.copyOf(RecordCodec.done(CLAIM, new byte[0]), length));
    }

    @Test
    void aRecordOfALaterFormatIsRefused() {
        byte[] record = RecordCodec.done(CLAIM, new byte[0]);
        record[0] = 2;

        assertRefused(record);
    }

    @Provide
    Arbitrary<Claim> claims() {
        Arbitrary<Long> numbers = Arbitraries.longs();
        Arbitrary<String> texts = Arbitraries.strings().all().ofMaxLength(20);
        Arbitrary<Digest> digests = Combinators.combine(numbers, numbers).as(Digest::new);
        Arbitrary<Claim.Times> times =
                Combinators.combine(numbers, numbers, numbers).as(Claim.Times::new);
        Arbitrary<Label> labels =
                Combinators.combine(texts, texts, texts, texts).as(Label::new);
        return Combinators.combine(digests, numbers, digests, digests, times, labels)
                .as((id, owner, content, caller, time, label) ->
                        new Claim(id, owner, content, caller, false, false, time, label));
    }

    private static void assertRefused(byte[] record) {
        assertThat(RecordCodec.isDone(record)).isFalse();
        assertThatThrownBy(() -> RecordCodec.readExisting(record)).isInstanceOf(IdemException.StoreUnavailable.class);
    }

    /** Lua counts from 1. */
    private static int offset(String field) {
        return ScriptConstants.number(field) - 1;
    }

    private static String hex(byte[] bytes) {
        return HexFormat.of().formatHex(bytes);
    }
}
