package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.http.HttpRequest;
import java.nio.charset.Charset;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** What counts as the same request, and the limits on one. The store plays no part in these. */
class ContentTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Echo.class));

    private static final AtomicInteger RUNS = new AtomicInteger();

    private final String key = UUID.randomUUID().toString();

    @RestController
    static class Echo {

        @PostMapping("/echo")
        @Idempotent(ignore = {"sign", "meta.sentAt"})
        String echo(@RequestBody(required = false) byte[] body) {
            return RUNS.incrementAndGet() + " " + (body == null ? 0 : body.length);
        }

        @PostMapping("/bound")
        @Idempotent
        int bound(@RequestBody Object body) {
            return RUNS.incrementAndGet();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
                    {'a':{'b':1,'c':[1,2]},'d':2} | { 'd' : 2, 'a': {'c':[ 1,2 ], 'b':1} } | 200 replayed
                    {'a':1.0}                     | {'a':1.00}                             | 200 replayed
                    {'a':'é/'}                    | {'\\u0061':'\\u00E9\\/'}               | 200 replayed
                    {'a':1,'sign':'x'}            | {'sign':'y','a':1}                     | 200 replayed
                    {'meta':{'sentAt':1,'b':1}}   | {'meta':{'sentAt':2,'b':1}}            | 200 replayed
                    {'other':{'sign':1}}          | {'other':{'sign':2}}                   | 422 key-reused
                    {'a':[1,2]}                   | {'a':[2,1]}                            | 422 key-reused
                    {'id':9007199254740992}       | {'id':9007199254740993}                | 422 key-reused
                    {'a':1}                       | {'a':'1'}                              | 422 key-reused
                    {'a':1}                       | {'a':1,'b':null}                       | 422 key-reused
                    {'a':1,'a':2}                 | {'a':2,'a':1}                          | 422 key-reused
                    {'a':1                        | {'a':2                                 | 422 key-reused
                    """)
    void jsonIsComparedByItsMeaning(String first, String second, String outcome) {
        assertThat(echo().json(first).send().outcome()).isEqualTo("200");
        assertThat(echo().json(second).send().outcome()).isEqualTo(outcome);
    }

    @ParameterizedTest
    @CsvSource({
        "a=1&b=2, b=2&a=1, 200 replayed",
        "a=x+y, a=x%20y, 200 replayed",
        "a=1&sign=x, a=1&sign=y&_csrf=z, 200 replayed",
        "a=1&a=2, a=2&a=1, 422 key-reused",
        "a=1&b=2, a=1%26b%3D2, 422 key-reused"
    })
    void theQueryIsComparedByItsParameters(String first, String second, String outcome) {
        assertThat(echo().path("/echo?" + first).send().outcome()).isEqualTo("200");
        assertThat(echo().path("/echo?" + second).send().outcome()).isEqualTo(outcome);
    }

    @Test
    void aByteOrderMarkLineEndsAndTheCharsetMakeNoDifference() {
        String json = "{\"name\":\"书\"}";
        assertThat(echo().json(json).send().outcome()).isEqualTo("200");

        for (String charset : List.of("GBK", "UTF-16", "utf-8")) {
            byte[] bytes = json.getBytes(Charset.forName(charset));
            Http request =
                    echo().body("Application/JSON; charset=" + charset, HttpRequest.BodyPublishers.ofByteArray(bytes));
            assertThat(request.send().outcome()).isEqualTo("200 replayed");
        }
        assertThat(echo().json("\uFEFF{\r\n'name':\t'书'\r\n}\r\n").send().outcome())
                .isEqualTo("200 replayed");
    }

    @Test
    void aBodyOfAnotherTypeIsComparedByItsBytesAndReachesTheHandlerWhole() {
        assertThat(echo().body("text/plain", "{\"a\":1}").send().body()).endsWith(" 7");
        assertThat(echo().body("text/plain", "{\"a\": 1}").send().outcome()).isEqualTo("422 key-reused");
    }

    @Test
    void inputPastTheLimitsIsRefusedAndNothingRuns() {
        assertThat(Runtime.getRuntime().maxMemory()).isLessThanOrEqualTo(256L << 20);
        byte[] huge = ("[" + "1,".repeat(10 << 20) + "1]").getBytes(UTF_8);
        Http bound = echo().path("/bound");
        int before = RUNS.get();

        assertThat(outcomeOfUnread(huge, "Content-Length: " + huge.length, "")).startsWith("HTTP/1.1 413");
        assertThat(outcomeOfUnread(huge, "Transfer-Encoding: chunked", Integer.toHexString(huge.length) + "\r\n"))
                .startsWith("HTTP/1.1 413");
        assertThat(bound.json("[".repeat(100_000) + "]".repeat(100_000)).send().outcome())
                .isEqualTo("413 too-large");
        assertThat(bound.json("{'a':".repeat(100_000) + "1" + "}".repeat(100_000))
                        .send()
                        .outcome())
                .isEqualTo("413 too-large");
        for (String bad : List.of("k".repeat(256), "\"open", "\"a\" b", "a\tb")) {
            assertThat(bound.json("1").key(bad).send().outcome()).isEqualTo("400 key-invalid");
        }
        assertThat(bound.json("1")
                        .with(copy -> copy.header("Idempotency-Key", "second"))
                        .send()
                        .outcome())
                .isEqualTo("400 key-invalid");

        assertThat(RUNS).hasValue(before);
        assertThat(bound.json("1").send().outcome()).isEqualTo("200");
    }

    /** In a JVM of its own, whose heap holds nothing that other tests have left. */
    @Test
    @Tag("once")
    void jsonJustUnderTheLimitIsGuardedWithinTheSameHeap() {
        try (Forked app = Backend.MEMORY.setup(Echo.class).fork()) {
            Http request = echo().at(app.port()).json("{" + "'a':1,".repeat((16 << 20) / 6 - 2) + "'b':1}");

            assertThat(request.send().outcome()).isEqualTo("200");
            assertThat(request.send().outcome()).isEqualTo("200 replayed");
        }
    }

    @Test
    void aRefusalIsAProblemInTheClientsLanguage() {
        Http noKey = Http.post(APPS.on(Backend.MEMORY).port(), "/echo").user("alice");

        Http.Reply english =
                noKey.header("Accept-Language", "fr, en;q=0.8, zh;q=0.5").send();
        Http.Reply chinese = noKey.header("Accept-Language", "zh-CN,zh;q=0.9").send();

        assertThat(english.header("Content-Type")).isEqualTo("application/problem+json");
        assertThat(english.field("status")).isEqualTo("400");
        assertThat(english.field("detail")).contains("needs a key", "Idempotency-Key");
        assertThat(chinese.field("title")).isEqualTo("缺少幂等键");
        assertThat(noKey.header("Accept-Language", ";;-").send().body()).isEqualTo(english.body());
    }

    private Http echo() {
        return Http.post(APPS.on(Backend.MEMORY).port(), "/echo").user("alice").key(key);
    }

    /** The JDK's client reports no answer that comes before it has sent the whole body. */
    private String outcomeOfUnread(byte[] body, String framing, String chunkHead) {
        try (Socket socket = new Socket(
                InetAddress.getLoopbackAddress(), APPS.on(Backend.MEMORY).port())) {
            String head = "POST /bound HTTP/1.1\r\nHost: localhost\r\nUser-Id: alice\r\nIdempotency-Key: " + key
                    + "\r\nContent-Type: application/json\r\n" + framing + "\r\n\r\n" + chunkHead;
            socket.getOutputStream().write(head.getBytes(US_ASCII));
            socket.getOutputStream().write(body, 0, chunkHead.isEmpty() ? 100 : (16 << 20) + 100);
            socket.shutdownOutput();
            return new BufferedReader(new InputStreamReader(socket.getInputStream(), US_ASCII)).readLine();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
