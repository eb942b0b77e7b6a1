package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.http.RequestReadingTest.OnEachContainer;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseBody;

/** One request passes several guarded handlers: through a forward, an include or an error page. */
class DispatchTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> Backend.H2.setup(Chain.class, ErrorPage.class));

    private static final List<String> RUNS = new CopyOnWriteArrayList<>();

    @Controller
    static class Chain {
        @PostMapping("/view")
        @Idempotent
        @Transactional
        String view(@RequestHeader("To") String to) {
            RUNS.add("first");
            return "forward:" + to;
        }

        @PostMapping("/forward")
        @Idempotent
        void forward(@RequestHeader("To") String to, HttpServletRequest request, HttpServletResponse response)
                throws Exception {
            RUNS.add("first");
            request.getRequestDispatcher(to).forward(request, response);
        }

        @PostMapping("/frees")
        @Idempotent(unless = "true")
        String frees() {
            RUNS.add("first");
            return "forward:/second";
        }

        @PostMapping("/reads")
        @Idempotent
        String reads(@RequestBody List<String> body, HttpServletRequest request) {
            request.setAttribute("read", body);
            return "forward:/by-arguments";
        }

        @PostMapping("/includes")
        @Idempotent
        @Transactional
        void includes(@RequestHeader("To") List<String> to, HttpServletRequest request, HttpServletResponse response)
                throws Exception {
            RUNS.add("first");
            for (String path : to) {
                request.getRequestDispatcher(path).include(request, response);
            }
            response.getOutputStream().write(request.getInputStream().readAllBytes());
        }

        @PostMapping("/fails")
        @Idempotent
        void fails(HttpServletResponse response) throws IOException {
            RUNS.add("first");
            response.sendError(402);
        }

        @PostMapping("/second")
        @Idempotent
        @Transactional
        @ResponseBody
        String second(HttpServletRequest request) {
            RUNS.add("second");
            return "second " + request.getParameter("a") + " " + request.getParameter("b") + ";";
        }

        @PostMapping("/items/{id}")
        @Idempotent(from = Idempotent.From.ARGUMENTS)
        @ResponseBody
        String item(@PathVariable String id) {
            return id + ";";
        }

        @PostMapping("/by-arguments")
        @Idempotent(from = Idempotent.From.ARGUMENTS)
        @ResponseBody
        String byArguments(HttpServletRequest request) {
            return request.getAttribute("read").toString();
        }

        @PostMapping("/later")
        @ResponseBody
        Callable<String> later() {
            return () -> "later";
        }
    }

    @Controller
    static class ErrorPage {
        /** It is more specific than Boot's own mapping of the path. */
        @RequestMapping(path = "/error", headers = "Apologize")
        @Idempotent
        void apologize(HttpServletResponse response) throws IOException {
            RUNS.add("apology");
            response.getOutputStream().write("sorry".getBytes(UTF_8));
        }
    }

    @BeforeEach
    void forgetRuns() {
        RUNS.clear();
    }

    @OnEachContainer
    void aTokenPassesAForwardAndBothHandlersRunOnce(Web server) {
        for (String path : List.of("/view", "/forward")) {
            RUNS.clear();
            String form = "a=1&_idempotentToken=" + APPS.on(server).token("alice");
            Http request =
                    post(server, path).header("To", "/second?b=2").body("application/x-www-form-urlencoded", form);

            assertThat(request.send().toString()).isEqualTo("200 second 1 2;");
            assertThat(request.send().outcome()).isEqualTo("409 duplicate");
            assertThat(request.path("/second").send().outcome()).isEqualTo("422 key-reused");
            assertThat(RUNS).containsExactly("first", "second");
        }
    }

    @OnEachContainer
    void aKeyPassesAForwardAndTheResponseIsReplayed(Web server) {
        Http request = keyed(server, "/view").header("To", "/second");

        assertThat(request.send().toString()).isEqualTo("200 second null null;");
        assertThat(request.send().toString()).isEqualTo("200 replayed second null null;");
        assertThat(RUNS).containsExactly("first", "second");
    }

    @OnEachContainer
    void theSecondHandlerRunsOnceEvenIfTheFirstFreesTheToken(Web server) {
        Http request = withToken(server, "/frees");

        assertThat(request.send().toString()).isEqualTo("200 second null null;");
        assertThat(request.send().toString()).isEqualTo("200 replayed second null null;");
        assertThat(RUNS).containsExactly("first", "second", "first");
    }

    @OnEachContainer
    void aBodyThatTheFirstHandlerHasReadIsStillContentForTheSecond(Web server) {
        assertThat(keyed(server, "/reads").json("['a']").send().toString()).isEqualTo("200 [a]");
        assertThat(keyed(server, "/reads").json("['b']").send().toString()).isEqualTo("200 [b]");
        assertThat(keyed(server, "/reads").json("['b']").send().outcome()).isEqualTo("409 duplicate");
    }

    @OnEachContainer
    void aTokenPassesAnIncludeWhichLeavesTheBodyUnread(Web server) {
        Http request = withToken(server, "/includes").header("To", "/second").body("text/plain", "body");

        assertThat(request.send().toString()).isEqualTo("200 second null null;body");
        assertThat(request.send().outcome()).isEqualTo("409 duplicate");
        assertThat(RUNS).containsExactly("first", "second");
    }

    @OnEachContainer
    void includesOfDifferentPathsAreDifferentContent(Web server) {
        Http request = keyed(server, "/includes").header("To", "/items/1,/items/2");

        assertThat(request.send().toString()).isEqualTo("200 1;2;");
        assertThat(request.send().toString()).isEqualTo("200 replayed 1;2;");
    }

    @OnEachContainer
    void aTokenPassesToAnErrorPageOnlyIfTheFirstHandlerHasRun(Web server) {
        Http request = withToken(server, "/fails").header("Apologize", "yes");

        assertThat(request.send().toString()).isEqualTo("402 sorry");
        assertThat(request.token("t".repeat(24)).send().outcome()).isEqualTo("400 token-invalid");
        assertThat(RUNS).containsExactly("first", "apology");
    }

    @OnEachContainer
    void aForwardToAnAsyncHandlerIsAnsweredAndNeverReplayedAsAnEmptyPage(Web server) {
        for (String path : List.of("/view", "/forward")) {
            Http request = keyed(server, path).header("To", "/later");

            assertThat(request.send().toString()).as(path).isEqualTo("200 later");
            assertThat(request.send().outcome()).as(path).isEqualTo("409 duplicate");
        }
    }

    private static Http post(Web server, String path) {
        return Http.post(APPS.on(server).port(), path).user("alice");
    }

    private static Http keyed(Web server, String path) {
        return post(server, path).key(UUID.randomUUID().toString());
    }

    private static Http withToken(Web server, String path) {
        return post(server, path).token(APPS.on(server).token("alice"));
    }
}
