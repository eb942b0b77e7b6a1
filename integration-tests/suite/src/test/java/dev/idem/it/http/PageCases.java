package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Positive;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.ui.Model;
import org.springframework.validation.BindingResult;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Pages, redirects and the other ways in which a servlet request can end. */
abstract class PageCases {
    @RegisterExtension
    static final WebApps APPS = new WebApps(
            server -> Backend.POSTGRESQL.setup(Shop.class).with("thymeleaf").set("server.compression.enabled", true));

    record Form(String stubId, @Positive Integer quantity) {}

    @Controller
    @RequestMapping("/page")
    static class Shop implements WebMvcConfigurer {
        private final Effects effects;

        Shop(Effects effects) {
            this.effects = effects;
        }

        @Override
        public void addInterceptors(InterceptorRegistry registry) {
            registry.addInterceptor(new HandlerInterceptor() {
                        @Override
                        public void postHandle(
                                HttpServletRequest request,
                                HttpServletResponse response,
                                Object handler,
                                ModelAndView page) {
                            if (request.getHeader("Break") != null) {
                                throw new IllegalStateException("in an interceptor");
                            }
                            if (page != null && "thanks".equals(page.getViewName())) {
                                page.addObject("shop", "The 书 shop");
                            }
                        }
                    })
                    .addPathPatterns("/page/**");
        }

        @GetMapping("/orders")
        String blank(Model model) {
            model.addAttribute(new Form("", 1));
            return "order";
        }

        @PostMapping("/orders")
        @Idempotent(onDuplicate = Idempotent.OnDuplicate.REPLAY)
        @Transactional
        String order(@Valid Form form, BindingResult errors) throws Exception {
            if (errors.hasErrors()) {
                return "order";
            }
            return "redirect:/orders/" + effects.make(form.stubId()).id();
        }

        @PostMapping("/view")
        @Idempotent
        @Transactional
        String view(@RequestBody Effects.Job job, @RequestHeader("View") String view, Model model) throws Exception {
            model.addAttribute("id", effects.make(job.stubId()).id());
            return view;
        }

        @PostMapping("/target")
        @ResponseBody
        String target() {
            return "forwarded " + UUID.randomUUID();
        }

        @PostMapping("/guarded/{way}")
        @Idempotent
        void guarded(@PathVariable String way, HttpServletResponse response) throws IOException {
            free(way, response);
        }

        @PostMapping("/free/{way}")
        void free(@PathVariable String way, HttpServletResponse response) throws IOException {
            response.setHeader("Tag", way);
            switch (way) {
                case "error" -> response.sendError(410);
                case "redirect" -> response.sendRedirect("/elsewhere");
                case "page" -> throw new UnsupportedOperationException();
                case "body" -> throw new ArithmeticException();
                default -> {
                    response.setContentType("text/plain;charset=UTF-8");
                    response.getWriter().write("书".repeat(5000));
                    response.flushBuffer();
                }
            }
        }

        @ExceptionHandler(UnsupportedOperationException.class)
        ModelAndView errorPage() {
            return new ModelAndView("thanks", Map.of("id", "nothing"), HttpStatus.PAYMENT_REQUIRED);
        }

        @ExceptionHandler(ArithmeticException.class)
        ResponseEntity<String> errorBody() {
            return ResponseEntity.badRequest().body("wrong sum");
        }
    }

    private final App app;
    private final Stub stub = Stub.plain();

    PageCases(Web server) {
        app = APPS.on(server);
    }

    @Test
    void aDoubleSubmitFollowsTheSameRedirectToOneOrder() {
        String token =
                tokenIn(Http.get(app.port(), "/page/orders").user("alice").send());

        List<Http.Reply> replies = Race.of(10, i -> submit(token, 1));

        assertThat(replies.stream().map(Http.Reply::status)).containsOnly(302);
        assertThat(replies.stream().map(reply -> reply.header("Location")).distinct())
                .singleElement()
                .asString()
                .contains("/orders/");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void aFormShownAgainWithErrorsCanBeSubmittedWithItsNewTokenOrItsOld() {
        String token =
                tokenIn(Http.get(app.port(), "/page/orders").user("alice").send());

        Http.Reply again = submit(token, 0);

        assertThat(again.toString()).startsWith("200").contains("must be greater than 0");
        assertThat(Stream.of(tokenIn(again), token).map(each -> submit(each, 1).outcome()))
                .containsExactly("302", "302");
    }

    @ParameterizedTest
    @CsvSource({"thanks, The 书 shop thanks you", "forward:/page/target, forwarded"})
    void aPageIsReplayedAsItWasRendered(String view, String text) {
        Http request = app.keyed("/page/view", stub).header("View", view);
        Http.Reply first = request.send();
        Http.Reply again = request.send();

        assertThat(first.body()).contains(text);
        assertThat(again.toString()).isEqualTo("200 replayed " + first.body());
        assertThat(again.header("Content-Language")).isEqualTo(first.header("Content-Language"));
    }

    @ParameterizedTest
    @CsvSource({"View, missing", "Break, yes"})
    void aPageThatFailsAfterTheCommitKeepsItsRowAndItsKey(String header, String value) {
        Http request = app.keyed("/page/view", stub).header("View", "thanks");

        assertThat(request.header(header, value).send().status()).isEqualTo(500);
        assertThat(request.send().outcome()).isEqualTo("409 duplicate");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"error", "redirect", "page", "body", "write"})
    void howeverARequestEndsItsResponsesEqualTheUnguardedOne(String way) {
        Http guarded = app.keyed("/page/guarded/" + way, stub);
        List<String> expected = essence(guarded.path("/page/free/" + way).send());
        Http.Reply first = guarded.send();
        Http.Reply again = guarded.send();

        assertThat(List.of(essence(first), essence(again))).containsOnly(expected);
        assertThat(List.of(first.replayed(), again.replayed())).containsExactly(false, true);
    }

    @Test
    void aReplayIsReadableWithAndWithoutGzip() throws IOException {
        Http plain = app.keyed("/page/guarded/write", stub);
        Http zipped = plain.header("Accept-Encoding", "gzip");

        for (Http.Reply reply : List.of(zipped.send(), zipped.send())) {
            assertThat(new GZIPInputStream(
                                    new ByteArrayInputStream(reply.response().body()))
                            .readAllBytes())
                    .asString(UTF_8)
                    .isEqualTo("书".repeat(5000));
        }
        assertThat(plain.send().toString()).isEqualTo("200 replayed " + "书".repeat(5000));
    }

    private Http.Reply submit(String token, int quantity) {
        return Http.post(app.port(), "/page/orders")
                .user("alice")
                .body(
                        "application/x-www-form-urlencoded",
                        "_idempotentToken=" + token + "&stubId=" + stub.id() + "&quantity=" + quantity)
                .send();
    }

    private static String tokenIn(Http.Reply page) {
        return page.body().replaceFirst("(?s).*_idempotentToken\" value=\"([^\"]+)\".*", "$1");
    }

    /** The container's error page names the time and the path, and may make a redirect absolute. */
    private static List<String> essence(Http.Reply reply) {
        return List.of(
                reply.status() + " " + reply.header("Tag") + " " + reply.header("Content-Type"),
                String.valueOf(reply.header("Location")).replaceFirst("http://[^/]+", ""),
                reply.body().replaceAll("\"(timestamp|path)\":\"[^\"]*\"", ""));
    }
}
