package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.codec.multipart.FilePart;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RequestPart;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Forms and uploads. On the servlet containers they pass Spring Security's CSRF filter, which reads them first. */
class FormTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> (server == Web.NETTY
                    ? Backend.MEMORY.setup(ReactiveDesk.class)
                    : Backend.MEMORY.setup(Desk.class).with("security"))
            .set("idem.token.field", "ticket")
            .set("spring.webflux.multipart.max-disk-usage-per-part", -1)
            .set("spring.servlet.multipart.max-file-size", -1)
            .set("spring.servlet.multipart.max-request-size", -1));

    private static final String FORM = "application/x-www-form-urlencoded";

    @RestController
    static class Desk {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) throws Exception {
            return http.authorizeHttpRequests(requests -> requests.anyRequest().permitAll())
                    .csrf(csrf -> csrf.ignoringRequestMatchers("/raw"))
                    .build();
        }

        @GetMapping("/csrf")
        String csrf(CsrfToken token) {
            return token.getToken();
        }

        @PostMapping({"/form", "/upload"})
        @Idempotent
        String form(@RequestParam String name, @RequestParam(required = false) MultipartFile file) throws IOException {
            return name + " " + (file == null ? 0 : file.getInputStream().transferTo(OutputStream.nullOutputStream()));
        }

        @PostMapping("/raw")
        @Idempotent
        long raw(InputStream body) throws IOException {
            return body.transferTo(OutputStream.nullOutputStream());
        }
    }

    record Named(String name) {}

    @RestController
    static class ReactiveDesk {
        /**
         * It answers later, since Reactor Netty can stop reading a connection on which a request is answered at once just
         * after one that was answered from another thread. That is its issue 4361, and happens without Idem too.
         */
        @GetMapping("/csrf")
        Mono<String> csrf() {
            return Mono.delay(Duration.ofMillis(1))
                    .map(unused -> UUID.randomUUID().toString());
        }

        @PostMapping("/form")
        @Idempotent
        String form(@ModelAttribute Named form) {
            return form.name() + " 0";
        }

        @PostMapping("/upload")
        @Idempotent
        Mono<String> upload(@RequestPart String name, @RequestPart FilePart file) {
            return size(file.content()).map(size -> name + " " + size);
        }

        @PostMapping("/raw")
        @Idempotent
        Mono<Long> raw(ServerWebExchange exchange) {
            return size(exchange.getRequest().getBody());
        }

        private static Mono<Long> size(reactor.core.publisher.Flux<DataBuffer> bytes) {
            return bytes.reduce(0L, (sum, buffer) -> {
                long total = sum + buffer.readableByteCount();
                DataBufferUtils.release(buffer);
                return total;
            });
        }
    }

    private final String key = UUID.randomUUID().toString();
    private String session = "";

    @OnEachServer
    void aFormIsComparedByItsFieldsAndMayCarryItsToken(Web server) {
        assertThat(form(server, "name=a+b&x=1", key).toString()).isEqualTo("200 a b 0");
        assertThat(form(server, "x=1&name=a%20b", key).outcome()).isEqualTo("200 replayed");
        assertThat(form(server, "name=a+b&x=2", key).outcome()).isEqualTo("422 key-reused");

        String byToken = "name=a&ticket=" + APPS.on(server).token("alice");
        assertThat(List.of(
                        form(server, byToken, "").outcome(),
                        form(server, byToken, "").outcome()))
                .containsExactly("200", "409 duplicate");
    }

    @OnEachServer
    void anUploadIsComparedByEachFieldAndByteButNotByItsBoundary(Web server) {
        assertThat(upload(server, "a", 0, "abc").toString()).isEqualTo("200 a 3");
        assertThat(upload(server, "a", 0, "abc").outcome()).isEqualTo("200 replayed");
        assertThat(upload(server, "a", 0, "abd").outcome()).isEqualTo("422 key-reused");
        assertThat(upload(server, "b", 0, "abc").outcome()).isEqualTo("422 key-reused");
    }

    @OnEachServer
    void aBodyPastTheLimitForMemoryReachesTheHandlerWhole(Web server) {
        Http raw = Http.post(APPS.on(server).port(), "/raw").user("alice").key(key);

        assertThat(raw.body("application/octet-stream", stream("", 17, "a"))
                        .send()
                        .toString())
                .isEqualTo("200 " + ((17 << 20) + 1));
        assertThat(raw.body("application/octet-stream", stream("", 17, "b"))
                        .send()
                        .outcome())
                .isEqualTo("422 key-reused");
    }

    @OnEachServer
    @Tag("soak")
    void anUploadOfTwiceTheHeapIsGuarded(Web server) {
        assertThat(Runtime.getRuntime().maxMemory()).isLessThanOrEqualTo(256L << 20);
        assertThat(upload(server, "a", 500, "x").toString()).isEqualTo("200 a " + ((500 << 20) + 1));
        assertThat(upload(server, "a", 500, "x").outcome()).isEqualTo("200 replayed");
        assertThat(upload(server, "a", 500, "y").outcome()).isEqualTo("422 key-reused");
    }

    private Http.Reply form(Web server, String fields, String sentKey) {
        String csrf = csrf(server);
        return request(server, "/form")
                .key(sentKey)
                .body(FORM, fields + "&_csrf=" + csrf)
                .send();
    }

    private Http.Reply upload(Web server, String name, int megabytes, String end) {
        String boundary = UUID.randomUUID().toString();
        String part = "--" + boundary + "\r\nContent-Disposition: form-data; name=";
        String head = part + "\"_csrf\"\r\n\r\n" + csrf(server) + "\r\n" + part + "\"name\"\r\n\r\n" + name + "\r\n"
                + part + "\"file\"; filename=\"f\"\r\n\r\n";
        return request(server, "/upload")
                .key(key)
                .body(
                        "multipart/form-data; boundary=" + boundary,
                        stream(head, megabytes, end + "\r\n--" + boundary + "--\r\n"))
                .send();
    }

    /** Each is masked anew, so no two requests have the same. */
    private String csrf(Web server) {
        Http.Reply reply =
                request(server, "/csrf").with(HttpRequest.Builder::GET).send();
        session =
                Objects.requireNonNullElse(reply.header("Set-Cookie"), session).split(";", -1)[0];
        return reply.body();
    }

    private Http request(Web server, String path) {
        return Http.post(APPS.on(server).port(), path).user("alice").header("Cookie", session);
    }

    private static HttpRequest.BodyPublisher stream(String head, int megabytes, String tail) {
        List<byte[]> pieces = new ArrayList<>(Collections.nCopies(megabytes, new byte[1 << 20]));
        pieces.add(0, head.getBytes(US_ASCII));
        pieces.add(tail.getBytes(US_ASCII));
        return HttpRequest.BodyPublishers.ofInputStream(() -> new SequenceInputStream(Collections.enumeration(
                pieces.stream().map(ByteArrayInputStream::new).toList())));
    }
}
