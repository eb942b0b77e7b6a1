package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.http.RequestReadingTest.OnEachContainer;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.aspectj.lang.annotation.After;
import org.aspectj.lang.annotation.Aspect;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebExceptionHandler;
import org.springframework.web.server.WebFilter;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.handler.MappedInterceptor;
import reactor.core.publisher.Mono;

/** Code around a handler finds the same form fields whether or not the handler is guarded. */
@Tag("wide")
class FormObserversTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> server == Web.NETTY
            ? Backend.MEMORY.setup(ReactiveOrders.class)
            : Backend.MEMORY
                    .setup(Orders.class, Observers.class, AuditAspect.class)
                    .with("thymeleaf"));

    /** For each request's key, what its observers saw, as in "filter [订单]". */
    private static final Map<String, Set<String>> SEEN = new ConcurrentHashMap<>();

    @Controller
    static class Orders {
        @PostMapping("/plain/{ending}")
        ModelAndView plain(@PathVariable String ending, HttpServletRequest request, HttpServletResponse response)
                throws IOException {
            if (ending.equals("default-charset")) {
                response.setCharacterEncoding("UTF-8");
                response.getWriter().write(request.getParameter("subject"));
                return null;
            }
            request.setCharacterEncoding("GBK");
            switch (ending) {
                case "view" -> {
                    return new ModelAndView("subject");
                }
                case "forward" -> {
                    return new ModelAndView("forward:/plain/body");
                }
                case "handled" -> throw new UnsupportedOperationException();
                case "unhandled" -> throw new IllegalStateException("Expected by the test");
                case "status" -> response.sendError(404);
                default -> response.getWriter().write("done");
            }
            return null;
        }

        @PostMapping("/guarded/{ending}")
        @Idempotent
        ModelAndView guarded(@PathVariable String ending, HttpServletRequest request, HttpServletResponse response)
                throws IOException {
            return plain(ending, request, response);
        }

        @PostMapping("/plain/later/{ending}")
        @ResponseBody
        Callable<String> plainLater(@PathVariable String ending, HttpServletRequest request) throws IOException {
            request.setCharacterEncoding("GBK");
            return () -> {
                if (ending.equals("unhandled")) {
                    throw new IllegalStateException("Expected by the test");
                }
                return "done";
            };
        }

        @PostMapping("/guarded/later/{ending}")
        @ResponseBody
        @Idempotent
        Callable<String> guardedLater(@PathVariable String ending, HttpServletRequest request) throws IOException {
            return plainLater(ending, request);
        }

        @ExceptionHandler(UnsupportedOperationException.class)
        @ResponseBody
        String handle(HttpServletRequest request) {
            note("exception handler", request);
            return "sorry";
        }
    }

    static class Observers {
        /** No filter can ask for an earlier place than this one does. */
        @Bean
        FilterRegistrationBean<Filter> auditLog() {
            FilterRegistrationBean<Filter> first = new FilterRegistrationBean<>((request, response, chain) -> {
                try {
                    chain.doFilter(request, response);
                } finally {
                    note(request.getDispatcherType() + " filter", (HttpServletRequest) request);
                }
            });
            first.setOrder(Ordered.HIGHEST_PRECEDENCE);
            first.setDispatcherTypes(EnumSet.of(DispatcherType.REQUEST, DispatcherType.ASYNC, DispatcherType.ERROR));
            return first;
        }

        @Bean
        MappedInterceptor interceptor() {
            return new MappedInterceptor(null, new HandlerInterceptor() {
                @Override
                public void postHandle(
                        HttpServletRequest request, HttpServletResponse response, Object handler, ModelAndView page) {
                    note(request.getDispatcherType() == DispatcherType.ERROR ? "error page" : "postHandle", request);
                }

                @Override
                public void afterCompletion(
                        HttpServletRequest request, HttpServletResponse response, Object handler, Exception thrown) {
                    note("afterCompletion", request);
                    note("context holder", currentRequest());
                }
            });
        }
    }

    @Aspect
    @Order(0)
    static class AuditAspect {
        @After("@annotation(org.springframework.web.bind.annotation.PostMapping)")
        void audit() {
            note("aspect", currentRequest());
        }
    }

    @RestController
    static class ReactiveOrders {
        @Bean
        @Order(Ordered.HIGHEST_PRECEDENCE)
        WebFilter auditLog() {
            return (exchange, chain) -> chain.filter(exchange).then(note("filter", exchange));
        }

        @Bean
        @Order(Ordered.HIGHEST_PRECEDENCE)
        WebExceptionHandler errorPage() {
            return (exchange, thrown) -> note("error page", exchange).then(Mono.error(thrown));
        }

        @PostMapping("/plain/{ending}")
        Mono<String> plain(@PathVariable String ending, ServerWebExchange exchange) {
            exchange.getAttributes().put("shop", "books");
            return exchange.getFormData().map(form -> switch (ending) {
                case "handled" -> throw new UnsupportedOperationException();
                case "status" -> throw new ResponseStatusException(HttpStatus.NOT_FOUND);
                default -> "done " + exchange.getRequest().getAttributes().get("shop");
            });
        }

        @PostMapping("/guarded/{ending}")
        @Idempotent
        Mono<String> guarded(@PathVariable String ending, ServerWebExchange exchange) {
            return plain(ending, exchange);
        }

        @ExceptionHandler(UnsupportedOperationException.class)
        Mono<String> handle(ServerWebExchange exchange) {
            return note("exception handler", exchange).thenReturn("sorry");
        }
    }

    @OnEachContainer
    void filtersInterceptorsAndAspectsSeeTheForm(Web server) {
        assertSeen(server, "body", "REQUEST filter", "postHandle", "afterCompletion", "context holder", "aspect");
    }

    @OnEachContainer
    void theySeeItAfterAForward(Web server) {
        assertSeen(server, "forward", "REQUEST filter", "postHandle", "afterCompletion", "aspect");
    }

    @OnEachContainer
    void theySeeItInAnAsyncDispatch(Web server) {
        assertSeen(server, "later/body", "REQUEST filter", "ASYNC filter", "postHandle", "afterCompletion");
    }

    @OnEachContainer
    void aViewSeesTheForm(Web server) {
        assertThat(Stream.of("/plain/view", "/guarded/view").map(path -> order(server, path, newKey())))
                .allSatisfy(page -> assertThat(page.body()).contains("subject=订单"));
    }

    @Test
    void onJettyAHandlerThatChoosesNoCharsetGetsTheDeclaredOne() {
        assertThat(Stream.of("/plain/default-charset", "/guarded/default-charset")
                        .map(path -> order(Web.JETTY, path, newKey()).toString()))
                .containsOnly("200 订单");
    }

    @OnEachServer
    void anExceptionHandlerSeesTheForm(Web server) {
        assertSeen(server, "handled", "exception handler");
    }

    @OnEachServer
    void anErrorPageSeesTheForm(Web server) {
        assertSeen(server, "status", "error page");
    }

    @OnEachContainer
    void theErrorDispatchOfAnUnhandledExceptionHasTheForm(Web server) {
        assertSeen(server, "unhandled", "error page", "ERROR filter");
        assertSeen(server, "later/unhandled", "error page", "ERROR filter");
    }

    @Test
    void aWebFilterSeesTheFormOfAFirstRequestAndOfItsRepeat() {
        assertSeen(Web.NETTY, "body", "filter");

        String key = newKey();
        order(Web.NETTY, "/guarded/body", key);
        await().until(() -> SEEN.remove(key) != null);
        assertThat(order(Web.NETTY, "/guarded/body", key).replayed()).isTrue();
        await().untilAsserted(() -> assertThat(SEEN.get(key)).containsExactly("filter [订单]"));
    }

    @Test
    void aReactiveRequestWithAFormStillHasTheAttributesOfItsExchange() {
        assertThat(order(Web.NETTY, "/plain/body", newKey()).body()).isEqualTo("done books");
    }

    private static void assertSeen(Web server, String ending, String... observers) {
        List<String> expected = Stream.of(observers).map(name -> name + " [订单]").toList();
        for (String handler : List.of("/plain/", "/guarded/")) {
            String key = newKey();
            order(server, handler + ending, key);
            await().atMost(Duration.ofSeconds(3))
                    .untilAsserted(() -> assertThat(SEEN.get(key))
                            .as(handler + ending)
                            .containsAll(expected)
                            .allMatch(note -> note.endsWith(" [订单]")));
        }
    }

    /** Only Tomcat lets an unguarded handler choose GBK. For the other servers, the form declares it. */
    private static Http.Reply order(Web server, String path, String key) {
        return Http.post(APPS.on(server).port(), path)
                .user("alice")
                .key(key)
                .body(
                        "application/x-www-form-urlencoded" + (server == Web.TOMCAT ? "" : ";charset=GBK"),
                        "subject=%B6%A9%B5%A5")
                .send();
    }

    private static String newKey() {
        return UUID.randomUUID().toString();
    }

    private static HttpServletRequest currentRequest() {
        return ((ServletRequestAttributes) RequestContextHolder.currentRequestAttributes()).getRequest();
    }

    private static void note(String observer, HttpServletRequest request) {
        String[] values = request.getParameterValues("subject");
        note(request.getHeader("Idempotency-Key"), observer + " " + (values == null ? null : List.of(values)));
    }

    private static Mono<Void> note(String observer, ServerWebExchange exchange) {
        String key = exchange.getRequest().getHeaders().getFirst("Idempotency-Key");
        return Mono.defer(exchange::getFormData)
                .doOnNext(form -> note(key, observer + " " + form.get("subject")))
                .then();
    }

    private static void note(String key, String seen) {
        SEEN.computeIfAbsent(key, unused -> ConcurrentHashMap.newKeySet()).add(seen);
    }
}
