package dev.idem.it.http;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** The server's own limits on a form apply to a guarded handler as they do to any other. */
@Tag("wide")
class FormLimitsTest {
    @RegisterExtension
    static final WebApps TIGHT = limitedTo(20, "1KB");

    @RegisterExtension
    static final WebApps WIDE = limitedTo(20_000, "4MB");

    @RestController
    static class Forms {
        @PostMapping("/plain/fields")
        String fields(HttpServletRequest request) {
            return "values: "
                    + request.getParameterMap().values().stream()
                            .mapToInt(values -> values.length)
                            .sum();
        }

        @PostMapping("/guarded/fields")
        @Idempotent
        String guardedFields(HttpServletRequest request) {
            return fields(request);
        }

        @PostMapping("/plain/bytes")
        String bytes(HttpServletRequest request) throws IOException {
            return "bytes: " + request.getInputStream().readAllBytes().length;
        }

        @PostMapping("/guarded/bytes")
        @Idempotent
        String guardedBytes(HttpServletRequest request) throws IOException {
            return bytes(request);
        }
    }

    @RestController
    static class ReactiveForms {
        @PostMapping("/plain/fields")
        Mono<String> fields(ServerWebExchange exchange) {
            return exchange.getFormData()
                    .map(form -> "values: "
                            + form.values().stream().mapToInt(List::size).sum());
        }

        @PostMapping("/guarded/fields")
        @Idempotent
        Mono<String> guardedFields(ServerWebExchange exchange) {
            return fields(exchange);
        }

        @PostMapping("/plain/bytes")
        Mono<String> bytes(ServerHttpRequest request) {
            return DataBufferUtils.join(request.getBody()).map(buffer -> {
                int length = buffer.readableByteCount();
                DataBufferUtils.release(buffer);
                return "bytes: " + length;
            });
        }

        @PostMapping("/guarded/bytes")
        @Idempotent
        Mono<String> guardedBytes(ServerHttpRequest request) {
            return bytes(request);
        }
    }

    @OnEachServer
    void aFormAtOrOverTheServersLimitsGetsTheSameAnswer(Web server) {
        Map<String, BodyPublisher> forms = Map.of(
                "19 fields", BodyPublishers.ofString(fields(19)),
                "20 fields", BodyPublishers.ofString(fields(20)),
                "21 fields", BodyPublishers.ofString(fields(21)),
                "one name 30 times", BodyPublishers.ofString("a=1&".repeat(30)),
                "1024 bytes", BodyPublishers.ofString(bytes(1024)),
                "1025 bytes", BodyPublishers.ofString(bytes(1025)),
                "2000 bytes in chunks", BodyPublishers.fromPublisher(BodyPublishers.ofString(bytes(2000))));
        int port = TIGHT.on(server).port();

        Map<String, String> unguarded = answers(port, "/plain", forms);

        assertThat(unguarded.get("1024 bytes as fields")).startsWith("values");
        assertThat(unguarded.get("1025 bytes as fields")).isNotEqualTo(unguarded.get("1024 bytes as fields"));
        assertThat(answers(port, "/guarded", forms)).containsExactlyEntriesOf(unguarded);
    }

    @OnEachServer
    void limitsThatTheApplicationHasRaisedHold(Web server) {
        Map<String, BodyPublisher> forms = Map.of(
                "many", BodyPublishers.ofString(fields(12_000)), "long", BodyPublishers.ofString(bytes(3 << 20)));
        int port = WIDE.on(server).port();

        Map<String, String> unguarded = answers(port, "/plain", forms);

        assertThat(unguarded.values()).allMatch(answer -> answer.matches("(values|bytes): \\d+"));
        assertThat(answers(port, "/guarded", forms)).containsExactlyEntriesOf(unguarded);
    }

    private static WebApps limitedTo(int fields, String size) {
        return new WebApps(server -> Backend.MEMORY
                .setup(server == Web.NETTY ? ReactiveForms.class : Forms.class)
                .with(server == Web.JETTY ? "jetty" : "")
                // Netty drops a connection whose body it has not read, and the client would try to use it again.
                .set("server.netty.max-keep-alive-requests", 1)
                .set("server.tomcat.max-parameter-count", fields)
                .set("server.tomcat.max-http-form-post-size", size)
                .set("server.jetty.max-form-keys", fields)
                .set("server.jetty.max-http-form-post-size", size)
                .set("spring.http.codecs.max-in-memory-size", size));
    }

    private static Map<String, String> answers(int port, String handler, Map<String, BodyPublisher> forms) {
        Map<String, String> answers = new TreeMap<>();
        forms.forEach((name, form) -> {
            for (String reading : List.of("fields", "bytes")) {
                Http.Reply reply = Http.post(port, handler + "/" + reading + "?q=1")
                        .user("alice")
                        .key(UUID.randomUUID().toString())
                        .body("application/x-www-form-urlencoded", form)
                        .send();
                answers.put(name + " as " + reading, reply.status() == 200 ? reply.body() : "status " + reply.status());
            }
        });
        return answers;
    }

    private static String fields(int count) {
        return IntStream.range(0, count).mapToObj(i -> "f" + i + "=1").collect(joining("&"));
    }

    private static String bytes(int length) {
        return "a=" + "x".repeat(length - 2);
    }
}
