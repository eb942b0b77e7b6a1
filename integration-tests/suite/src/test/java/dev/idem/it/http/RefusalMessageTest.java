package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.annotation.AliasFor;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** What a refusal says to the user: in a problem, in the application's own envelope, and to code that catches it. */
class RefusalMessageTest {

    private static final String AWKWARD = "It's \"done\" \\ {0} $1 #{1 + 1}\n<b>好</b>";
    private static final String CLAIMED = "You've claimed this coupon.";
    private static final String SUBMITTED = "This was already submitted.";

    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> setup());

    private final String id = UUID.randomUUID().toString();

    @Retention(RetentionPolicy.RUNTIME)
    @Idempotent(key = "#id", onDuplicate = Idempotent.OnDuplicate.REJECT)
    @interface Once {
        @AliasFor(annotation = Idempotent.class)
        String message() default "";
    }

    static class Coupons {
        @Once(message = "{coupon.claimed}")
        @Transactional
        public void claim(String id) {}

        @Once
        public void plain(String id) {}

        @Once(message = "${shop.again}")
        public CompletableFuture<String> later(String id) {
            return CompletableFuture.completedFuture(id);
        }

        @Once(message = "${shop.again}")
        public Mono<String> reactive(String id) {
            return Mono.just(id);
        }

        @Once(message = "Outer guard")
        @DistributedLock(name = "outer", key = "#id", message = "Outer lock")
        public void around(String id) throws Exception {
            Stub.run(id);
        }

        @DistributedLock(name = "stock", key = "#id", message = "Being counted")
        public Mono<String> count(String id) {
            return Mono.just(id);
        }

        @Idempotent(key = "#id", message = "Outer guard", recover = "find")
        public void recovering(String id) {
            throw new IllegalStateException();
        }

        Optional<String> find(String id) throws Exception {
            Stub.run(id);
            return Optional.empty();
        }
    }

    @RestController
    static class WithProblems {
        private final Coupons coupons;
        private final Idem idem;

        WithProblems(Coupons coupons, Idem idem) {
            this.coupons = coupons;
            this.idem = idem;
        }

        @PostMapping("/coupon")
        @Idempotent(key = "#coupon", onDuplicate = Idempotent.OnDuplicate.REJECT, message = "{coupon.claimed}")
        String claim(@RequestParam(required = false) String coupon) {
            return "claimed";
        }

        @PostMapping("/awkward")
        @Once(message = AWKWARD)
        Mono<String> awkward(@RequestParam String id) {
            return Mono.just("done");
        }

        @PostMapping("/slow")
        @Once(message = "${shop.again}")
        int slow(@RequestParam String id) throws Exception {
            return Stub.run(id);
        }

        @PostMapping("/outer")
        @Idempotent(message = "Outer guard")
        String outer(@RequestParam String id) {
            coupons.claim(id);
            return "claimed";
        }

        @PostMapping("/by-hand")
        @Idempotent
        String byHand() {
            idem.guard("secret-operation", " ").run(() -> {});
            return "done";
        }
    }

    record Envelope(String code, String text) {}

    @RestController
    static class WithEnvelope {
        @PostMapping("/enveloped")
        @Once(message = "{coupon.claimed}")
        String claim(@RequestParam(required = false) String id) {
            return "claimed";
        }

        @ExceptionHandler
        Envelope refused(IdemException refusal, Locale locale) {
            return new Envelope(refusal.code(), refusal.userMessage(locale));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aProblemHasTheAnnotationsMessageInTheRequestsLanguage(Web server) {
        Http request = post(server, "/coupon?coupon=" + id);
        assertThat(request.send().status()).isEqualTo(200);

        Http.Reply french = in("fr-CH, en;q=0.5", request);

        assertThat(french.outcome()).isEqualTo("409 duplicate");
        assertThat(french.field("detail")).isEqualTo("Coupon déjà utilisé.");
        assertThat(french.header("Content-Language")).isNull();
        assertThat(in("zh-CN", request).field("detail")).isEqualTo("您已领取过此优惠券。");
        assertThat(in("de", request).field("detail")).isEqualTo(CLAIMED);
        assertThat(List.of("-", ";;-", "*", "en;q=x", "../../x"))
                .allSatisfy(odd -> assertThat(in(odd, request).outcome()).isEqualTo("409 duplicate"));
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void plainTextReachesTheClientAsItWasWritten(Web server) throws Exception {
        Http request = post(server, "/awkward?id=" + id);
        request.send();

        assertThat(new ObjectMapper()
                        .readTree(request.send().body())
                        .get("detail")
                        .asText())
                .isEqualTo(AWKWARD);
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void anEnvelopeGetsTheTextInTheRequestsLanguage(Web server) {
        Http request = post(server, "/enveloped?id=" + id);
        request.send();

        assertThat(in("zh-CN", request).field("text")).isEqualTo("您已领取过此优惠券。");
        assertThat(in("en", request).field("text")).isEqualTo(CLAIMED);
        assertThat(in("zh-CN", request.path("/enveloped")).field("text")).isEqualTo("请求信息不完整，本次未执行。");
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aProblemNamesTheHeaderOfAMissingKeyButNoExpressionOrOperation(Web server) {
        Http.Reply expression = post(server, "/coupon").send();
        Http.Reply operation = post(server, "/by-hand").key(id).send();

        assertThat(List.of(expression, operation)).allSatisfy(reply -> {
            assertThat(reply.outcome()).isEqualTo("400 key-missing");
            assertThat(reply.body()).doesNotContain("coupon", "secret");
        });
        assertThat(post(server, "/by-hand").send().field("detail")).contains("Idempotency-Key");
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aServicesRefusalKeepsItsMessageThroughAGuardedHandler(Web server) {
        Http request = post(server, "/outer?id=" + id);
        request.key(id + "-1").send();

        assertThat(in("en", request.key(id + "-2")).field("detail")).isEqualTo(CLAIMED);
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aBrokenStoreShowsNeitherItsSqlNorTheMessageForRepeats(Web server) {
        App app = APPS.on(server);
        Http request = post(server, "/enveloped?id=" + id);
        app.bean(JdbcTemplate.class).execute("ALTER TABLE idem_record RENAME TO hidden");
        try {

            assertThat(catchThrowable(() -> app.bean(Coupons.class).claim(id))).hasMessageContaining("idem_record");
            assertThat(in("en", request).field("text"))
                    .isEqualTo("The service is unavailable. Please try again shortly.");
            assertThat(in("en", request.path("/coupon?coupon=" + id)).field("detail"))
                    .isEqualTo("The request could not be recorded. Send the same request again shortly.");
        } finally {
            app.bean(JdbcTemplate.class).execute("ALTER TABLE hidden RENAME TO idem_record");
        }
    }

    @Test
    void aServicesRefusalHasItsMessageWhetherItIsThrownOrComesLater() {
        Coupons coupons = coupons();

        assertThat(textOfRepeat(() -> coupons.claim(id))).isEqualTo(CLAIMED);
        assertThat(textOfRepeat(() -> coupons.plain(id))).isEqualTo(SUBMITTED);
        assertThat(textOfRepeat(() -> coupons.later(id).join())).isEqualTo("Not again");
        assertThat(textOfRepeat(() -> coupons.reactive(id).block())).isEqualTo("Not again");
    }

    @Test
    void theGuardAndTheLockOfOneMethodEachHaveTheirOwnMessage() {
        assertThat(textOfRepeat(() -> coupons().around(id))).isEqualTo("Outer guard");
        assertThat(textWhileLocked("outer", () -> coupons().around(id))).isEqualTo("Outer lock");
        assertThat(textWhileLocked("stock", () -> coupons().count(id).block())).isEqualTo("Being counted");
    }

    @Test
    void aRepeatOfARunningCallGetsTheMessageToo() throws Exception {
        Stub stub = Stub.blocking(run -> {});
        Http request = post(Web.TOMCAT, "/slow?id=" + stub.id());
        CompletableFuture<Http.Reply> first = request.start();
        stub.awaitEntered();

        Http.Reply repeat = request.send();
        stub.unblock();

        assertThat(repeat.outcome()).isEqualTo("409 in-progress");
        assertThat(repeat.field("detail")).isEqualTo("Not again");
        assertThat(first.get().status()).isEqualTo(200);
    }

    @Test
    void anInnerRefusalNeverTakesTheMessageOfTheCallAroundIt() {
        Coupons coupons = coupons();
        Idem idem = APPS.on(Web.TOMCAT).bean(Idem.class);
        coupons.claim(id);
        coupons.plain(id);
        Stub withMessage = Stub.of(run -> coupons.claim(id));
        Stub withNone = Stub.of(run -> coupons.plain(id));
        Stub lockedByHand = Stub.of(run -> idem.lock("by-hand", id).run(() -> {}));

        assertThat(textOf(() -> coupons.around(withMessage.id()))).isEqualTo(CLAIMED);
        assertThat(textOf(() -> coupons.around(withNone.id()))).isEqualTo(SUBMITTED);
        assertThat(textWhileLocked("by-hand", () -> coupons.around(lockedByHand.id())))
                .startsWith("Another operation");
        assertThat(catchThrowable(() -> coupons.recovering(withNone.id()))).isInstanceOf(IllegalStateException.class);
        assertThat(textOf(() -> coupons.recovering(withNone.id()))).isEqualTo(SUBMITTED);
    }

    private static Setup setup() {
        return Backend.H2
                .setup(Coupons.class, WithProblems.class, WithEnvelope.class)
                .set("spring.messages.basename", "refusals")
                .set("spring.messages.fallback-to-system-locale", false)
                .set("shop.again", "Not again");
    }

    private static Coupons coupons() {
        return APPS.on(Web.TOMCAT).bean(Coupons.class);
    }

    private static Http post(Web server, String path) {
        return Http.post(APPS.on(server).port(), path).user("alice");
    }

    private static Http.Reply in(String language, Http request) {
        return request.header("Accept-Language", language).send();
    }

    private String textWhileLocked(String lock, ThrowingCallable call) {
        CompletableFuture<String> text = new CompletableFuture<>();
        // The call runs on another thread, since this one would re-enter the lock.
        APPS.on(Web.TOMCAT)
                .bean(Idem.class)
                .lock(lock, id)
                .run(() -> text.completeAsync(() -> textOf(call)).join());
        return text.join();
    }

    private static String textOfRepeat(ThrowingCallable call) {
        assertThat(catchThrowable(call)).isNull();
        return textOf(call);
    }

    private static String textOf(ThrowingCallable call) {
        return ((IdemException) NestedExceptionUtils.getMostSpecificCause(catchThrowable(call)))
                .userMessage(Locale.ENGLISH);
    }
}
