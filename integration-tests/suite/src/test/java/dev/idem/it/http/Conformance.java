package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpRequest;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * The IETF draft (-09) on Idempotency-Key, by section, and Idem's own HTTP rules, on every kind of handler. What the
 * draft asks of clients is in {@code ClientTest}.
 */
abstract class Conformance {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server ->
            Backend.REDIS.setup(Orders.class, Errors.class).set("idem.documentation", "https://shop.example/keys"));

    @RestController
    static class Orders {
        private final Effects effects;

        Orders(Effects effects) {
            this.effects = effects;
        }

        @PostMapping({"/plain", "/plain/other"})
        @Idempotent(waitFor = "300ms")
        ResponseEntity<Effects.Done> plain(@RequestBody Effects.Job job) throws Exception {
            Effects.Done done = effects.make(job.stubId());
            return ResponseEntity.created(URI.create("/effects/" + done.id()))
                    .header("Set-Cookie", "seen=1")
                    .header("Tag", "a", "b")
                    .body(done);
        }

        @PostMapping({"/mono", "/mono/other"})
        @Idempotent(waitFor = "300ms")
        Mono<ResponseEntity<Effects.Done>> mono(@RequestBody Effects.Job job) {
            return Mono.fromCallable(() -> plain(job)).subscribeOn(Schedulers.boundedElastic());
        }

        @PostMapping({"/future", "/future/other"})
        @Idempotent(waitFor = "300ms")
        CompletableFuture<ResponseEntity<Effects.Done>> future(@RequestBody Effects.Job job) {
            return mono(job).toFuture();
        }

        @PostMapping("/plain/brief")
        @Idempotent(ttl = "300ms", required = false)
        int briefPlain(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/mono/brief")
        @Idempotent(ttl = "300ms", required = false)
        Mono<Integer> briefMono(@RequestBody Effects.Job job) {
            return Mono.fromCallable(() -> Stub.run(job.stubId()));
        }

        @PostMapping("/future/brief")
        @Idempotent(ttl = "300ms", required = false)
        CompletionStage<Integer> briefFuture(@RequestBody Effects.Job job) {
            return briefMono(job).toFuture();
        }
    }

    @RestControllerAdvice
    static class Errors {
        @ExceptionHandler(Exception.class)
        ResponseEntity<String> any(Exception thrown) {
            return ResponseEntity.status(502).body(thrown.getMessage() + UUID.randomUUID());
        }

        @ExceptionHandler(IdemException.TokenInvalid.class)
        ResponseEntity<String> token(IdemException refusal) {
            return ResponseEntity.status(418).body("our own " + refusal.code());
        }
    }

    private final App app;
    private final String path;
    private final Web server;
    private final Stub stub = Stub.plain();
    private final Http request;

    Conformance(Web server, String path) {
        this.app = APPS.on(server);
        this.path = path;
        this.server = server;
        this.request = app.keyed(path, stub);
    }

    @Test
    void s21TheKeyIsAStructuredFieldString() {
        assertThat(Stream.of("\"a \\\"%s\\\\\"", "\"a \\\"%s\\\\\";v=1", "a \"%s\\", "\"%s", "\"%s\\x\"")
                        .map(form -> request.key(form.replace("%s", stub.id()))
                                .send()
                                .outcome()))
                .containsExactly("201", "201 replayed", "201 replayed", "400 key-invalid", "400 key-invalid");
    }

    @Test
    void s22KeysMatchExactlyAndS24DifferentKeysAreDifferentRequests() {
        assertThat(Stream.of("k", "K", "k.")
                        .map(key -> request.key(key + stub.id()).send().outcome()))
                .containsOnly("201");
        assertThat(app.rows(stub)).isEqualTo(3);
    }

    @Test
    void s22AndS27AKeyWithAnotherPayloadIs422EachTimeWithoutTheFirstResult() {
        String id = request.send().field("id");
        Http other = request.json("{'stubId':'other'}");

        assertThat(List.of(other.send(), other.send(), request.path(path + "?x").send()))
                .allSatisfy(reply -> {
                    assertProblem(reply, "422 key-reused");
                    assertThat(reply.body()).doesNotContain(id);
                });
        assertThat(request.send().outcome()).isEqualTo("201 replayed");
    }

    @Test
    void s23AKeyExpires() {
        Http brief = request.path(path + "/brief");

        assertThat(brief.send().toString()).isEqualTo("200 1");
        await().until(() -> brief.send().toString().equals("200 2"));
    }

    @Test
    void s23S24AndS252TheExpiryAndTheFingerprintArePublished() throws IOException {
        assertThat(Files.readString(Path.of("../../docs/http.md")))
                .contains("## The same request")
                .containsPattern("kept for "
                        + app.bean(Idem.class).engine().defaultPolicy().ttl().toHours() + "\\s+hours");
    }

    @Test
    void s26TheFirstRequestIsProcessedAndARetryGetsItsResponse() {
        Http.Reply first = request.send();
        Http.Reply again = request.send();

        assertThat(List.of(first.outcome(), again.outcome())).containsExactly("201", "201 replayed");
        assertThat(again.body()).contains("\"run\":1").isEqualTo(first.body());
        for (String name : List.of("Location", "Content-Type", "Tag")) {
            assertThat(again.response().headers().allValues(name))
                    .isNotEmpty()
                    .isEqualTo(first.response().headers().allValues(name));
        }
        assertThat(first.header("Set-Cookie")).isEqualTo("seen=1");
        assertThat(again.header("Set-Cookie")).isNull();
    }

    @Test
    void s26AndS27AConcurrentRetryIs409() {
        Stub slow = Stub.blocking(run -> {});
        CompletableFuture<Http.Reply> first = app.keyed(path, slow).start();
        slow.awaitEntered();

        Http.Reply second = app.keyed(path, slow).send();
        slow.unblock();

        assertProblem(second, "409 in-progress");
        assertThat(second.header("Retry-After")).isEqualTo("1");
        assertThat(first.join().outcome()).isEqualTo("201");
    }

    @Test
    void s27AMissingKeyIs400UnlessItIsOptional() {
        assertProblem(app.post(path, stub).send(), "400 key-missing");
        Http optional = app.post(path + "/brief", stub);
        assertThat(List.of(optional.send().body(), optional.send().body())).containsExactly("1", "2");
    }

    @Test
    void s5AKeyIsItsCallersAndItsOperationsAlone() {
        assertThat(Stream.of(request, request.user("bob"), request.path(path + "/other"), request.user(""))
                        .map(each -> each.send().outcome()))
                .containsExactly("201", "201", "201", "401 caller-unknown");
    }

    @Test
    void fiftyAtOnceHaveOneEffect() {
        assertThat(Race.of(50, i -> request.send().outcome()))
                .containsOnlyOnce("201")
                .isSubsetOf("201", "201 replayed", "409 in-progress");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void aTokenIsGoodOnceAndOnlyAHandlerWrittenForARefusalReplacesIt() {
        Http byToken = app.post(path, stub).token(app.token("alice"));

        assertThat(byToken.user("bob").send().toString()).isEqualTo("418 our own token-invalid");
        assertThat(List.of(byToken.send().outcome(), byToken.send().outcome())).containsExactly("201", "409 duplicate");
    }

    @Test
    void anExceptionHandlersResponseIsReplayed() {
        Stub failing = Stub.of(Stub.failingOnce(new IllegalStateException("no")));
        Http.Reply first = app.keyed(path, failing).send();

        assertThat(first.toString()).startsWith("502 no");
        assertThat(app.keyed(path, failing).send().toString()).isEqualTo("502 replayed " + first.body());
    }

    @Test
    void aClientThatHangsUpNeitherFreesItsKeyNorLosesItsResponse() throws IOException {
        Stub slow = Stub.blocking(run -> {});
        String body = "{\"stubId\":\"" + slow.id() + "\"}";
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), app.port())) {
            socket.getOutputStream()
                    .write(("POST " + path + " HTTP/1.1\r\nHost: localhost\r\nuser-id: alice\r\nIDEMPOTENCY-KEY: "
                                    + slow.id() + "\r\nContent-Type: application/json\r\nContent-Length: "
                                    + body.length() + "\r\n\r\n" + body)
                            .getBytes(US_ASCII));
            slow.awaitEntered();
            socket.setSoLinger(true, 0);
        }

        assertThat(app.keyed(path, slow).send().outcome()).isEqualTo("409 in-progress");
        slow.unblock();
        await().untilAsserted(() ->
                assertThat(app.keyed(path, slow).send().toString()).startsWith("201 replayed {\"run\":1"));
        assertThat(slow.runs()).isEqualTo(1);
    }

    @Test
    void jsonThatTheApplicationReadsAsTheSameIsTheSame() {
        String json = "{\"stubId\":\"书" + stub.id() + "\"}";
        // WebFlux itself reads JSON in no other charset than Unicode's.
        String other = server == Web.NETTY ? "UTF-16BE" : "GBK";
        List<Http> forms = List.of(
                request.json("\uFEFF" + json),
                request.json("{\r\n 'stubId' : '\\u4e66" + stub.id() + "'\r\n}\r\n"),
                request.body(
                        "application/json;charset=" + other,
                        HttpRequest.BodyPublishers.ofString(json, Charset.forName(other))),
                request.body(
                        "application/json; Charset=\"utf-16\"",
                        HttpRequest.BodyPublishers.ofString(json, StandardCharsets.UTF_16)));

        assertThat(request.json(json).send().outcome()).isEqualTo("201");
        assertThat(forms).allSatisfy(form -> assertThat(form.send().outcome()).isEqualTo("201 replayed"));
        assertThat(request.json("[".repeat(2000) + "]".repeat(2000)).send().outcome())
                .isEqualTo("413 too-large");
    }

    private static void assertProblem(Http.Reply reply, String outcome) {
        assertThat(reply.outcome()).isEqualTo(outcome);
        assertThat(reply.header("Content-Type")).isEqualTo("application/problem+json");
        assertThat(reply.field("type")).isEqualTo("https://shop.example/keys#" + reply.field("code"));
        assertThat(List.of(reply.field("title"), reply.field("detail"))).doesNotContain("");
    }
}
