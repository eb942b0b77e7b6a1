package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.Charset;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.MethodParameter;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.CrossOrigin;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.filter.OncePerRequestFilter;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyAdvice;

/** What a replay carries, in an application with an envelope, a catch-all handler and a filter of its own. */
class ReplayTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Handlers.class, Rich.class, Wrapping.class, Tracing.class)
                    .set("idem.max-result-size", "2KB"));

    /** It has no public constructor, so it could not be read back from JSON. */
    public static final class Envelope {
        private final Object data;

        private Envelope(Object data) {
            this.data = data;
        }

        public Object getData() {
            return data;
        }

        public long getTime() {
            return System.nanoTime();
        }
    }

    @RestControllerAdvice
    static class Wrapping implements ResponseBodyAdvice<Object> {
        @Override
        public boolean supports(MethodParameter returnType, Class<? extends HttpMessageConverter<?>> converter) {
            return converter.getName().contains("Jackson");
        }

        @Override
        public Object beforeBodyWrite(
                Object body,
                MethodParameter returnType,
                MediaType type,
                Class<? extends HttpMessageConverter<?>> converter,
                ServerHttpRequest request,
                ServerHttpResponse response) {
            return new Envelope(body);
        }

        @ExceptionHandler(Exception.class)
        Map<String, String> anything() {
            return Map.of("caught", "by the catch-all");
        }
    }

    @RestControllerAdvice
    static class OwnRefusals {
        @ExceptionHandler
        ResponseEntity<Map<String, String>> refused(IdemException refusal) {
            return ResponseEntity.status(refusal.status()).body(Map.of("mine", refusal.code()));
        }
    }

    static class Tracing extends OncePerRequestFilter {
        @Override
        protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws ServletException, IOException {
            response.setHeader("Trace-Id", UUID.randomUUID().toString());
            response.setHeader("Cache-Control", "no-cache");
            response.setHeader("Vary", "Trace");
            chain.doFilter(request, response);
        }
    }

    @RestController
    static class Rich {
        @PostMapping("/rich")
        @Idempotent
        @CrossOrigin(originPatterns = "*")
        void rich(HttpServletResponse response) throws IOException {
            response.setStatus(202);
            response.addCookie(new Cookie("session", "secret"));
            response.addHeader("Link", "<a>");
            response.addHeader("Link", "<b>");
            response.addHeader("Vary", "Handler");
            response.setHeader("Cache-Control", "max-age=5");
            response.setContentType("text/plain;charset=GBK");
            ((ServletRequestAttributes) RequestContextHolder.currentRequestAttributes())
                    .getResponse()
                    .getWriter()
                    .write("书 " + UUID.randomUUID());
            response.flushBuffer();
        }

        @PostMapping("/large")
        @Idempotent
        @Transactional
        String large(@RequestBody Effects.Job job) throws Exception {
            return String.valueOf(Stub.run(job.stubId())).repeat(3000);
        }

        @PostMapping("/plain")
        String plain(HttpServletRequest request, HttpServletResponse response) {
            return request.getClass().getName() + " " + response.getClass().getName();
        }
    }

    @OnEachStore
    void aReplayHasTheBytesThatAdviceWrapped(Backend backend) {
        Http order = APPS.on(backend).keyed("/own-transaction", Stub.plain());

        Http.Reply first = order.send();

        assertThat(first.body()).contains("\"data\":{", "\"time\":");
        assertThat(order.send().body()).isEqualTo(first.body());
    }

    @OnEachStore
    void aReplayHasTheHandlersHeadersButNoCookieAndNothingOfTheFirstRequests(Backend backend) {
        Http request = APPS.on(backend).keyed("/rich", Stub.plain());

        Http.Reply first = request.header("Origin", "https://a.example").send();
        Http.Reply repeat = request.header("Origin", "https://b.example").send();

        assertThat(first.header("Set-Cookie")).startsWith("session=");
        assertThat(repeat.outcome()).isEqualTo("202 replayed");
        assertThat(repeat.response().body())
                .isEqualTo(first.response().body())
                .startsWith("书".getBytes(Charset.forName("GBK")));
        for (String name : List.of("Link", "Vary", "Cache-Control", "Content-Type")) {
            assertThat(repeat.response().headers().allValues(name))
                    .isNotEmpty()
                    .isEqualTo(first.response().headers().allValues(name));
        }
        assertThat(repeat.header("Set-Cookie")).isNull();
        assertThat(repeat.response().headers().allValues("Trace-Id"))
                .hasSize(1)
                .doesNotContain(first.header("Trace-Id"));
        assertThat(repeat.header("Access-Control-Allow-Origin")).isEqualTo("https://b.example");
    }

    @OnEachStore
    void aResultTooLargeToStoreReachesItsCallerAndIsNotMadeAgain(Backend backend) {
        Stub stub = Stub.plain();
        Http request = APPS.on(backend).keyed("/large", stub);

        assertThat(request.send().body()).isEqualTo("1".repeat(3000));
        assertThat(request.send().outcome()).isEqualTo("409 duplicate");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aCatchAllHandlerDoesNotSwallowRefusalsAndNoEnvelopeWrapsTheToken() {
        App app = APPS.on(Backend.MEMORY);

        assertThat(app.post("/own-transaction", Stub.plain()).send().outcome()).isEqualTo("400 key-missing");
        assertThat(Http.get(app.port(), "/idempotent-token")
                        .user("alice")
                        .send()
                        .body())
                .startsWith("{\"token\":");
    }

    @Test
    void aHandlerWrittenForRefusalsReplacesThemEvenBehindACatchAll() {
        try (App app = Backend.MEMORY
                .setup(Handlers.class, Wrapping.class, OwnRefusals.class)
                .start()) {
            Http.Reply reply = app.post("/own-transaction", Stub.plain()).send();

            assertThat(reply.status()).isEqualTo(400);
            assertThat(reply.body()).contains("\"data\":{\"mine\":\"key-missing\"}");
        }
    }

    @Test
    void anUnguardedHandlerIsNotWrapped() {
        Http.Reply reply = Http.post(APPS.on(Backend.MEMORY).port(), "/plain").send();

        assertThat(reply.body()).contains("Request").doesNotContain("dev.idem");
    }
}
