package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.Steps;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** Blocking handlers with steps, or over a service with steps, on Spring MVC and WebFlux. */
@Timeout(60)
class StepsInHandlersTest {
    @RegisterExtension
    static final Apps MVC = new Apps(backend -> backend.setup(Shop.class, Checkout.class));

    @RegisterExtension
    static final Apps WEBFLUX =
            new Apps(backend -> backend.setup(Shop.class, Checkout.class).on(Web.NETTY));

    /** Only its exception handler knows its status. */
    static class Answered extends RuntimeException {
        final int status;

        Answered(int status) {
            this.status = status;
        }
    }

    @ResponseStatus(HttpStatus.PAYMENT_REQUIRED)
    static class Declined extends Answered {
        Declined(int status) {
            super(status);
        }
    }

    static class Checkout {
        private final Effects effects;

        Checkout(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "checkout", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
        public String pay(String orderNo, String id) throws Exception {
            return Purchase.run(id, effects);
        }
    }

    @RestController
    static class Shop {
        private final Effects effects;
        private final Checkout checkout;

        Shop(Effects effects, Checkout checkout) {
            this.effects = effects;
            this.checkout = checkout;
        }

        @PostMapping("/steps/{id}")
        @Idempotent(effects = STEPS)
        String withSteps(@PathVariable String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @PostMapping("/over-steps/{id}")
        @Idempotent(effects = STEPS)
        String overSteps(@PathVariable String id) throws Exception {
            return checkout.pay(id, id);
        }

        @PostMapping("/numbered/{id}")
        @Idempotent(effects = STEPS)
        String numberedInAStep(@PathVariable String id) throws Exception {
            return checkout.pay(
                    Steps.current()
                            .transaction(
                                    "number",
                                    String.class,
                                    () -> UUID.randomUUID().toString()),
                    id);
        }

        @PostMapping("/retry-on/{id}")
        @Idempotent(retryOn = IdemException.InProgress.class)
        String retryingOnProgress(@PathVariable String id) throws Exception {
            return checkout.pay(id, id);
        }

        /** A second run of this would begin a second payment. */
        @PostMapping("/any/{id}")
        @Idempotent
        String withAnyEffects(@PathVariable String id) throws Exception {
            return checkout.pay(UUID.randomUUID().toString(), id);
        }

        @ExceptionHandler
        ResponseEntity<String> answer(Answered failure) {
            return ResponseEntity.status(failure.status).body("failed");
        }
    }

    private static App on(Web server) {
        return (server == Web.NETTY ? WEBFLUX : MVC).on(Backend.H2);
    }

    private static Http request(App app, String path, Purchase purchase) {
        return Http.post(app.port(), path + "/" + purchase.id()).user("alice").key(purchase.id());
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aFailureThatIsAnsweredWithNo4xxIsResumedByTheRepeat(Web server) {
        App app = on(server);
        Map.of(500, new SocketTimeoutException(), 502, new Answered(502), 200, new Answered(200))
                .forEach((status, failure) -> {
                    Purchase purchase = Purchase.whoseGateway(Stub.failingOnce(failure));
                    Http request = request(app, "/steps", purchase);

                    assertThat(request.send().status()).isEqualTo(status);
                    assertThat(request.send().body()).isEqualTo("paid");

                    assertThat(request.send().outcome()).isEqualTo("200 replayed");
                    purchase.assertFinishedOnce(app);
                });
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aTimeoutStaysAnUnknownOutcomeWhenItIsAnsweredWithA4xx(Web server) {
        App app = on(server);
        for (Answered failure : List.of(new Answered(400), new Declined(402))) {
            failure.initCause(new SocketTimeoutException());
            Purchase purchase = Purchase.whoseGateway(Stub.failingOnce(failure));
            Http request = request(app, "/steps", purchase);

            assertThat(request.send().status()).isEqualTo(failure.status);

            assertThat(request.send().body()).isEqualTo("paid");
            purchase.assertFinishedOnce(app);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aFinalFailureEndsTheOperationWithItsAnswer(Web server) {
        App app = on(server);
        for (Answered failure : List.of(new Answered(402), new Declined(200))) {
            Purchase purchase = Purchase.whoseGateway(Stub.failingOnce(failure));
            Http request = request(app, "/steps", purchase);

            assertThat(request.send().status()).isEqualTo(failure.status);

            Http.Reply repeat = request.send();
            assertThat(repeat.status()).isEqualTo(failure.status);
            assertThat(repeat.replayed()).isTrue();
            assertThat(purchase.unfinished(app)).isEmpty();
            assertThat(purchase.keys).hasSize(1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void a4xxBeforeAnyStepHasFinishedFreesTheKey(Web server) {
        App app = on(server);
        Purchase purchase = new Purchase(Stub.failingOnce(new Answered(409)), run -> {});
        Http request = request(app, "/steps", purchase);

        assertThat(request.send().status()).isEqualTo(409);
        assertThat(purchase.unfinished(app)).isEmpty();

        assertThat(request.send().body()).isEqualTo("paid");
        purchase.assertFinishedOnce(app);
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aHandlerThatMayRunAgainGivesTheRetryTheResultOfItsService(Web server) {
        App app = on(server);
        for (String path : List.of("/over-steps", "/numbered", "/retry-on")) {
            Purchase purchase = Purchase.whoseFirstAnswerIsLost();
            Http request = request(app, path, purchase);

            assertThat(request.send().outcome()).as(path).isEqualTo("409 in-progress");

            assertThat(request.send().body()).as(path).isEqualTo("paid");
            purchase.assertFinishedOnce(app);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aHandlerWithOtherEffectsIsInDoubtAndNeitherRunsAgainNorReplaysInProgress(Web server) {
        App app = on(server);
        Purchase purchase = Purchase.whoseFirstAnswerIsLost();
        Http request = request(app, "/any", purchase);

        assertThat(request.send().outcome()).isEqualTo("409 in-progress");

        assertThat(request.send().outcome()).isEqualTo("409 outcome-unknown");
        assertThat(app.bean(Idem.class).keysInDoubt(100)).map(KeyInDoubt::key).contains(purchase.id());
        await().until(() -> app.bean(Idem.class).backlog().operations(100).stream()
                .noneMatch(each -> each.operation().equals("checkout")));
        purchase.assertFinishedOnce(app);
    }
}
