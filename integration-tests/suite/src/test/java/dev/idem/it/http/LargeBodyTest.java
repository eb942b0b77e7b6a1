package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.BulkHandlers;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.it.rig.Wire;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import reactor.core.publisher.Flux;
import reactor.netty.http.HttpProtocol;
import reactor.netty.http.client.HttpClient;

/** What becomes of large requests and responses, under small limits. {@code HttpLimitsTest} has them under load. */
@Timeout(40)
@Tag("wide")
class LargeBodyTest {
    private static final int MIB = 1 << 20;
    private static final String JSON = "Content-Type: application/json";
    private static final String TEXT = "Content-Type: text/plain";
    private static final String ALICE = "User-Id: alice";
    private static final String CHUNKED = "Transfer-Encoding: chunked";
    private static final String UPLOAD = "Content-Type: multipart/form-data; boundary=b";
    private static final String PART = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n";

    /** Where WebFlux keeps the parts of uploads. */
    private static final Path PARTS = Machine.scratch("parts");

    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> BulkHandlers.setup(server)
            .bean("meters", new SimpleMeterRegistry())
            .set("server.netty.max-keep-alive-requests", 1)
            .set("server.http2.enabled", true)
            .set("spring.webflux.multipart.max-disk-usage-per-part", -1)
            .set("spring.webflux.multipart.file-storage-directory", PARTS)
            .set("idem.buffers.max-memory", "16MB")
            .set("idem.buffers.max-file-size", "6MB")
            .set("idem.buffers.max-disk", "8MB"));

    private final String key = UUID.randomUUID().toString();
    private final String keyHeader = "Idempotency-Key: " + key;
    private Web used;

    @AfterEach
    void allThatWasHeldIsGivenBack() {
        Machine.until("the buffers to be released", () -> gauge("memory") + gauge("disk") == 0);
        await().pollDelay(Duration.ZERO)
                .atMost(Duration.ofSeconds(5))
                .untilAsserted(() -> assertThat(PARTS).isEmptyDirectory());
    }

    @OnBothStacks
    void aRequestThatIsBoundToFailIsRefusedBeforeItsBodyHasCome(Web server) throws IOException {
        for (String framing : List.of("Content-Length: " + MIB, "Transfer-Encoding: chunked")) {
            assertThat(unsent(server, "/json", framing, TEXT)).isEqualTo(401);
            assertThat(unsent(server, "/json", framing, TEXT, ALICE)).isEqualTo(400);
            assertThat(unsent(server, "/json", framing, TEXT, ALICE, "Idempotency-Key: \"open"))
                    .isEqualTo(400);
            assertThat(unsent(server, "/json", framing, TEXT, ALICE, keyHeader)).isEqualTo(415);
            assertThat(unsent(server, "/count", framing, "Content-Type: application/x-www-form-urlencoded"))
                    .isEqualTo(401);
        }
        assertThat(unsent(server, "/count", "Content-Length: " + 7 * MIB, TEXT, ALICE, keyHeader))
                .isEqualTo(413);
    }

    @Test
    void theLimitOfWebFluxsCodecHoldsForAHandlerThatDecodesItsWholeBody() throws IOException {
        String json = "{\"item\":\"" + "x".repeat(300_000) + "\"}";

        assertThat(keyed(Web.NETTY, "/plain/json").json(json).send().status()).isEqualTo(413);
        assertThat(unsent(Web.NETTY, "/json", "Content-Length: " + json.length(), JSON, ALICE, keyHeader))
                .isEqualTo(413);
        try (Wire endless = wire(Web.NETTY, "/json", "Transfer-Encoding: chunked", JSON, ALICE, keyHeader)) {
            assertThat(endless.send("500000\r\n").repeat(" ", 300_000).status()).isEqualTo(413);
        }
        assertThat(keyed(Web.NETTY, "/count").json(json).send().body()).isEqualTo("bytes: " + json.length());
    }

    @OnBothStacks
    void aLargeBodyIsComparedByItsMeaningAndReachesTheHandlerWhole(Web server) {
        Http request = keyed(server, "/count");
        String text = "'text':'" + "x".repeat(2 * MIB) + "'";
        String json = "{'a':1," + text + "}";

        assertThat(request.json(json).send().toString()).isEqualTo("200 bytes: " + json.length());
        assertThat(request.body(
                                "application/json",
                                BodyPublishers.fromPublisher(
                                        BodyPublishers.ofString(("{" + text + ",'a':1.0}").replace('\'', '"'))))
                        .send()
                        .outcome())
                .isEqualTo("200 replayed");
        assertThat(request.json("{'a':2," + text + "}").send().outcome()).isEqualTo("422 key-reused");
        assertThat(keyed(server, "/json")
                        .json("{'item':'tea','pad':'" + "x".repeat(100_000) + "'}")
                        .send()
                        .toString())
                .isEqualTo("200 ordered tea");
    }

    @OnBothStacks
    void aSenderHoldsOnlyWhatItHasSentAndAFullDiskIsA503(Web server) throws IOException {
        String declared = "Content-Length: " + 6 * MIB;
        Http upload = keyed(server, "/count").body("text/plain", "x".repeat(4 * MIB));
        try (Wire silent = wire(server, "/count", declared, TEXT, ALICE, "Idempotency-Key: silent")) {
            silent.send("x");
            assertThat(upload.send().outcome()).isEqualTo("200");
            allThatWasHeldIsGivenBack();
        }
        try (Wire stalled = wire(server, "/count", declared, TEXT, ALICE, "Idempotency-Key: stalled")) {
            stalled.repeat("x", 5 * MIB);
            Machine.until("the stalled body to be on disk", () -> gauge("disk") > 4.5 * MIB);
            try (Wire refused = wire(server, "/count", declared, TEXT, ALICE, keyHeader)) {
                assertThat(refused.send("x").status()).isEqualTo(503);
                assertThat(refused.body()).contains("no room for another large body");
            }
            assertThat(keyed(server, "/json").json("{'item':'tea'}").send().outcome())
                    .isEqualTo("200");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "TOMCAT, /download",
        "TOMCAT, /write",
        "TOMCAT, /write-later",
        "TOMCAT, /hidden-stream",
        "NETTY, /download",
        "NETTY, /write"
    })
    void aResponseTooLargeToStoreReachesItsClientWhileItIsMade(Web server, String handler) throws IOException {
        Stub stub = Stub.blocking(run -> {});
        String path = handler + "?size=" + 8 * MIB + "&stubId=" + stub.id();

        try (Wire first = wire(server, path, "Content-Length: 0", ALICE, keyHeader)) {
            assertThat(first.status()).isEqualTo(200);
            stub.unblock();
            assertThat(first.bodyLength()).isEqualTo(8 * MIB);
        } finally {
            stub.unblock();
        }
        assertThat(keyed(server, path).send().outcome()).isEqualTo("409 duplicate");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @ParameterizedTest
    @CsvSource({
        "TOMCAT, /download-in-transaction",
        "TOMCAT, /write-in-transaction",
        "NETTY, /download-in-transaction",
        "NETTY, /write-in-transaction"
    })
    void aResponseThatIsMadeInATransactionIsSentOnlyOnceThatHasCommitted(Web server, String handler) {
        Http request = keyed(server, handler + "?size=" + 3 * MIB + "&stubId=" + key);

        assertThat(request.header("rows", "2").send().status()).isEqualTo(500);
        Http.Reply committed = request.send();
        assertThat(committed.status()).isEqualTo(200);
        assertThat(committed.body().equals("x".repeat(3 * MIB))).isTrue();
        assertThat(request.send().outcome()).isEqualTo("409 duplicate");
    }

    @OnBothStacks
    void aResponseThatCannotWaitForItsCommitRollsBack(Web server) {
        String path = "/write-in-transaction?stubId=" + key + "&size=";

        assertThat(keyed(server, path + 7 * MIB).send().status()).isEqualTo(500);
        assertThat(keyed(server, path + 10).send().toString()).isEqualTo("200 xxxxxxxxxx");
    }

    @OnBothStacks
    void aLargeResponseWithinTheLimitIsReplayed(Web server) {
        for (String handler : List.of("/download", "/download-in-transaction")) {
            Http request = keyed(server, handler + "?size=900000&stubId=" + key);

            assertThat(Stream.generate(request::send).limit(2))
                    .allMatch(reply -> reply.body().equals("x".repeat(900_000)))
                    .extracting(Http.Reply::outcome)
                    .containsExactly("200", "200 replayed");
        }
    }

    @OnBothStacks
    void aClientThatHangsUpOnALargeResponseFreesNoKey(Web server) throws IOException {
        for (String handler : List.of("/download?size=" + 50 * MIB, "/download-in-transaction?size=" + 5 * MIB)) {
            String path = handler + "&stubId=" + key;
            try (Wire first = wire(server, path, "Content-Length: 0", ALICE, keyHeader)) {
                assertThat(first.status()).isEqualTo(200);
            }
            assertThat(keyed(server, path).send().outcome()).isEqualTo("409 duplicate");
        }
    }

    @Test
    void aStreamWhoseSourceFailsDoesNotLookCompleteThoughAnExceptionHandlerAnswers() throws IOException {
        Stub stub = Stub.of(Stub.failingOnce(new FileSystemException("report")));
        String path = "/chunks?size=" + 4 * MIB + "&stubId=" + stub.id();

        try (Wire first = wire(Web.NETTY, path, "Content-Length: 0", ALICE, keyHeader)) {
            assertThat(first.status()).isEqualTo(200);
            assertThatThrownBy(first::bodyLength).isInstanceOf(IOException.class);
        }
    }

    @Test
    void aBodyThatIsTooLongForAFormIsRefusedUnreadThoughItClaimsToBeOne() throws IOException {
        String form = "Content-Type: application/x-www-form-urlencoded";

        assertThat(unsent(Web.TOMCAT, "/json", "Content-Length: " + 100 * MIB, form, ALICE))
                .isIn(413, 415);
    }

    @OnBothStacks
    void aBodyThatComesInChunksIsRefusedOnceItIsPastTheLimit(Web server) throws IOException {
        try (Wire endless = wire(server, "/count", CHUNKED, TEXT, ALICE, keyHeader)) {
            assertThat(endless.send("fffffff\r\n")
                            .repeat("x", 6 * MIB + 100_000)
                            .status())
                    .isEqualTo(413);
        }
    }

    @OnBothStacks
    void anHttp2BodyWithNoLengthOrTypeIsRefusedPastTheLimitAndUnreadIfItsCallerIsUnknown(Web server) {
        assertThat(onHttp2(server, "alice", zeros(7 * MIB).concatWith(Flux.never())))
                .isEqualTo(413);
        assertThat(onHttp2(server, "", zeros(100).concatWith(Flux.never()))).isEqualTo(401);
    }

    @Test
    @Tag("soak")
    void anHttp2StreamDoesNotStallWhileItIsWrittenToAFile() {
        for (int i = 0; i < 100; i++) {
            assertThat(onHttp2(Web.NETTY, "alice", zeros(5 * MIB))).isEqualTo(200);
            allThatWasHeldIsGivenBack();
        }
    }

    @Test
    void anUploadOnWebFluxHasTheLimitOfAnyBody() throws IOException {
        assertThat(unsent(Web.NETTY, "/ignore", "Content-Length: " + 7 * MIB, UPLOAD, ALICE, keyHeader))
                .isEqualTo(413);
        try (Wire endless = startUpload()) {
            assertThat(endless.repeat("x", 4 * MIB).status()).isEqualTo(413);
        }
    }

    @Test
    void anUploadOnWebFluxDrawsOnTheDiskAndLeavesNoFileIfItsClientHangsUp() throws IOException {
        try (Wire stalled = startUpload()) {
            stalled.repeat("x", 2 * MIB);
            await().until(() -> filesOfParts() == 2 && gauge("disk") > 4.5 * MIB);

            assertThat(unsent(Web.NETTY, "/ignore", "Content-Length: " + 2 * MIB, UPLOAD, ALICE, keyHeader))
                    .isEqualTo(503);
        }
    }

    @Test
    void theWorkOfAClientThatHasHungUpKeepsItsUploadUntilItEnds() throws IOException {
        Stub stub = Stub.blocking(run -> {});
        String upload = PART + "x".repeat(MIB) + "\r\n--b--\r\n";
        String length = "Content-Length: " + upload.length();
        try {
            try (Wire first = wire(Web.NETTY, "/ignore?stubId=" + stub.id(), length, UPLOAD, ALICE, keyHeader)) {
                first.send(upload);
                stub.awaitEntered();
            }
            await().during(Duration.ofMillis(100)).until(() -> filesOfParts() == 1);
        } finally {
            stub.unblock();
        }
    }

    @Test
    void aRequestThatTimesOutGivesBackItsFile() {
        Http upload = keyed(Web.TOMCAT, "/times-out").body("text/plain", "x".repeat(2 * MIB));

        assertThat(upload.send().status()).isEqualTo(503);
        allThatWasHeldIsGivenBack();
    }

    /** Returns the status of a request of which only the first bytes are ever sent. */
    private int unsent(Web server, String path, String... headers) throws IOException {
        try (Wire wire = wire(server, path, headers)) {
            return wire.send("fffff\r\n[1,").status();
        }
    }

    /** Sends one whole part of 3 MiB, and the head of another. */
    private Wire startUpload() throws IOException {
        return wire(Web.NETTY, "/ignore", CHUNKED, UPLOAD, ALICE, keyHeader)
                .send("fffffff\r\n" + PART)
                .repeat("x", 3 * MIB)
                .send("\r\n" + PART);
    }

    private static int filesOfParts() {
        return PARTS.toFile().list().length;
    }

    private static Flux<ByteBuf> zeros(int bytes) {
        return Flux.just(Unpooled.wrappedBuffer(new byte[bytes]));
    }

    /** Returns the status of a request that declares neither the length nor the type of its body. */
    private int onHttp2(Web server, String user, Flux<ByteBuf> sent) {
        used = server;
        return HttpClient.newConnection()
                .protocol(HttpProtocol.H2C)
                .host(Machine.LOOPBACK)
                .port(APPS.on(server).port())
                .headers(headers -> headers.set("User-Id", user).set("Idempotency-Key", key))
                .post()
                .uri("/count")
                .send(sent)
                .response((response, body) -> Flux.just(response.status().code()))
                .blockFirst(Duration.ofSeconds(10));
    }

    private Wire wire(Web server, String path, String... headers) throws IOException {
        used = server;
        return new Wire(APPS.on(server).port(), path, headers);
    }

    private Http keyed(Web server, String path) {
        used = server;
        return Http.post(APPS.on(server).port(), path).user("alice").key(key);
    }

    private double gauge(String budget) {
        return APPS.on(used)
                .bean(MeterRegistry.class)
                .get("idem.buffers.used")
                .tag("budget", budget)
                .gauge()
                .value();
    }

    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"TOMCAT", "NETTY"})
    @interface OnBothStacks {}
}
