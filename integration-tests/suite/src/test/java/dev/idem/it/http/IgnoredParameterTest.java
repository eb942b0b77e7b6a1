package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.http.HttpEntity;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RequestPart;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** On a handler, {@code ignore} names what the client sends. The name of a Java parameter would do nothing there. */
class IgnoredParameterTest {
    record Order(String item, long sentAt) {}

    record Envelope(Order order) {}

    interface OrderApi {
        @PostMapping("/orders")
        void order(@RequestBody Order order);
    }

    @RestController
    static class WholeBody implements OrderApi {
        @Override
        @Idempotent(ignore = "order")
        public void order(Order order) {}
    }

    @RestController
    static class UnderEntity {
        @PostMapping("/orders")
        @Idempotent(ignore = "entity.sentAt")
        void order(HttpEntity<Order> entity) {}
    }

    @RestController
    static class UnderMono {
        @PostMapping("/orders")
        @Idempotent(ignore = "order.sentAt")
        void order(@RequestBody Mono<Order> order) {}
    }

    @RestController
    static class UnderForm {
        @PostMapping("/orders")
        @Idempotent(ignore = "form.sentAt")
        void order(Order form) {}
    }

    @RestController
    static class UnderPart {
        @PostMapping("/orders")
        @Idempotent(ignore = "order.sentAt")
        void order(@RequestPart Order order) {}
    }

    @RestController
    static class Renamed {
        @PostMapping("/orders")
        @Idempotent(ignore = "sentAt")
        void order(@RequestParam("ts") long sentAt) {}
    }

    @RestController
    static class Sent {
        @PostMapping("/orders")
        @Idempotent(ignore = {"order.sentAt", "sign", "request.id"})
        void order(@RequestBody List<Envelope> order, @RequestParam String sign, HttpServletRequest request) {}
    }

    static Stream<Arguments> refused() {
        return Stream.of(
                Arguments.of(WholeBody.class, Web.TOMCAT, "order", "content = Idempotent.NONE"),
                Arguments.of(UnderEntity.class, Web.TOMCAT, "entity", "ignore = \"sentAt\""),
                Arguments.of(UnderMono.class, Web.NETTY, "order", "ignore = \"sentAt\""),
                Arguments.of(UnderForm.class, Web.TOMCAT, "form", "ignore = \"sentAt\""),
                Arguments.of(UnderPart.class, Web.TOMCAT, "order", "ignore = \"order\""),
                Arguments.of(Renamed.class, Web.TOMCAT, "sentAt", "ignore = \"ts\""));
    }

    @ParameterizedTest
    @MethodSource("refused")
    void theNameOfAJavaParameterStopsTheStartWithWhatToWrite(Class<?> handler, Web server, String name, String fix) {
        var refusal = Backend.MEMORY.setup(handler).on(server).startupFailure();

        assertThat(refusal.problem()).contains(handler.getSimpleName(), "parameter '" + name + "'");
        assertThat(refusal.fix()).contains(fix);
    }

    @Test
    void aNameThatTheClientSendsMayAlsoBeThatOfAJavaParameter() {
        try (App app = Backend.MEMORY.setup(Sent.class).start()) {
            Http request = Http.post(app.port(), "/orders?sign=1").user("alice").key("k");
            String json = "[{'order':{'item':'%s','sentAt':%d}}]";

            assertThat(request.json(json.formatted("a", 1)).send().outcome()).isEqualTo("200");
            assertThat(request.path("/orders?sign=2")
                            .json(json.formatted("a", 2))
                            .send()
                            .outcome())
                    .isEqualTo("200 replayed");
            assertThat(request.json(json.formatted("b", 1)).send().outcome()).isEqualTo("422 key-reused");
        }
    }
}
