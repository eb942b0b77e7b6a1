package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore.Unfinished;
import dev.idem.store.Label;
import java.time.Instant;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;

/** Pins what is stored for a journal. A later release must still read these bytes, so never change them. */
class JournalCodecTest {
    private static final Digest ID = new Digest(1, 2);
    private static final Journal JOURNAL = new Journal("n", "op", true, 3, false, 0, new byte[] {7, 8});
    private static final JournalEntry ENTRY = JournalEntry.of(ID, JOURNAL, 0x51, 0x52, 1, 0x53, 0x54);

    private static final String RUNNING = longs(0x11, 0x21, 0x22, 0x31, 0x32, 0x42, 0x43, 0);
    private static final String ENTRY_BYTES = longs(0x54, 0x52) + "0101" + longs(0x51, 0x53, 1, 2) + "6e0a6f70";
    private static final String JOURNAL_BYTES = "00000003" + longs(0) + "0036" + ENTRY_BYTES + "0708";
    private static final String WITH_STEPS = "0153" + RUNNING + "0007" + "730a620a630a64" + JOURNAL_BYTES;

    @Test
    void aRecordHasItsLabelAndThenItsJournal() {
        assertThat(stored(claimIn("s"))).isEqualTo(WITH_STEPS);
        assertThat(stored(claimIn("n"))).isEqualTo("014a" + RUNNING + "0007" + "6e0a620a630a64" + JOURNAL_BYTES);
    }

    @Test
    void aStoredRecordGivesBackItsClaimItsJournalAndItsEntry() {
        JournalCodec.Stored read =
                requireNonNull(JournalCodec.readingIn(HexFormat.of().parseHex(longs(0x61) + "01" + WITH_STEPS))
                        .stored());

        Journal journal = new Journal("n", "op", true, 3, false, Journal.SAME_DUE, new byte[] {7, 8});
        assertThat(read.entry()).isEqualTo(ENTRY);
        assertThat(read.unfinished())
                .usingRecursiveComparison()
                .isEqualTo(new Unfinished(claimIn("s").lapsed().with(journal), true, 0x10, Instant.ofEpochMilli(0x52)));
    }

    @Test
    void anEntryIsTwoMembersOfASortedSet() {
        RedisCommand add = JournalIndexCodec.add(ENTRY);

        assertThat(add.key).asString(UTF_8).isEqualTo("idem:open:{fsdwbg}:journals:n");
        assertThat(hex(add.payload))
                .isEqualTo("0043" + "6400026f70" + longs(0x52) + ENTRY_BYTES + "0043" + "7000026f70" + longs(0x51)
                        + ENTRY_BYTES);
    }

    @Test
    void anEntryInDoubtIsInTwoOtherSectionsWithTheLatestFirst() {
        JournalEntry parked = new JournalEntry(ID, "n", "op", false, true, 0x51, 0x52, 1, 0x53, 0x54);
        String bytes = longs(0x54, 0x52) + "0201" + longs(0x51, 0x53, 1, 2) + "6e0a6f70";

        assertThat(hex(JournalIndexCodec.add(parked).payload))
                .isEqualTo(
                        "0042" + "7800010a" + "7fffffffffffffad" + bytes + "0043" + "7100026f70" + longs(0x51) + bytes);
    }

    private static Claim claimIn(String namespace) {
        Claim.Times times = new Claim.Times(0x41, 0x42, 0x43);
        Label label = new Label(namespace, "b", "c", "d");
        return new Claim(ID, 0x11, new Digest(0x21, 0x22), new Digest(0x31, 0x32), false, false, times, label)
                .with(JOURNAL);
    }

    private static String stored(Claim claim) {
        RedisCommand draft =
                new RedisCommand(Operation.CLAIM_WITH_JOURNAL, RecordCodec.key(ID), JournalCodec.running(claim), 1);
        return hex(JournalCodec.withEntry(draft, JOURNAL, ENTRY).payload);
    }

    private static String longs(Object... numbers) {
        return "%016x".repeat(numbers.length).formatted(numbers);
    }

    private static String hex(byte[] bytes) {
        return HexFormat.of().formatHex(bytes);
    }
}
