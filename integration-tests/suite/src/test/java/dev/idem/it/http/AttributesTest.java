package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.annotation.AliasFor;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Each attribute that no other test covers, with a value other than its default. */
class AttributesTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Variants.class).set("test.ttl", "300ms"));

    @Retention(RetentionPolicy.RUNTIME)
    @Idempotent(from = Idempotent.From.ARGUMENTS)
    @interface NoDoubleClick {
        @AliasFor(annotation = Idempotent.class, attribute = "ttl")
        String window() default "";
    }

    @RestController
    static class Variants {
        @PostMapping("/optional")
        @Idempotent(required = false)
        @Transactional
        boolean optional(@RequestBody Effects.Job job) throws Exception {
            Stub.run(job.stubId());
            return TransactionSynchronizationManager.isActualTransactionActive();
        }

        @PostMapping("/token-only")
        @Idempotent(from = Idempotent.From.TOKEN, onDuplicate = Idempotent.OnDuplicate.REPLAY, anonymous = true)
        void tokenOnly() {}

        @PostMapping("/header-only")
        @Idempotent(from = Idempotent.From.HEADER, onDuplicate = Idempotent.OnDuplicate.REJECT)
        void headerOnly() {}

        @PostMapping("/click")
        @NoDoubleClick(window = "1s")
        void click() {}

        @PostMapping("/brief")
        @Idempotent(ttl = "${test.ttl}", waitFor = "0s")
        void brief(@RequestBody Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @PostMapping({"/coupons/{campaign}", "/v2/coupons/{campaign}"})
        @Idempotent(key = "#caller + ':' + #campaign", name = "coupon", ttl = "forever")
        void coupon(@PathVariable String campaign) {}
    }

    @OnEachStore
    void withoutAKeyAnOptionalGuardRunsEveryRequestInItsOwnTransaction(Backend backend) {
        Stub stub = Stub.plain();
        Http request = APPS.on(backend).post("/optional", stub);

        for (Http each : List.of(request, request.user(""), request.key(""), request.key(""))) {
            assertThat(each.send().body()).isEqualTo("true");
        }
        assertThat(stub.runs()).isEqualTo(4);
        assertThat(outcomes(request.key("k"), request.key("k"))).containsExactly("200", "200 replayed");
    }

    @Test
    void fromAndOnDuplicateChooseTheKeyAndTheAnswer() {
        App app = APPS.on(Backend.MEMORY);
        Http byToken = app.post("/token-only", Stub.plain());
        Http byHeader = app.post("/header-only", Stub.plain());
        String token = app.token("alice");

        assertThat(outcomes(byToken.key("k"), byHeader.token(token))).containsOnly("400 key-missing");
        assertThat(outcomes(byToken.token(token), byToken.token(token))).containsExactly("200", "200 replayed");
        assertThat(outcomes(byHeader.key("k"), byHeader.key("k"))).containsExactly("200", "409 duplicate");
    }

    @Test
    void anAnonymousHandlerTakesTokensFromUnknownCallersAndNoOtherDoes() {
        App app = APPS.on(Backend.MEMORY);
        String token = app.token("");

        assertThat(Http.post(app.port(), "/token-only").token(token).send().outcome())
                .isEqualTo("200");
        assertThat(Http.post(app.port(), "/header-only").key("k").send().outcome())
                .isEqualTo("401 caller-unknown");
    }

    @OnEachStore
    void theSameContentFromTheSameCallerIsRefusedForAShortWindow(Backend backend) {
        Http click = APPS.on(backend).post("/click", Stub.plain());

        assertThat(outcomes(click, click, click.user("bob"), click.json("{'other':1}")))
                .containsExactly("200", "409 duplicate", "200", "200");
        await().until(() -> click.send().outcome().equals("200"));
    }

    @OnEachStore
    void ttlAndWaitForTakeEffect(Backend backend) {
        Stub stub = Stub.blocking(run -> {});
        Http request = APPS.on(backend).keyed("/brief", stub);
        CompletableFuture<Http.Reply> first = request.start();
        stub.awaitEntered();

        Http.Reply impatient =
                request.with(copy -> copy.timeout(Duration.ofSeconds(4))).send();
        stub.unblock();

        assertThat(impatient.outcome()).isEqualTo("409 in-progress");
        assertThat(first.join().outcome()).isEqualTo("200");
        await().until(() -> request.send().outcome().equals("200"));
    }

    @OnEachStore
    void aNameJoinsRoutesAndTheCallerCanBePartOfAKey(Backend backend) {
        Http coupon = Http.post(APPS.on(backend).port(), "/coupons/spring").user("alice");

        assertThat(outcomes(coupon, coupon, coupon.user("bob"), coupon.path("/v2/coupons/spring")))
                .containsExactly("200", "200 replayed", "200", "422 key-reused");
    }

    private static List<String> outcomes(Http... requests) {
        return Stream.of(requests).map(request -> request.send().outcome()).toList();
    }
}
