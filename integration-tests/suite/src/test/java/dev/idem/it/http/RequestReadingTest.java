package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.post;

import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.Part;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.mock.web.DelegatingServletInputStream;
import org.springframework.test.web.servlet.setup.MockMvcBuilders;
import org.springframework.util.MultiValueMap;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.WebApplicationContext;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebExchangeDecorator;
import org.springframework.web.server.WebFilter;
import reactor.core.publisher.Mono;

/** A guarded handler reads from its request what it would read with no guard. */
class RequestReadingTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> Backend.MEMORY
            .setup(server == Web.NETTY ? ReactiveReaders.class : Readers.class)
            .set("spring.servlet.multipart.resolve-lazily", true));

    private static final String FORM = "application/x-www-form-urlencoded";
    private static final Charset GBK = Charset.forName("GBK");
    /** In GBK, each of these is four bytes that UTF-8 decodes to the same four replacement characters. */
    private static final List<String> SUBJECTS = List.of("订单", "测试", "中文", "电脑");

    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"TOMCAT", "JETTY"})
    @interface OnEachContainer {}

    @RestController
    static class Readers {
        /** Stands for the filters that applications have. The header Filter chooses one. */
        @Bean
        Filter chosenFilter() {
            return (request, response, chain) -> {
                HttpServletRequest http = (HttpServletRequest) request;
                chain.doFilter(
                        switch (String.valueOf(http.getHeader("Filter"))) {
                            case "escapes" -> new Escaping(http);
                            case "keeps-body" ->
                                new Rereadable(http, http.getInputStream().readAllBytes());
                            case "reads-form" -> {
                                http.getParameterMap();
                                yield http;
                            }
                            default -> http;
                        },
                        response);
            };
        }

        @PostMapping("/gbk")
        @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "1m", ignore = "sign")
        String gbk(HttpServletRequest request) throws IOException {
            request.setCharacterEncoding("GBK");
            return request.getParameter("subject");
        }

        @PostMapping("/gbk-by-token")
        @Idempotent(required = false)
        String gbkByToken(HttpServletRequest request) throws IOException {
            return gbk(request);
        }

        @PostMapping("/values")
        @Idempotent
        String values(HttpServletRequest request) {
            return List.of(request.getParameterValues("a")) + " " + request.getParameter("a") + " "
                    + request.getParameterMap().keySet().stream().sorted().toList();
        }

        @PostMapping("/raw")
        @Idempotent
        String raw(HttpServletRequest request) throws IOException {
            return new String(request.getInputStream().readAllBytes(), ISO_8859_1);
        }

        @PostMapping("/stream")
        @Idempotent
        String stream(InputStream body) throws IOException {
            return new String(body.readAllBytes(), ISO_8859_1);
        }

        @PostMapping("/text")
        @Idempotent
        String text(@RequestBody String body) {
            return body;
        }

        @PostMapping("/query")
        @Idempotent
        String query(HttpServletRequest request) {
            return request.getQueryString();
        }

        @PostMapping("/lines")
        @Idempotent
        String lines(HttpServletRequest request) throws IOException {
            request.setCharacterEncoding("GBK");
            List<String> lines = new ArrayList<>();
            for (int i = 0; i < 3; i++) {
                lines.add(request.getReader().readLine());
            }
            return lines.toString();
        }

        @PostMapping("/twice")
        @Idempotent
        String twice(HttpServletRequest request) throws IOException {
            return raw(request) + "|" + raw(request);
        }

        @PostMapping("/parts")
        @Idempotent
        String parts(HttpServletRequest request) throws Exception {
            List<String> parts = new ArrayList<>();
            for (Part part : request.getParts()) {
                parts.add(
                        part.getName() + "=" + new String(part.getInputStream().readAllBytes(), UTF_8));
            }
            return parts.toString();
        }
    }

    static class Escaping extends HttpServletRequestWrapper {
        Escaping(HttpServletRequest request) {
            super(request);
        }

        @Override
        public String getParameter(String name) {
            String value = super.getParameter(name);
            return value == null ? null : value.replace("<", "&lt;");
        }
    }

    static class Rereadable extends HttpServletRequestWrapper {
        private final byte[] body;

        Rereadable(HttpServletRequest request, byte[] body) {
            super(request);
            this.body = body;
        }

        @Override
        public DelegatingServletInputStream getInputStream() {
            return new DelegatingServletInputStream(new ByteArrayInputStream(body));
        }

        @Override
        public BufferedReader getReader() {
            return new BufferedReader(new InputStreamReader(getInputStream(), UTF_8));
        }
    }

    @RestController
    static class ReactiveReaders {
        @Bean
        @Order(0)
        WebFilter chosenFilter() {
            return (exchange, chain) -> switch (String.valueOf(
                    exchange.getRequest().getHeaders().getFirst("Filter"))) {
                case "reads-form" -> exchange.getFormData().then(chain.filter(exchange));
                case "escapes" ->
                    chain.filter(new ServerWebExchangeDecorator(exchange) {
                        @Override
                        public Mono<MultiValueMap<String, String>> getFormData() {
                            return super.getFormData()
                                    .map(form -> MultiValueMap.fromSingleValue(
                                            Map.of("a", form.getFirst("a").replace("<", "&lt;"))));
                        }
                    });
                default -> chain.filter(exchange);
            };
        }

        @PostMapping("/gbk")
        @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "1m", ignore = "sign")
        Mono<String> gbk(ServerHttpRequest request) {
            return raw(request).map(form -> URLDecoder.decode(form.split("[=&]", -1)[1], GBK));
        }

        @PostMapping("/gbk-by-token")
        @Idempotent(required = false)
        Mono<String> gbkByToken(ServerHttpRequest request) {
            return gbk(request);
        }

        @PostMapping("/values")
        @Idempotent
        Mono<String> values(ServerWebExchange exchange) {
            return exchange.getFormData().map(form -> form.get("a").toString());
        }

        @PostMapping("/raw")
        @Idempotent
        Mono<String> raw(ServerHttpRequest request) {
            return DataBufferUtils.join(request.getBody())
                    .map(buffer -> {
                        String text = buffer.toString(ISO_8859_1);
                        DataBufferUtils.release(buffer);
                        return text;
                    })
                    .defaultIfEmpty("");
        }

        @PostMapping("/query")
        @Idempotent
        String query(ServerHttpRequest request) {
            return request.getURI().getRawQuery();
        }
    }

    private final String key = UUID.randomUUID().toString();

    @OnEachServer
    void aHandlerThatReadsItsFormAsGbkGetsEachSubject(Web server) {
        assertThat(SUBJECTS.stream().map(subject -> gbkForm(server, "/gbk", subject, "sign=1")))
                .containsExactlyElementsOf(
                        SUBJECTS.stream().map(subject -> "200 " + subject).toList());
        assertThat(gbkForm(server, "/gbk", SUBJECTS.get(0), "sign=2")).startsWith("409 duplicate");
    }

    @OnEachServer
    void lookingForTheTokenOfAFormDoesNotDecideItsCharset(Web server) {
        String token = "_idempotentToken=" + APPS.on(server).token("alice");

        assertThat(gbkForm(server, "/gbk-by-token", "订单", "a=1")).isEqualTo("200 订单");
        assertThat(gbkForm(server, "/gbk-by-token", "订单", token)).isEqualTo("200 订单");
        assertThat(gbkForm(server, "/gbk-by-token", "订单", token)).startsWith("409 duplicate");
    }

    @OnEachServer
    void queriesThatAreNotUtf8AreComparedByTheirBytes(Web server) {
        assertThat(keyed(server, "/query?s=%B6%A9%B5%A5").send().toString()).isEqualTo("200 s=%B6%A9%B5%A5");
        assertThat(keyed(server, "/query?s=%b6%a9%b5%a5").send().outcome()).isEqualTo("200 replayed");
        assertThat(keyed(server, "/query?s=%D6%D0%CE%C4").send().outcome()).isEqualTo("422 key-reused");
    }

    @OnEachServer
    void jsonThatIsNotInItsDeclaredCharsetIsComparedByItsBytes(Web server) {
        Http request = keyed(server, "/raw");

        assertThat(Stream.of("\"é\"", "\"é\"", "\"è\"")
                        .map(json -> request.body("application/json;charset=US-ASCII", json)
                                .send()
                                .outcome()))
                .containsExactly("200", "200 replayed", "422 key-reused");
    }

    @OnEachServer
    void aHandlerReadsTheBytesOfItsFormAsTheyWereSigned(Web server) {
        String form = "b=x%20y&a=%7e&b=2&flag";
        Http request = keyed(server, "/raw");

        assertThat(request.body(FORM, form).send().toString()).isEqualTo("200 " + form);
        assertThat(request.body(FORM, "a=~&flag=&b=x+y&b=2").send().outcome()).isEqualTo("200 replayed");
        assertThat(request.body(FORM, form + "&c=1").send().outcome()).isEqualTo("422 key-reused");
    }

    @OnEachServer
    void aBodyThatOnlyClaimsToBeAFormReachesTheHandlerWhole(Web server) {
        for (String body : List.of("{\"off\":\"50%\"}", "a&".repeat(200_000))) {
            Http request = keyed(server, "/raw").key(key + body.length());

            assertThat(request.body(FORM, body).send().body().equals(body)).isTrue();
            assertThat(request.body(FORM, body).send().outcome()).isEqualTo("200 replayed");
            assertThat(request.body(FORM, body + "x").send().outcome()).isEqualTo("422 key-reused");
        }
    }

    @OnEachContainer
    void theBytesOfAFormCanBeAnArgument(Web server) {
        assertThat(Stream.of("/stream", "/text?q=1")
                        .map(path -> keyed(server, path)
                                .body(FORM, "b=%7e&a=1")
                                .send()
                                .toString()))
                .containsOnly("200 b=%7e&a=1");
    }

    @OnEachServer
    void aFormIsTheSameWhetherOrNotAFilterHasReadIt(Web server) {
        Http request = keyed(server, "/values?a=0&q=1").body(FORM, "a=%E4%B9%A6&b&a=x+y");
        Http filtered = request.header("Filter", "reads-form");
        String values = server == Web.NETTY ? "[书, x y]" : "[0, 书, x y] 0 [a, b, q]";

        assertThat(request.send().toString()).isEqualTo("200 " + values);
        assertThat(filtered.send().outcome()).isEqualTo("200 replayed");
        assertThat(filtered.key(key + 2).send().toString()).isEqualTo("200 " + values);
    }

    @OnEachServer
    void aFilterThatEscapesParametersStillDoes(Web server) {
        Http request = keyed(server, "/values").header("Filter", "escapes");

        assertThat(request.body(FORM, "a=%3Cb%3E").send().body()).contains("&lt;b>");
    }

    @Test
    void aFormThatMockMvcHasParsedHasEachValueOnce() throws Exception {
        var mvc = MockMvcBuilders.webAppContextSetup(
                        (WebApplicationContext) APPS.on(Web.TOMCAT).context())
                .build();
        var request = post("/values?a=0")
                .header("User-Id", "alice")
                .header("Idempotency-Key", key)
                .contentType(FORM)
                .content("a=1");

        assertThat(mvc.perform(request).andReturn().getResponse().getContentAsString())
                .isEqualTo("[0, 1] 0 [a]");
    }

    @OnEachContainer
    void aReaderHasTheHandlersCharsetAndKeepsItsPlace(Web server) {
        Http request = keyed(server, "/lines").body("text/plain", BodyPublishers.ofString("订单\n测试", GBK));

        assertThat(request.send().toString()).isEqualTo("200 [订单, 测试, null]");
    }

    @OnEachContainer
    void aBodyCanBeReadTwiceOnlyIfAFilterKeepsIt(Web server) {
        for (String type : List.of("text/plain", FORM)) {
            Http request = keyed(server, "/twice").body(type, "a=1");

            assertThat(request.key(key + type).send().body()).isEqualTo("a=1|");
            assertThat(request.key(type + key)
                            .header("Filter", "keeps-body")
                            .send()
                            .body())
                    .isEqualTo("a=1|a=1");
        }
    }

    @OnEachContainer
    void anUploadIsReadAsPartsOrAsAStreamArgument(Web server) {
        String upload = """
                --b
                Content-Disposition: form-data; name="z"

                1
                --b
                Content-Disposition: form-data; name="a"; filename="f"

                abc
                --b--
                """.replace("\n", "\r\n");
        String type = "multipart/form-data; boundary=b";
        Http stream = keyed(server, "/stream");

        assertThat(keyed(server, "/parts").body(type, upload).send().body()).isEqualTo("[z=1, a=abc]");
        assertThat(stream.body(type, upload).send().toString()).isEqualTo("200 " + upload);
        assertThat(stream.body(type, upload.replace("abc", "abd")).send().outcome())
                .isEqualTo("422 key-reused");
    }

    @OnEachServer
    void anEmptyBodyIsTheSameUnderAnyContentType(Web server) {
        Http request = keyed(server, "/query?a=1");

        assertThat(request.send().outcome()).isEqualTo("200");
        assertThat(List.of(
                        "application/json",
                        "application/json;charset=UTF-16",
                        "application/xml",
                        FORM,
                        "multipart/form-data; boundary=b"))
                .allSatisfy(type -> assertThat(request.body(type, "").send().outcome())
                        .as(type)
                        .isEqualTo("200 replayed"));
        assertThat(request.json("{}").send().outcome()).isEqualTo("422 key-reused");
    }

    private Http keyed(Web server, String path) {
        return Http.post(APPS.on(server).port(), path).user("alice").key(key);
    }

    private static String gbkForm(Web server, String path, String subject, String otherField) {
        return Http.post(APPS.on(server).port(), path)
                .user("alice")
                .body(FORM, "subject=" + URLEncoder.encode(subject, GBK) + "&" + otherField)
                .send()
                .toString();
    }
}
