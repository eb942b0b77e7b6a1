package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.internal.BacklogWatch;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.TestStore;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.http.HttpRequest;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.logging.LoggingSystem;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.filter.OncePerRequestFilter;
import reactor.core.publisher.Mono;

/** What an operator does at night. */
class EndpointTest {
    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> actuator(backend).set("management.endpoint.idem.access", "unrestricted"));

    @RegisterExtension
    final Output output = new Output();

    static class Reactive {
        @Bean
        org.springframework.r2dbc.connection.R2dbcTransactionManager reactive() {
            return new org.springframework.r2dbc.connection.R2dbcTransactionManager(
                    io.r2dbc.spi.ConnectionFactories.get("r2dbc:postgresql://root@127.0.0.1/unused"));
        }

        @Bean
        @Primary
        JdbcTransactionManager blocking(DataSource database) {
            return new JdbcTransactionManager(database);
        }

        @Idempotent(key = "#id", name = "reactive")
        @Transactional("reactive")
        public Mono<String> write(String id) {
            return Mono.just(id);
        }
    }

    /** Stands for a login. */
    static class Operator extends OncePerRequestFilter {
        @Override
        protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws ServletException, IOException {
            chain.doFilter(
                    new HttpServletRequestWrapper(request) {
                        @Override
                        public Principal getUserPrincipal() {
                            return () -> "night-shift";
                        }
                    },
                    response);
        }
    }

    private static Setup actuator(Backend backend) {
        return backend.setup(Handlers.class).with("actuator").set("management.endpoints.web.exposure.include", "idem");
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void itListsEachOperationWithItsStoreAndPromiseAndWritesNothingByDefault(Web server) {
        try (App app = actuator(Backend.H2)
                .add(Reactive.class)
                .set("idem.token.store", "memory")
                .on(server)
                .start()) {
            String rows = Http.get(app.port(), "/actuator/idem")
                    .send()
                    .body()
                    .replaceAll("\"method\":\"[^\"]*\",|\"\\w+\":|\"", "");

            assertThat(rows)
                    .contains(
                            "POST /own-transaction/{id},client-key,jdbc,exactly-once",
                            "POST /own-transaction,token,memory,at-most-once",
                            "POST /business-key,business-key,jdbc,at-most-once",
                            "reactive,business-key,jdbc,at-most-once,A reactive transaction does not hold")
                    .doesNotContain("/unguarded");
            assertThat(List.of(settle(app, "0".repeat(32), "done"), forget(app, "0".repeat(32))))
                    .allSatisfy(reply -> assertThat(reply.status()).isIn(404, 405));
        }
    }

    @Test
    void anApplicationWithNoStepsAndNoOutboxNeverMentionsTheirTable() {
        Setup setup = actuator(Backend.H2)
                .set("management.endpoint.idem.access", "unrestricted")
                .set("idem.lease", "1s");
        setup.set("spring.datasource.url", setup.get("spring.datasource.url") + ";TRACE_LEVEL_SYSTEM_OUT=2");
        try (App app = setup.start()) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
            app.post("/business-key", stub).send();
            CompletableFuture<BacklogWatch.Counts> counted = new CompletableFuture<>();
            app.bean(DefaultEngine.class).backlog().watch(counted::complete);

            String id = Http.get(app.port(), "/actuator/idem").send().field("id");
            Http.get(app.port(), "/actuator/idem?operation=POST+/business-key&key=" + stub.id())
                    .send();
            assertThat(Stream.of("resumed", "abandoned", "retried", "discarded"))
                    .allSatisfy(outcome ->
                            assertThat(settle(app, id, outcome).body()).contains("false"));
            assertThat(List.of(settle(app, id, "done"), forget(app, id)))
                    .allSatisfy(reply -> assertThat(reply.body()).contains("true"));
            assertThat(counted).succeedsWithin(Duration.ofSeconds(30));

            assertThat(output.toString()).contains("idem_record").doesNotContain("idem_work");
        }
    }

    @OnEachStore
    void aKeyIsLookedUpWithoutItsBodyAndForgotten(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        Http request = app.keyed("/own-transaction", stub);
        Http lookUp =
                Http.get(app.port(), "/actuator/idem?operation=POST+/own-transaction&caller=alice&key=" + stub.id());
        assertThat(lookUp.send().body()).contains("\"records\":[]", "only with its caller");

        String secret = request.send().field("id");
        Http.Reply found = lookUp.send();

        assertThat(found.body()).contains("\"state\":\"done\"", "client-key").doesNotContain(secret);
        assertThat(settle(app, found.field("id"), "not-done").body()).contains("false");
        assertThat(request.send().outcome()).isEqualTo("201 replayed");
        assertThat(forget(app, found.field("id")).body()).contains("true");
        assertThat(request.send().outcome()).isEqualTo("201");
    }

    @OnEachStore
    void aKeyInDoubtIsListedAndSettledEitherWay(Backend backend) {
        App app = APPS.on(backend);
        for (List<String> way : List.of(List.of("done", "409 duplicate"), List.of("not-done", "201"))) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Http request = app.post("/business-key", stub);
            request.send();

            Http.Reply listed =
                    Http.get(app.port(), "/actuator/idem?step=charge").send();

            assertThat(listed.field("key")).isEqualTo(stub.id());
            assertThat(listed.field("derivedKey"))
                    .isEqualTo(app.bean(Idem.class).keysInDoubt(1).get(0).derivedKey("charge"));
            assertThat(settle(app, listed.field("id"), way.get(0)).body()).contains("true");
            assertThat(request.send().outcome()).isEqualTo(way.get(1));
        }
    }

    @Test
    void aRunningKeyIsNotForgottenAndBadInputIsRefused() {
        App app = APPS.on(Backend.REDIS);
        Stub stub = Stub.blocking(run -> {});
        CompletableFuture<Http.Reply> first = app.post("/business-key", stub).start();
        stub.awaitEntered();

        Http.Reply found = Http.get(app.port(), "/actuator/idem?operation=POST+/business-key&key=" + stub.id())
                .send();

        assertThat(found.field("state")).isEqualTo("running");
        assertThat(forget(app, found.field("id")).body()).contains("false");
        assertThat(Stream.of(
                                forget(app, "nonsense"),
                                settle(app, found.field("id"), "maybe"),
                                Http.get(app.port(), "/actuator/idem?key=1").send())
                        .map(Http.Reply::toString))
                .zipSatisfy(
                        List.of("32 hex digits", "done or not-done", "both operation and key"),
                        (reply, reason) -> assertThat(reply).startsWith("400").contains(reason));
        stub.unblock();
        assertThat(first.join().outcome()).isEqualTo("201");
    }

    @Test
    void aWriteIsLoggedWithItsOperatorAndNoTokenIsShownOrLogged() throws Exception {
        try (App app = actuator(Backend.MEMORY)
                .add(Operator.class)
                .bean("store", new TestStore())
                .set("management.endpoint.idem.access", "unrestricted")
                .set("logging.level.dev.idem", "trace")
                .start()) {
            String token = app.token("night-shift");
            Http request = app.post("/no-transaction", Stub.plain())
                    .user("night-shift")
                    .token(token);
            app.bean(TestStore.class).crashDuring(request::send);
            assertThat(request.send().outcome()).isEqualTo("409 outcome-unknown");

            Http.Reply listed = Http.get(app.port(), "/actuator/idem").send();
            settle(app, listed.field("id"), "not-done");

            assertThat(request.send().outcome()).isEqualTo("201");
            assertThat(listed.body() + output).doesNotContain(token);
            assertThat(output.toString())
                    .contains("The operator 'night-shift' asked to settle the record " + listed.field("id")
                            + " as not-done: done");
        } finally {
            LoggingSystem.get(getClass().getClassLoader()).setLogLevel("dev.idem", null);
        }
    }

    private static Http.Reply settle(App app, String id, String outcome) {
        return Http.post(app.port(), "/actuator/idem/" + id)
                .json("{'outcome':'" + outcome + "'}")
                .send();
    }

    private static Http.Reply forget(App app, String id) {
        return Http.get(app.port(), "/actuator/idem/" + id)
                .with(HttpRequest.Builder::DELETE)
                .send();
    }
}
