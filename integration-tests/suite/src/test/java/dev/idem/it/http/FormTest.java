package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.net.http.HttpRequest;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.multipart.MultipartFile;

/** Forms and uploads to handlers that answer with a body. */
class FormTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Desk.class)
            .set("idem.token.field", "ticket")
            .set("spring.servlet.multipart.max-file-size", -1)
            .set("spring.servlet.multipart.max-request-size", -1));

    private static final String FORM = "application/x-www-form-urlencoded";

    @RestController
    static class Desk {
        @PostMapping("/form")
        @Idempotent
        String form(@RequestParam String name, @RequestParam(required = false) MultipartFile file) {
            return name + " " + (file == null ? 0 : file.getSize());
        }

        @PostMapping("/raw")
        @Idempotent
        long raw(InputStream body) throws IOException {
            return body.transferTo(OutputStream.nullOutputStream());
        }
    }

    private final Http request =
            Http.post(APPS.on(Backend.MEMORY).port(), "/form").user("alice");
    private final String key = UUID.randomUUID().toString();

    @Test
    void aFormIsComparedByItsFieldsAndMayCarryItsToken() {
        assertThat(request.key(key).body(FORM, "name=a+b&x=1").send().toString())
                .isEqualTo("200 a b 0");
        assertThat(request.key(key).body(FORM, "x=1&name=a%20b&_csrf=2").send().outcome())
                .isEqualTo("200 replayed");
        assertThat(request.key(key).body(FORM, "name=a+b&x=2").send().outcome()).isEqualTo("422 key-reused");

        Http byToken =
                request.body(FORM, "name=a&ticket=" + APPS.on(Backend.MEMORY).token("alice"));
        assertThat(List.of(byToken.send().outcome(), byToken.send().outcome())).containsExactly("200", "409 duplicate");
    }

    @Test
    void anUploadIsComparedByEachByteButNotByItsBoundary() {
        assertThat(upload("one", "abc").toString()).isEqualTo("200 a 3");
        assertThat(upload("two", "abc").outcome()).isEqualTo("200 replayed");
        assertThat(upload("one", "abd").outcome()).isEqualTo("422 key-reused");
    }

    @Test
    @Tag("once")
    void aBodyLargerThanTheHeapIsGuarded() {
        List<byte[]> megabytes = new ArrayList<>(Collections.nCopies(300, new byte[1 << 20]));
        Supplier<Http.Reply> send = () -> request.path("/raw")
                .key(key)
                .body(
                        "application/octet-stream",
                        HttpRequest.BodyPublishers.ofInputStream(
                                () -> new SequenceInputStream(Collections.enumeration(megabytes.stream()
                                        .map(ByteArrayInputStream::new)
                                        .toList()))))
                .send();

        assertThat(send.get().toString()).isEqualTo("200 " + (300 << 20));
        megabytes.set(299, "x".repeat(1 << 20).getBytes(US_ASCII));
        assertThat(send.get().outcome()).isEqualTo("422 key-reused");
    }

    private Http.Reply upload(String boundary, String bytes) {
        String part = "--" + boundary + "\r\nContent-Disposition: form-data; name=";
        String body = part + "\"name\"\r\n\r\na\r\n" + part + "\"file\"; filename=\"f\"\r\n\r\n" + bytes + "\r\n--"
                + boundary + "--\r\n";
        return request.key(key)
                .body("multipart/form-data; boundary=" + boundary, body)
                .send();
    }
}
