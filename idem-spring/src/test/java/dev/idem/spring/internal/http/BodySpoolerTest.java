package dev.idem.spring.internal.http;

import static dev.idem.spring.internal.http.RequestContentTest.content;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.springframework.http.MediaType.APPLICATION_JSON;
import static org.springframework.http.MediaType.APPLICATION_OCTET_STREAM;

import dev.idem.IdemException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class BodySpoolerTest {
    private static final int LIMIT = 16;
    private static final int UNDECLARED = -1;

    @Property(seed = "4", tries = 200)
    void anUploadKeepsItsBytesAndDigestWhateverItsSizeAndDeclaredLength(
            @ForAll @Size(max = 2 * LIMIT) byte[] body,
            @ForAll @IntRange(min = UNDECLARED, max = 2 * LIMIT) int declared)
            throws IOException {
        RequestContent inMemory = content("POST", "/");
        inMemory.body(APPLICATION_OCTET_STREAM, body);
        RequestContent spooled = content("POST", "/");

        try (InputStream kept =
                BodySpooler.keep(new ByteArrayInputStream(body), APPLICATION_OCTET_STREAM, declared, LIMIT, spooled)) {
            assertThat(kept.readAllBytes()).isEqualTo(body);
        }
        assertThat(spooled.finish()).isEqualTo(inMemory.finish());
    }

    @Test
    void jsonMayReachTheLimitButNotPassItWhateverLengthWasDeclared() throws IOException {
        for (int declared : new int[] {UNDECLARED, 0, LIMIT - 1, LIMIT}) {
            assertThat(keepJson(json(LIMIT), declared)).hasSameContentAs(json(LIMIT));
            assertThatThrownBy(() -> keepJson(json(LIMIT + 1), declared)).isInstanceOf(IdemException.TooLarge.class);
        }
    }

    @Test
    void jsonPastTheLimitIsReadNoFurtherThanItTakesToKnow() {
        ByteArrayInputStream declared = json(1000);
        ByteArrayInputStream undeclared = json(1000);

        assertThatThrownBy(() -> keepJson(declared, 1000)).isInstanceOf(IdemException.TooLarge.class);
        assertThatThrownBy(() -> keepJson(undeclared, UNDECLARED)).isInstanceOf(IdemException.TooLarge.class);

        assertThat(declared.available()).isEqualTo(1000);
        assertThat(undeclared.available()).isEqualTo(1000 - LIMIT - 1);
    }

    private static InputStream keepJson(InputStream sent, int declared) throws IOException {
        return BodySpooler.keep(sent, APPLICATION_JSON, declared, LIMIT, content("POST", "/"));
    }

    private static ByteArrayInputStream json(int size) {
        return new ByteArrayInputStream(('"' + "x".repeat(size - 2) + '"').getBytes(UTF_8));
    }
}
