package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.IdemEvent;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import java.lang.reflect.Method;
import java.net.http.HttpRequest;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.condition.RequestCondition;
import org.springframework.web.servlet.mvc.method.RequestMappingInfo;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** Guarded handlers that share a route. The names that these tests expect are part of stored ids. */
class TwinHandlersTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> Backend.MEMORY.setup(Twins.class, Replays.class));

    private static final BlockingQueue<String> REPLAYED = new LinkedBlockingQueue<>();

    static class Replays {
        @EventListener
        void note(IdemEvent.Replayed event) {
            REPLAYED.add(event.operation());
        }
    }

    @RestController
    static class Twins {
        @PostMapping({"/pay", "/alone"})
        @Idempotent
        String plain() {
            return "plain";
        }

        @PostMapping(path = "/pay", headers = "Channel=card")
        @Idempotent
        String byHeader() {
            return "header";
        }

        @PostMapping(
                path = "/pay",
                params = {"refund", "!dry"})
        @Idempotent
        String byParameter() {
            return "parameter";
        }

        @PostMapping(
                path = "/pay",
                consumes = {"text/xml", "application/xml"})
        @Idempotent
        String byConsumes() {
            return "consumes";
        }

        @PostMapping(path = "/report", produces = "text/csv")
        @Idempotent
        String csv() {
            return "csv";
        }

        @RequestMapping(path = "/report", produces = "text/html")
        @Idempotent
        String html() {
            return "html";
        }

        @PostMapping(path = "/alone", params = "named")
        @Idempotent(name = "named")
        String named() {
            return "named";
        }

        @PostMapping(path = "/alone", params = "unguarded")
        String unguarded() {
            return "unguarded";
        }

        @PutMapping(path = "/alone", consumes = "text/plain")
        @Idempotent
        String put() {
            return "put";
        }

        @RequestMapping("/methods")
        @Idempotent
        String anyMethod() {
            return "any";
        }

        @PostMapping("/methods")
        @Idempotent
        String post() {
            return "post";
        }
    }

    /** Tells its handlers apart as applications did before Spring had API versions. */
    @RestController
    static class Versions {
        @PostMapping("/v1")
        @Idempotent
        String first() {
            return "first";
        }

        @PostMapping("/v2")
        @Idempotent
        String second() {
            return "second";
        }
    }

    record Version(String wanted) implements RequestCondition<Version> {
        @Override
        public Version combine(Version other) {
            return other;
        }

        @Override
        public Version getMatchingCondition(HttpServletRequest request) {
            return wanted.equals(request.getHeader("Version")) ? this : null;
        }

        @Override
        public int compareTo(Version other, HttpServletRequest request) {
            return 0;
        }
    }

    static class VersionMappings {
        VersionMappings(@Qualifier("requestMappingHandlerMapping") RequestMappingHandlerMapping mapping)
                throws NoSuchMethodException {
            for (String name : List.of("first", "second")) {
                Method method = Versions.class.getDeclaredMethod(name);
                RequestMappingInfo route = RequestMappingInfo.paths("/versions")
                        .customCondition(new Version(name))
                        .options(mapping.getBuilderConfiguration())
                        .build();
                mapping.registerMapping(route, "twinHandlersTest.Versions", method);
            }
        }
    }

    private final String key = UUID.randomUUID().toString();

    @BeforeEach
    void forgetReplays() {
        REPLAYED.clear();
    }

    @OnEachServer
    void twinsEachRunOnceWithOneKeyUnderNamesMadeOfTheirConditions(Web server) throws InterruptedException {
        Http pay = keyed(APPS.on(server), "/pay").body("text/plain", "1");
        Http report = pay.path("/report");

        assertRunsOnce(pay, "plain", "POST /pay []");
        assertRunsOnce(pay.header("Channel", "card"), "header", "POST /pay [headers Channel=card]");
        assertRunsOnce(pay.path("/pay?refund"), "parameter", "POST /pay [params !dry, refund]");
        assertRunsOnce(pay.body("text/xml", "1"), "consumes", "POST /pay [consumes application/xml, text/xml]");
        assertRunsOnce(report.header("Accept", "text/csv"), "csv", "POST /report [produces text/csv]");
        assertRunsOnce(report.header("Accept", "text/html"), "html", "POST /report [produces text/html]");
    }

    @OnEachServer
    void aHandlerWhoseNameNoOtherCouldHaveKeepsIt(Web server) throws InterruptedException {
        Http alone = keyed(APPS.on(server), "/alone").body("text/plain", "1");

        assertRunsOnce(alone, "plain", "POST /alone");
        assertRunsOnce(alone.path("/alone?named"), "named", "named");
        assertRunsOnce(alone.with(copy -> copy.PUT(HttpRequest.BodyPublishers.ofString("1"))), "put", "PUT /alone");
        assertRunsOnce(alone.path("/methods"), "post", "POST /methods");
        assertRunsOnce(alone.path("/methods").with(HttpRequest.Builder::DELETE), "any", "DELETE /methods");
    }

    @Test
    void twinsThatOnlyACustomConditionTellsApartAreNamedByTheirMethods() throws InterruptedException {
        try (App app = Backend.MEMORY
                .setup(Versions.class, VersionMappings.class, Replays.class)
                .start()) {
            for (String version : List.of("first", "second")) {
                assertRunsOnce(
                        keyed(app, "/versions").header("Version", version),
                        version,
                        "POST /versions [" + Versions.class.getName() + "#" + version + "()]");
            }
        }
    }

    private Http keyed(App app, String path) {
        return Http.post(app.port(), path).user("alice").key(key);
    }

    private static void assertRunsOnce(Http request, String body, String operation) throws InterruptedException {
        assertThat(request.send().toString()).isEqualTo("200 " + body);
        assertThat(request.send().toString()).isEqualTo("200 replayed " + body);
        assertThat(REPLAYED.poll(10, TimeUnit.SECONDS)).isEqualTo(operation);
    }
}
