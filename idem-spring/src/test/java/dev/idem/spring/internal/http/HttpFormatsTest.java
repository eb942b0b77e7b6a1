package dev.idem.spring.internal.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.IdemException;
import java.util.List;
import java.util.Objects;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;

class HttpFormatsTest {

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

    @Property(seed = "1")
    void everyKeySurvivesQuoting(@ForAll("keys") String key) {
        String quoted = '"' + key.replace("\\", "\\\\").replace("\"", "\\\"") + '"';

        assertThat(KeyHeader.parse(List.of(quoted, " " + quoted + ";a=1"))).isEqualTo(key);
    }

    @Property(seed = "2")
    void anyHeaderIsAPrintableKeyOrAbsentOrRefused(@ForAll("noise") String header) {
        try {
            assertThat(Objects.requireNonNullElse(KeyHeader.parse(List.of(header)), "absent"))
                    .matches("[ -~]{1,255}")
                    .isNotBlank();
        } catch (IdemException e) {
            assertThat(e.code()).isEqualTo("key-invalid");
        }
    }

    @Property(seed = "3", tries = 200)
    void aResponseSurvivesStorage(
            @ForAll @IntRange(min = 100, max = 599) int status,
            @ForAll List<String> values,
            @ForAll byte[] body,
            @ForAll boolean flag) {
        List<StoredResponse.Header> headers = values.stream()
                .map(value -> new StoredResponse.Header("Name", value, flag))
                .toList();
        StoredResponse response = new StoredResponse(status, headers, body, flag);

        assertThat(StoredResponse.decode(response.encode(), "op"))
                .usingRecursiveComparison()
                .isEqualTo(response);
    }
}
