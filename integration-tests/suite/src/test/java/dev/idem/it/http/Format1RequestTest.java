package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.http.RequestReadingTest.OnEachContainer;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.Idempotent;
import dev.idem.store.Digest;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.util.HexFormat;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Requests whose name or digest differs in format 2 still find their records of format 1. See docs/storage.md. */
class Format1RequestTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> (server == Web.NETTY
                    ? Backend.H2.setup(Done.class)
                    : Backend.H2.setup(Done.class, Includes.class))
            .set("idem.namespace", "old"));

    /** The status 200, no headers, and the body "old". */
    private static final byte[] RESPONSE = HexFormat.of().parseHex("4800c8006f6c64");

    private static final String FORM = "application/x-www-form-urlencoded";

    @RestController
    static class Done {
        @PostMapping({"/alone", "/twins"})
        @Idempotent
        String plain() {
            return "new";
        }

        @PostMapping(path = "/twins", headers = "Channel")
        @Idempotent
        String byChannel() {
            return "new";
        }

        @PostMapping("/own-content")
        @Idempotent(content = "#amount")
        String withContent(@RequestBody int amount) {
            return "new";
        }

        @PostMapping("/by-arguments")
        @Idempotent(from = Idempotent.From.ARGUMENTS)
        String byArguments() {
            return "new";
        }
    }

    @RestController
    static class Includes {
        @PostMapping("/includes")
        void include(HttpServletRequest request, HttpServletResponse response) throws Exception {
            request.getRequestDispatcher("/alone").include(request, response);
        }
    }

    private final String key = UUID.randomUUID().toString();

    @OnEachServer
    void aTwinReplaysWhatWasStoredUnderTheNameOfItsRoute(Web server) {
        Http request = stored(server, "/twins", json("/twins", "1")).header("Channel", "card");

        assertThat(request.json("1").send().toString()).isEqualTo("200 replayed old");
        assertThat(request.json("2").send().outcome()).isEqualTo("422 key-reused");
    }

    @OnEachServer
    void twinsDoNotMeetUnderTheNameOfTheirRoute(Web server) {
        Http plain = Http.post(APPS.on(server).port(), "/twins").user("alice").key(key);
        Http byChannel = plain.header("Channel", "card");

        assertThat(Stream.of(plain, byChannel, plain, byChannel)
                        .map(each -> each.send().outcome()))
                .containsExactly("200", "200", "200 replayed", "200 replayed");
    }

    @OnEachServer
    void aHandlerThatHasGainedAContentAttributeReplays(Web server) {
        Http request = stored(server, "/own-content", json("/own-content", "1"));

        assertThat(request.json("1").send().toString()).isEqualTo("200 replayed old");
        assertThat(request.json("2").send().outcome()).isEqualTo("422 key-reused");
    }

    @OnEachServer
    void aDoubleClickWithAnEmptyJsonBodyIsStillRefused(Web server) {
        Digest content = json("/by-arguments", "").finish();
        Http request = stored(server, "/by-arguments", "arguments", content.toString(), content);

        assertThat(request.json("").send().outcome()).isEqualTo("409 duplicate");
    }

    @OnEachServer
    void anEmptyBodyThatWasSentAsJsonIsReplayed(Web server) {
        Http request = stored(server, "/alone", json("/alone", "").text("a").text("1"));

        assertThat(request.path("/alone?a=1").json("").send().toString()).isEqualTo("200 replayed old");
        assertThat(request.path("/alone?a=2").json("").send().outcome()).isEqualTo("422 key-reused");
    }

    @Test
    void anEmptyBodyThatWasSentAsMultipartIsReplayed() {
        Http request = stored(Web.TOMCAT, "/alone", new Digester().text("POST").text("/alone"));

        assertThat(request.body("multipart/form-data; boundary=b", "").send().toString())
                .isEqualTo("200 replayed old");
    }

    @OnEachServer
    void aFormIsReplayed(Web server) throws IOException {
        Digester content = withoutBody("/alone").text("a").text("书 x").text("b").text("");

        assertThat(stored(server, "/alone", content)
                        .body(FORM, "b&a=%E4%B9%A6+x")
                        .send()
                        .toString())
                .isEqualTo("200 replayed old");
    }

    @Test
    void aFormThatWasDigestedAsGarbledTextIsReplayed() throws IOException {
        Digester content = withoutBody("/alone").text("a").text("\uFFFD".repeat(4));

        assertThat(stored(Web.TOMCAT, "/alone", content)
                        .body(FORM, "a=%B6%A9%B5%A5")
                        .send()
                        .toString())
                .isEqualTo("200 replayed old");
    }

    @OnEachServer
    void jsonThatWasDigestedAsGarbledTextIsReplayed(Web server) {
        Http request = stored(server, "/alone", json("/alone", "\"\uFFFD\uFFFD\""));

        assertThat(request.body("application/json;charset=US-ASCII", "\"é\"")
                        .send()
                        .toString())
                .isEqualTo("200 replayed old");
    }

    @OnEachContainer
    void anIncludeThatWasDigestedWithTheOuterPathIsReplayed(Web server) {
        Http request = stored(server, "/alone", json("/includes", "1"));

        assertThat(request.path("/includes").json("1").send().body()).isEqualTo("old");
    }

    private static Digester json(String path, String json) {
        return new Digester().text("POST").text(path).json(json.getBytes(UTF_8), IgnoredFields.NONE);
    }

    private static Digester withoutBody(String path) throws IOException {
        return new Digester().text("POST").text(path).stream(InputStream.nullInputStream());
    }

    /** Writes a finished record of format 1, and returns a request with its key. */
    private Http stored(Web server, String route, Digester content) {
        return stored(server, route, "client", key, content.finish());
    }

    private Http stored(Web server, String route, String kind, String storedKey, Digest content) {
        App app = APPS.on(server);
        Digester id = new Digester()
                .text("old")
                .text(kind)
                .text("POST " + route)
                .text(null)
                .text("alice")
                .text(storedKey);
        app.bean(JdbcTemplate.class)
                .update(
                        "INSERT INTO idem_record (id, version, state, expires_at, owner, content, reader, result)"
                                + " VALUES (?, 1, 'D', ?, 5, ?, ?, ?)",
                        id.finish().bytes(),
                        1L << 50,
                        content.bytes(),
                        new byte[16],
                        RESPONSE);
        return Http.post(app.port(), route).user("alice").key(key);
    }
}
