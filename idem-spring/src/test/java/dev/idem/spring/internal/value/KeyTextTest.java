package dev.idem.spring.internal.value;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Date;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.apache.avro.util.Utf8;
import org.apache.kafka.common.utils.Bytes;
import org.junit.jupiter.api.Test;

class KeyTextTest {

    /** The alphabet is tiny, so that lists would often have the same text if the escaping were wrong. */
    @Provide
    Arbitrary<List<List<String>>> differentLists() {
        Arbitrary<String> part =
                Arbitraries.strings().withChars(",\\").ofMinLength(1).ofMaxLength(3);
        return part.list().ofMinSize(1).ofMaxSize(3).list().uniqueElements().ofSize(40);
    }

    @Property(seed = "5", tries = 50)
    void differentListsNeverShareAKey(@ForAll("differentLists") List<List<String>> lists) {
        assertThat(lists.stream().map(KeyText::of)).doesNotHaveDuplicates();
    }

    /** These texts are part of stored ids. A change to one would make Idem forget the keys that it has seen. */
    @Test
    void eachKindOfValueHasAFixedText() {
        assertThat(KeyText.of(Optional.of(42L))).isEqualTo("42");
        assertThat(KeyText.of(new byte[] {1, -1})).isEqualTo("01ff");
        assertThat(KeyText.of(new BigDecimal("1.50"))).isEqualTo("1.5");
        assertThat(KeyText.of(ChronoUnit.HALF_DAYS)).isEqualTo("HALF_DAYS");
        assertThat(KeyText.of(new int[] {2, 1})).isEqualTo("2,1");
        assertThat(KeyText.of(List.of("b,c", "a"))).isEqualTo("b\\,c,a");
        assertThat(KeyText.of(new LinkedHashSet<>(List.of("b", "a")))).isEqualTo("a,b");
    }

    @Test
    void aValueWithAMissingOrBlankPartIsNoKey() {
        assertThat(Arrays.asList(null, " ", Optional.empty(), new byte[0], List.of(), Arrays.asList("a", null)))
                .allSatisfy(value -> assertThat(KeyText.of(value)).isNull());
    }

    @Test
    void anObjectWithoutATextOfItsOwnIsRefused() {
        assertThatThrownBy(() -> KeyText.of(List.of(new Object()))).hasMessageContaining("No key can be made");
    }

    record Pair(String first, List<String> rest) {}

    record Reading(String sensor, long number) {}

    static final class Phone {
        final String number;

        Phone(String number) {
            this.number = number;
        }

        @Override
        public String toString() {
            return "138****";
        }
    }

    @Provide
    Arbitrary<List<Pair>> differentRecords() {
        Arbitrary<String> part = Arbitraries.of("", " ", ",", "[", "]", "\\", "\\0", "null", ", rest=[")
                .injectNull(0.1);
        return Combinators.combine(part, part.list().ofMaxSize(2).injectNull(0.1))
                .as(Pair::new)
                .list()
                .uniqueElements()
                .ofSize(60);
    }

    @Property(seed = "14", tries = 50)
    void differentRecordsNeverShareAKey(@ForAll("differentRecords") List<Pair> records) {
        assertThat(records.stream().map(KeyText::of)).doesNotContainNull().doesNotHaveDuplicates();
    }

    @Test
    @SuppressWarnings("JavaUtilDate")
    void valuesWhoseOwnTextLeavesSomethingOutHaveAFixedTextThatDoesNot() {
        ByteBuffer buffer = ByteBuffer.wrap(new byte[] {0, 1, -1}).position(1);

        assertThat(Stream.of(buffer, buffer, ByteString.copyFrom(new byte[] {1, -1}), Bytes.wrap(new byte[] {1, -1}))
                        .map(KeyText::of))
                .containsOnly("01ff");
        assertThat(KeyText.of(new Date(200))).isEqualTo("1970-01-01T00:00:00.200Z");
        assertThat(KeyText.of(Timestamp.from(Instant.ofEpochSecond(0, 1)))).isEqualTo("1970-01-01T00:00:00.000000001Z");
        assertThat(KeyText.of(new Phone("1380001"))).isEqualTo("1380001");
        assertThat(KeyText.of(new Utf8("a"))).isEqualTo("a");
    }

    @Test
    void aRecordOfPlainValuesHasTheTextThatItHadInFormat1() {
        assertThat(KeyText.of(new Reading("a", 1)))
                .isEqualTo(Format1KeyText.of(new Reading("a", 1)))
                .isEqualTo("Reading[sensor=a, number=1]");
    }
}
