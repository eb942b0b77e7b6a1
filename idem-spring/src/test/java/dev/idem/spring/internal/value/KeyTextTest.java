package dev.idem.spring.internal.value;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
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
}
