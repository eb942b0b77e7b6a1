package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.store.Digest;
import java.io.IOException;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.http.MediaType;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;

class RequestContentTest {

    @Test
    void theMethodAndThePathAreContent() {
        assertThat(List.of(content("POST", "/a"), content("PUT", "/a"), content("POST", "/b")))
                .extracting(RequestContent::finish)
                .doesNotHaveDuplicates();
    }

    @Test
    void jsonIsComparedByItsValuesWithoutTheIgnoredFields() throws IOException {
        Digest first = body("application/json", "{\"a\":1,\"b\":2,\"sentAt\":1}".getBytes(UTF_8));

        assertThat(body("application/problem+json", "{ \"sentAt\":9, \"b\":2, \"a\":1 }".getBytes(UTF_8)))
                .isEqualTo(first);
        assertThat(body("application/json", "{\"a\":1,\"b\":3,\"sentAt\":1}".getBytes(UTF_8)))
                .isNotEqualTo(first);
    }

    @Test
    void jsonIsReadInItsDeclaredCharset() throws IOException {
        assertThat(body("application/json;charset=ISO-8859-1", "\"café\"".getBytes(ISO_8859_1)))
                .isEqualTo(body("application/json", "\"café\"".getBytes(UTF_8)));
    }

    @Test
    void aBodyOfAnotherOrAMalformedTypeIsComparedByItsBytes() throws IOException {
        Digest first = body("text/plain", "[1]".getBytes(UTF_8));

        assertThat(body("not a type", "[1]".getBytes(UTF_8))).isEqualTo(first);
        assertThat(body("text/plain", "[ 1 ]".getBytes(UTF_8))).isNotEqualTo(first);
    }

    @Test
    void aBodyInAFileHasTheDigestOfOneInMemoryInAnyCharsetEvenIfItIsDamaged() throws IOException {
        Random random = new Random(1);
        String json = "{'sentAt':1,'b':'%s','a':[1.50,{}]}".replace('\'', '"').formatted("书é😀x".repeat(2500));
        for (String charset :
                List.of("UTF-8", "UTF-16", "GBK", "GB18030", "Shift_JIS", "Big5", "EUC-KR", "ISO-8859-1", "US-ASCII")) {
            for (int damaged = 0; damaged < 20; damaged++) {
                byte[] whole = json.getBytes(Charset.forName(charset));
                byte[] bytes = Arrays.copyOf(whole, whole.length - (damaged % 4 == 3 ? 40 : 0));
                random.ints(damaged * 5L, 0, bytes.length)
                        .forEach(at -> bytes[at] = (byte) (128 + random.nextInt(128)));
                String type = (damaged == 1 ? "text/plain" : "application/json") + ";charset=" + charset;
                RequestContent spooled = content("POST", "/");
                try (Buffers buffers = new Buffers(BufferLimits.of(100_000L, 1 << 20, 1 << 20), Runnable::run)) {
                    Spool spool = buffers.spool();
                    spool.append(bytes, 0, bytes.length);
                    spooled.body(MediaType.parseMediaType(type), spool, buffers);
                }

                assertThat(spooled.finish().current())
                        .as("%s, %d", charset, damaged)
                        .isEqualTo(body(type, bytes));
            }
        }
    }

    @Test
    void theOrderOfParametersCountsOnlyAmongTheValuesOfOneName() {
        Digest first = query("a=1&a=2&b=3");

        assertThat(query("b=3&sentAt=9&a=1&a=2")).isEqualTo(first);
        assertThat(query("a=2&a=1&b=3")).isNotEqualTo(first);
    }

    @Test
    void aNameDoesNotRunIntoItsValue() {
        assertThat(query("ab=c")).isNotEqualTo(query("a=bc"));
    }

    /** Starts the digest of a request whose handler ignores {@code sentAt}. */
    static RequestContent content(String method, String path) {
        Set<String> ignored = Set.of("sentAt");
        return new RequestContent(ignored, IgnoredFields.of(ignored), method, path);
    }

    private static Digest body(String type, byte[] body) throws IOException {
        RequestContent content = content("POST", "/");
        content.body(RequestContent.mediaType(type), body);
        return content.finish().current();
    }

    private static Digest query(String query) {
        MultiValueMap<String, String> parameters = new LinkedMultiValueMap<>();
        for (String pair : query.split("&", -1)) {
            String[] parts = pair.split("=", -1);
            parameters.add(parts[0], parts[1]);
        }
        RequestContent content = content("POST", "/");
        content.parameters(parameters);
        return content.finish().current();
    }
}
