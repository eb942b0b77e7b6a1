package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.IdemException;
import dev.idem.TokenService;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag("wide")
class TokenTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Handlers.class));

    @OnEachStore
    void onlyTheRightTokenFromTheRightUserWorksAndOnlyOnce(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        Http order = app.post("/own-transaction", stub);
        String token = app.token("alice");

        assertThat(order.send().outcome()).isEqualTo("400 key-missing");
        assertThat(order.token("wrong").send().outcome()).isEqualTo("400 token-invalid");
        Http.Reply unknown = order.token("x".repeat(token.length())).send();
        Http.Reply stolen = order.user("bob").token(token).send();
        assertThat(stolen.outcome()).isEqualTo("400 token-invalid");
        assertThat(stolen.body()).isEqualTo(unknown.body());
        assertThat(stub.runs()).isZero();

        assertThat(order.token(token).send().outcome()).isEqualTo("201");
        assertThat(order.token(token).send().outcome()).isEqualTo("409 duplicate");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    void ofAHundredThreadsWithOneTokenOnTwoInstancesOneSucceeds(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        for (String path : List.of("/own-transaction", "/service-transaction")) {
            Stub stub = Stub.plain();
            String token = instances.get(0).token("alice");

            List<String> outcomes = Race.of(
                    100,
                    i -> instances
                            .get(i % 2)
                            .post(path, stub)
                            .token(token)
                            .send()
                            .outcome());

            assertThat(instances.get(0).rows(stub)).isEqualTo(1);
            assertThat(outcomes).containsOnlyOnce("201").isSubsetOf("201", "409 duplicate", "409 in-progress");
        }
    }

    @OnEachStore
    void aTokenIsGoodAgainAfterARollback(Backend backend) {
        App app = APPS.on(backend);
        for (String path : List.of("/own-transaction", "/service-transaction")) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Http order = app.post(path, stub).token(app.token("alice"));

            assertThat(order.send().status()).isEqualTo(500);
            assertThat(order.send().outcome()).isEqualTo("201");
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @OnEachStore
    void aRepeatOfARunningTokenIsRefusedWithoutWaitingForIt(Backend backend) {
        Stub stub = Stub.blocking(run -> {});
        Http order = APPS.on(backend)
                .post("/own-transaction", stub)
                .token(APPS.on(backend).token("alice"));
        int other = APPS.other(backend).port();
        CompletableFuture<Http.Reply> first = order.start();
        stub.awaitEntered();

        Http.Reply here = order.send();
        Http.Reply there = order.at(other).send();
        stub.unblock();

        assertThat(List.of(here.outcome(), there.outcome())).containsOnly("409 in-progress");
        assertThat(here.header("Retry-After")).isEqualTo("1");
        assertThat(first.join().outcome()).isEqualTo("201");
    }

    @OnEachStore
    void manyTokensMayBeOpenAndEachServesOneOperation(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        String first = app.token("alice");
        String second = app.token("alice");

        assertThat(app.post("/own-transaction", stub).token(second).send().outcome())
                .isEqualTo("201");
        assertThat(app.post("/no-transaction", stub).token(second).send().outcome())
                .isEqualTo("422 key-reused");
        assertThat(app.post("/no-transaction", stub).token(first).send().outcome())
                .isEqualTo("201");
    }

    @OnEachStore
    void theTokenServiceSpendsATokenOnce(Backend backend) {
        TokenService tokens = APPS.on(backend).bean(TokenService.class);
        String token = tokens.createToken("alice");

        assertThatThrownBy(() -> tokens.validateAndConsumeToken(" ", "alice"))
                .isInstanceOf(IdemException.KeyMissing.class);
        assertThatThrownBy(() -> tokens.validateAndConsumeToken(token, "bob"))
                .isInstanceOf(IdemException.TokenInvalid.class);
        List<Boolean> spent =
                Race.of(50, i -> catchThrowable(() -> tokens.validateAndConsumeToken(token, "alice")) == null);

        assertThat(spent).containsOnlyOnce(true);
        assertThatThrownBy(() -> tokens.validateAndConsumeToken(token, "alice"))
                .isInstanceOf(IdemException.Duplicate.class);
    }

    @OnEachDatabase
    void aTokenSpentByHandComesBackWithARollback(Backend backend) {
        App app = APPS.on(backend);
        TokenService tokens = app.bean(TokenService.class);
        String token = tokens.createToken("alice");

        app.transactions().executeWithoutResult(status -> {
            tokens.validateAndConsumeToken(token, "alice");
            status.setRollbackOnly();
        });

        assertThat(app.post("/own-transaction", Stub.plain())
                        .token(token)
                        .send()
                        .outcome())
                .isEqualTo("201");
    }

    @Test
    void theEndpointGivesAnUncachedTokenForThirtyMinutesToKnownCallers() {
        int port = APPS.on(Backend.MEMORY).port();
        for (Http request : List.of(Http.get(port, "/idempotent-token"), Http.post(port, "/idempotent-token"))) {
            Http.Reply reply = request.user("alice").send();

            assertThat(reply.header("Cache-Control")).isEqualTo("no-store");
            assertThat(reply.field("token")).matches("[\\w-]{24}");
            assertThat(Duration.between(Instant.now(), Instant.parse(reply.field("expiresAt"))))
                    .isBetween(Duration.ofMinutes(29), Duration.ofMinutes(30));
            assertThat(request.send().outcome()).isEqualTo("401 caller-unknown");
        }
    }

    @Test
    void oneCallerGetsSixHundredTokensAMinute() {
        Http request =
                Http.get(APPS.on(Backend.MEMORY).port(), "/idempotent-token").user("greedy");
        for (int i = 0; i < 600; i++) {
            assertThat(request.send().status()).isEqualTo(200);
        }

        Http.Reply refused = request.send();

        assertThat(refused.outcome()).isEqualTo("429 too-many-tokens");
        assertThat(Integer.parseInt(refused.header("Retry-After"))).isBetween(1, 60);
        assertThat(request.user("modest").send().status()).isEqualTo(200);
    }
}
