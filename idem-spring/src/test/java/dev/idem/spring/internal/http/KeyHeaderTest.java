package dev.idem.spring.internal.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import java.util.List;
import java.util.Objects;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

class KeyHeaderTest {

    @Provide
    Arbitrary<String> keys() {
        return Arbitraries.strings()
                .withCharRange(' ', '~')
                .ofMinLength(1)
                .ofMaxLength(255)
                .filter(key -> !key.isBlank());
    }

    @Provide
    Arbitrary<String> noise() {
        return Arbitraries.strings().withChars("\"\\; ,a\té").ofMaxLength(8);
    }

    @Property(seed = "1", tries = 200)
    void everyKeySurvivesQuoting(@ForAll("keys") String key) {
        String quoted = '"' + key.replace("\\", "\\\\").replace("\"", "\\\"") + '"';

        assertThat(parse(quoted, " " + quoted + ";a=1")).isEqualTo(key);
    }

    @Property(seed = "2")
    void anyHeaderIsAPrintableKeyOrAbsentOrRefused(@ForAll("noise") String header) {
        try {
            assertThat(Objects.requireNonNullElse(parse(header), "absent"))
                    .matches("[ -~]{1,255}")
                    .isNotBlank();
        } catch (IdemException e) {
            assertThat(e.code()).isEqualTo("key-invalid");
        }
    }

    @Test
    void blankLinesHoldNoKey() {
        assertThat(parse(" ", "\"\"")).isNull();
        assertThat(parse("", "order-1")).isEqualTo("order-1");
    }

    @Test
    void twoLinesMustHoldTheSameKey() {
        assertThat(parse("order-1", "\"order-1\"")).isEqualTo("order-1");
        assertThatThrownBy(() -> parse("order-1", "order-2")).isInstanceOf(IdemException.KeyInvalid.class);
    }

    @Test
    void aMalformedOrOverlongKeyIsRefusedAndNotIgnored() {
        assertThat(parse("k".repeat(255))).hasSize(255);
        for (String header : List.of("k".repeat(256), "\"open", "\"a\"b", "\"a\\n\"", "café", "a\tb")) {
            assertThatThrownBy(() -> parse(header), "%s", header).isInstanceOf(IdemException.KeyInvalid.class);
        }
    }

    private static String parse(String... lines) {
        return KeyHeader.parse(List.of(lines));
    }
}
