package dev.idem.it.request;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Attempt;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects.Done;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Mono;

/**
 * Services that take their request's key, handler functions and GraphQL mutations, on Spring MVC and on WebFlux. Keys are in
 * the application's database, and tokens are on a Redis server behind a link that can fail.
 */
@Timeout(120)
class RequestKeysTest {

    /** It lasts as long as the shared server does. */
    private static final FaultyLink TO_REDIS =
            new FaultyLink(Servers.REDIS.get().port());

    private static final WebApps APPS = new WebApps(web -> Backend.H2
            .setup(web == Web.NETTY ? ReactiveShop.class : ServletShop.class)
            .with("graphql")
            .with("redis")
            .redisAt(TO_REDIS.port())
            .set("spring.data.redis.timeout", "2s")
            .set("idem.token.store", "redis")
            .set("spring.graphql.schema.locations", "classpath:request/"));

    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"TOMCAT", "NETTY"})
    @interface OnBothStacks {}

    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{1} on {0}")
    @MethodSource("ways")
    @interface OnEachWay {}

    enum Way {
        SERVICE,
        FUNCTION,
        GRAPHQL;

        /** The kind is "guarded", or "plain" for the same code with no annotation. The request has no key. */
        Http request(App app, String kind, Stub stub, int amount) {
            if (this == GRAPHQL) {
                return mutation(app, "it: %s(stubId: '%s', amount: %d) { run id }".formatted(kind, stub.id(), amount));
            }
            return Http.post(app.port(), (this == SERVICE ? "/service/" : "/function/") + kind)
                    .user("alice")
                    .json("{'stubId':'%s','amount':%d}".formatted(stub.id(), amount));
        }

        Http keyed(App app, Stub stub) {
            return request(app, "guarded", stub, 1).key(stub.id());
        }
    }

    static Stream<Arguments> ways() {
        return Stream.of(Web.TOMCAT, Web.NETTY)
                .flatMap(web -> Stream.of(Way.values()).map(way -> Arguments.of(web, way)));
    }

    /** This is not an extension, which would close the applications after each nested class. */
    @AfterAll
    static void close() {
        APPS.afterAll(null);
    }

    private static Http mutation(App app, String fields) {
        return Http.post(app.port(), "/graphql")
                .user("alice")
                .body("application/json", "{\"query\":\"mutation { " + fields.replace("'", "\\\"") + " }\"}");
    }

    private static Http script(App app, String path, String key, Callable<?> script) {
        return Http.post(app.port(), path)
                .user("alice")
                .header("Script", Shop.Scripts.add(script))
                .key(key);
    }

    private static String unique() {
        return UUID.randomUUID().toString();
    }

    private static void assertReplays(Http repeat, Http.Reply first) {
        Http.Reply again = repeat.send();
        assertThat(first.replayed()).isFalse();
        assertThat(again.outcome()).as(again.body()).isEqualTo(first.outcome() + " replayed");
        assertThat(again.body()).isEqualTo(first.body());
    }

    private static int rowsWith(App app, String table, String column, String value) {
        return app.bean(JdbcTemplate.class)
                .queryForObject("SELECT COUNT(*) FROM " + table + " WHERE " + column + " = ?", Integer.class, value);
    }

    @OnEachWay
    void aRaceHasOneEffectAndOneAnswer(Web web, Way way) {
        App app = APPS.on(web);
        Stub stub = Stub.plain();

        List<Http.Reply> replies = Race.of(8, index -> way.keyed(app, stub).send());

        assertThat(app.rows(stub)).isOne();
        assertThat(replies).extracting(reply -> reply.field("run")).containsOnly("1");
        assertThat(replies).filteredOn(reply -> !reply.replayed()).hasSize(1);
    }

    @OnEachWay
    void theRetryOfALostResponseIsReplayed(Web web, Way way) throws IOException {
        App app = APPS.on(web);
        Stub stub = Stub.plain();
        try (FaultyLink link = new FaultyLink(app.port())) {
            link.loseReplyTo(stub.id());
            assertThatThrownBy(way.keyed(app, stub).at(link.port())::send).hasCauseInstanceOf(IOException.class);
        }

        Http.Reply retry = way.keyed(app, stub).send();

        assertThat(retry.outcome()).isEqualTo("200 replayed");
        assertThat(retry.field("run")).isEqualTo("1");
        assertThat(app.rows(stub)).isOne();
    }

    @OnEachWay
    void otherContentIsRefusedAndLeavesNoRecord(Web web, Way way) {
        App app = APPS.on(web);
        Stub stub = Stub.plain();
        Http.Reply first = way.keyed(app, stub).send();
        Http other = way.request(app, "guarded", stub, 2).key(stub.id());

        assertThat(List.of(other.send(), other.send())).allSatisfy(reply -> {
            assertThat(reply.field("code")).isEqualTo("key-reused");
            assertThat(reply.status()).isEqualTo(way == Way.GRAPHQL ? 200 : 422);
        });
        assertReplays(way.keyed(app, stub), first);
        assertThat(app.rows(stub)).isOne();
    }

    @OnEachWay
    void anotherCallerHasKeysOfItsOwn(Web web, Way way) {
        App app = APPS.on(web);
        Stub stub = Stub.plain();
        Http.Reply alices = way.keyed(app, stub).send();

        Http.Reply bobs = way.keyed(app, stub).user("bob").send();

        assertThat(bobs.field("run")).isEqualTo("2");
        assertReplays(way.keyed(app, stub), alices);
        assertReplays(way.keyed(app, stub).user("bob"), bobs);
    }

    @OnEachWay
    void aRequestWithNoKeyOrNoCallerRunsNothing(Web web, Way way) {
        App app = APPS.on(web);
        Stub stub = Stub.plain();

        assertThat(way.request(app, "guarded", stub, 1).send().field("code")).isEqualTo("key-missing");
        assertThat(way.keyed(app, stub).key("x".repeat(256)).send().field("code"))
                .isEqualTo("key-invalid");
        assertThat(way.keyed(app, stub).user("").send().field("code")).isEqualTo("caller-unknown");
        assertThat(stub.runs()).isZero();
    }

    @Test
    @Tag("wide")
    void whileTheStoreIsDownNothingRunsAndAfterwardsARetryDoes() {
        Stub stub = Stub.plain();
        List<Http> requests = new ArrayList<>();
        for (Web web : List.of(Web.TOMCAT, Web.NETTY)) {
            App app = APPS.on(web);
            requests.add(script(app, "/script", "", () -> app.bean(Till.class).spend(stub.id()))
                    .token(app.token("alice")));
            requests.add(Way.FUNCTION.request(app, "guarded", stub, 1).token(app.token("alice")));
            requests.add(Way.GRAPHQL.request(app, "guarded", stub, 1).token(app.token("alice")));
        }

        TO_REDIS.down(true);
        try {
            assertThat(Race.of(requests.size(), index -> requests.get(index).send()))
                    .allSatisfy(reply -> {
                        assertThat(reply.field("code")).isEqualTo("store-unavailable");
                        assertThat(reply.status() == 503 ? reply.header("Retry-After") : reply.field("retryAfter"))
                                .isEqualTo("1");
                    });
            assertThat(stub.runs()).isZero();
        } finally {
            TO_REDIS.down(false);
        }

        requests.forEach(request -> await().atMost(Duration.ofSeconds(60))
                .until(() -> !request.send().field("run").isEmpty()));
        assertThat(stub.runs()).isEqualTo(requests.size());
    }

    @OnEachWay
    void aFirstCallIsTheSameWithAndWithoutTheAnnotation(Web web, Way way) {
        App app = APPS.on(web);
        List<Stub.Behaviour> endings = List.of(
                run -> {},
                Stub.failingOnce(new IllegalStateException("out of stock")),
                Stub.failingOnce(new IOException("checked")),
                Stub.failingOnce(new ArithmeticException("taken by onError")),
                Stub.failingOnce(new ResponseStatusException(HttpStatus.GONE)));
        for (Stub.Behaviour ending : endings) {
            assertThat(observe(app, way, "guarded", ending)).isEqualTo(observe(app, way, "plain", ending));
        }
    }

    private static List<String> observe(App app, Way way, String kind, Stub.Behaviour ending) {
        Stub stub = Stub.of(ending);
        Events.ALL.clear();
        Http.Reply reply = way.request(app, kind, stub, 1).key(stub.id()).send();
        List<String> seen = new ArrayList<>(Events.ALL);
        assertThat(seen).anyMatch(event -> event.startsWith("work"));
        seen.add(reply.outcome() + ", " + reply.header("Content-Type") + ", " + reply.header("Shop"));
        seen.add(reply.body().replaceAll("\"(id|timestamp|path|requestId)\":\"[^\"]*\"|INTERNAL_ERROR for [^\"]*", ""));
        seen.add(app.rows(stub) + " rows");
        return seen;
    }

    @Nested
    class Services {

        @Test
        void aTransactionalServiceRefundsOnce() {
            App app = APPS.on(Web.TOMCAT);
            String order = unique();
            Http request =
                    script(app, "/script", order, () -> app.bean(Refunds.class).refund(order, 500));

            assertReplays(request, request.send());
            assertThat(rowsWith(app, "refund", "order_no", order)).isOne();
        }

        @Test
        void aCallThatIdemHasFinishedWithNoClientIsReplayedAndTheCallAfterItRuns() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub interrupted = Stub.of(Stub.failingOnce(new IOException("No answer")));
            Stub next = Stub.plain();
            Http request = script(
                    app, "/script", next.id(), () -> List.of(till.charge(interrupted.id()), till.charge(next.id())));

            assertThat(request.send().field("code")).isEqualTo("in-progress");
            Machine.until(
                    "the resumption",
                    () -> app.bean(DefaultEngine.class).backlog().runDueWork(Duration.ofSeconds(20))
                            && app.bean(Idem.class).backlog().operations(1).isEmpty());
            assertThat(List.of(interrupted.runs(), next.runs())).containsExactly(2, 0);

            assertThat(request.send().body()).isEqualTo("[2,1]");
            assertThat(request.send().outcome()).isEqualTo("200 replayed");
            assertThat(List.of(interrupted.runs(), next.runs())).containsExactly(2, 1);
        }

        @OnBothStacks
        void withNoRequestTheKeyIsMissing(Web web) throws Exception {
            Till till = APPS.on(web).bean(Till.class);
            Stub stub = Stub.plain();

            assertThatThrownBy(() -> till.pay(stub.id(), 1)).isInstanceOf(IdemException.KeyMissing.class);
            assertThatThrownBy(till.later(stub.id())::block).isInstanceOf(IdemException.KeyMissing.class);
            assertThat(till.optional(stub.id()).run()).isOne();
            assertThat(till.optional(stub.id()).run()).isEqualTo(2);
        }

        @Test
        void aThreadThatHasKeptARequestWhichHasEndedFindsNoKey() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();
            AtomicReference<RequestAttributes> kept = new AtomicReference<>();
            script(app, "/script", stub.id(), () -> {
                        kept.set(RequestContextHolder.currentRequestAttributes());
                        return "accepted";
                    })
                    .send();
            Machine.until(
                    "the request's end", () -> catchThrowable(() -> kept.get().getAttribute("any", 0)) != null);

            RequestContextHolder.setRequestAttributes(kept.get());
            try {
                assertThatThrownBy(() -> app.bean(Till.class).pay(stub.id(), 1))
                        .isInstanceOf(IdemException.KeyMissing.class);
            } finally {
                RequestContextHolder.resetRequestAttributes();
            }
        }

        @OnBothStacks
        void equalCallsInOneRequestAllRunAndAreEachReplayed(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            Http request = script(
                    app,
                    "/function/script",
                    stub.id(),
                    () -> List.of(till.pay(stub.id(), 1), till.pay(stub.id(), 1), till.pay(stub.id(), 2)));

            assertReplays(request, request.send());
            assertThat(app.rows(stub)).isEqualTo(3);
        }

        @OnBothStacks
        void aRetryRunsTheCallsThatTheFirstRequestDidNotReachAndIsNotMarkedAsAReplay(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub first = Stub.plain();
            Stub second = Stub.of(Stub.failingOnce(new IllegalStateException("down")));
            Http request =
                    script(app, "/script", unique(), () -> List.of(till.pay(first.id(), 1), till.pay(second.id(), 1)));

            assertThat(request.send().status()).isEqualTo(502);
            Http.Reply retry = request.send();

            assertThat(retry.outcome()).isEqualTo("200");
            assertReplays(request, retry);
            assertThat(List.of(app.rows(first), app.rows(second))).containsOnly(1);
        }

        @Test
        void callsInAnotherOrderAreReplayedAndAChangedOneIsRefused() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();

            assertThat(payEach(app, stub, 1, 2, 3).body()).isEqualTo("[1,2,3]");
            assertThat(payEach(app, stub, 3, 1, 2).toString()).isEqualTo("200 replayed [3,1,2]");
            assertThat(payEach(app, stub, 1, 2, 4).outcome()).isEqualTo("422 key-reused");
            assertThat(payEach(app, stub, 2, 3, 4).outcome()).isEqualTo("422 key-reused");
            assertThat(app.rows(stub)).isEqualTo(3);
        }

        private Http.Reply payEach(App app, Stub stub, int... amounts) {
            return script(app, "/script", stub.id(), () -> {
                        List<Integer> runs = new ArrayList<>();
                        for (int amount : amounts) {
                            runs.add(app.bean(Till.class).pay(stub.id(), amount).run());
                        }
                        return runs;
                    })
                    .send();
        }

        @OnBothStacks
        void parallelCallsAreEachReplayed(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            List<Stub> stubs = Stream.generate(Stub::plain).limit(4).toList();
            Http request = script(
                    app,
                    "/mono",
                    unique(),
                    () -> Mono.zip(
                            stubs.stream().map(stub -> till.later(stub.id())).toList(), List::of));
            Http.Reply first = request.send();

            for (int retry = 0; retry < 3; retry++) {
                assertReplays(request, first);
            }
            assertThat(stubs).extracting(app::rows).containsOnly(1);
        }

        @OnBothStacks
        void aCallThatSucceedsBesideOneThatFailsDoesNotRunAgainInItsPlace(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub failing = Stub.blocking(Stub.failingOnce(new IllegalStateException("down")));
            Stub other = Stub.plain();
            String key = unique();
            CompletableFuture<Http.Reply> first = script(
                            app,
                            "/mono",
                            key,
                            () -> Mono.zip(
                                            till.later(failing.id()).onErrorReturn(new Done(0, "failed")),
                                            Mono.delay(Duration.ofMillis(5))
                                                    .repeat()
                                                    .filter(tick -> failing.runs() > 0)
                                                    .next()
                                                    .then(till.later(other.id())))
                                    .map(both -> both.getT2()))
                    .start();
            failing.awaitEntered();
            await().during(Duration.ofMillis(200)).until(() -> other.runs() == 0);
            failing.unblock();

            assertReplays(script(app, "/mono", key, () -> till.later(other.id())), first.join());
            assertThat(app.rows(other)).isOne();
        }

        @Test
        void aCallThatFailedDoesNotRunOnARetryIfItsFallbackHasSucceeded() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub card = Stub.of(Stub.failingOnce(new IllegalStateException("declined")));
            Stub otherCard = Stub.plain();
            Http request = script(app, "/script", unique(), () -> {
                try {
                    return till.pay(card.id(), 1);
                } catch (RuntimeException e) {
                    return till.pay(otherCard.id(), 1);
                }
            });

            assertThat(request.send().body()).isEqualTo(request.send().body());
            assertThat(List.of(app.rows(card), app.rows(otherCard))).containsExactly(0, 1);
        }

        @Test
        void aCallInAResumedStepIsNotTakenForThatOfAFinishedStep() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub stub = Stub.of(failingSecondRun());
            Http request = script(app, "/script", stub.id(), () -> till.inTwoSteps(() -> till.pay(stub.id(), 1)));

            assertThat(request.send().status()).isEqualTo(502);
            Http.Reply retry = request.send();

            assertThat(app.rows(stub)).isEqualTo(2);
            assertReplays(request, retry);
        }

        @Test
        void aCallIsNotAnsweredWithTheResultOfOneThatAReplayedMethodHadMade() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub fee = Stub.of(failingSecondRun());
            Callable<Done> payFee = () -> till.pay(fee.id(), 1);
            Http request =
                    script(app, "/script", fee.id(), () -> List.of(till.order("a", payFee), till.order("b", payFee)));

            assertThat(request.send().status()).isEqualTo(502);

            assertThat(request.send().outcome()).isEqualTo("422 key-reused");
            assertThat(app.rows(fee)).isOne();
        }

        private static Stub.Behaviour failingSecondRun() {
            return run -> {
                if (run == 2) {
                    throw new IllegalStateException("down");
                }
            };
        }

        /** Calls until a call succeeds, whatever the failure, as a careless retry loop does. */
        private static Object insisting(Callable<?> call) throws Exception {
            for (int tries = 1; ; tries++) {
                try {
                    return call.call();
                } catch (Exception e) {
                    if (tries == 3) {
                        throw e;
                    }
                }
            }
        }

        @Test
        void aCallThatIsRetriedWithinItsRequestIsReplayedOnce() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);

            Stub byLoop = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Stub byAdvice = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Stub byAspect = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Stub keptFailure = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Stub inDoubt = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Http request = script(
                    app,
                    "/script",
                    unique(),
                    () -> List.of(
                            insisting(() -> till.pay(byLoop.id(), 1)),
                            till.retrying(byAdvice.id()),
                            till.retriedFromOutside(byAspect.id()),
                            insisting(() -> till.withoutTransaction(keptFailure.id())),
                            insisting(() -> till.recovering(inDoubt.id()))));

            Http.Reply first = request.send();

            assertThat(first.body()).contains("recovered");
            assertThat(request.send().body()).isEqualTo(first.body());
            assertThat(List.of(byLoop, byAdvice, byAspect, keptFailure))
                    .extracting(Stub::runs)
                    .containsOnly(2);
            assertThat(inDoubt.runs()).isOne();
        }

        @Test
        void aLoopThatRetriesARefusalGetsNoFreshRecord() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            Http spending = script(app, "/script", "", () -> insisting(() -> till.spend(stub.id())))
                    .token(app.token("alice"));
            spending.send();
            payEach(app, stub, 1);

            assertThat(spending.send().outcome()).isEqualTo("409 duplicate");
            assertThat(script(app, "/script", stub.id(), () -> insisting(() -> till.pay(stub.id(), 2)))
                            .send()
                            .outcome())
                    .isEqualTo("422 key-reused");
            assertThat(app.rows(stub)).isEqualTo(2);
        }

        @Test
        void aCallersTransactionThatRollsBackAndIsRetriedHasOneEffect() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();
            Http request = script(app, "/script", stub.id(), () -> {
                inTransaction(app, false, () -> app.bean(Till.class).pay(stub.id(), 1));
                return inTransaction(app, true, () -> app.bean(Till.class).pay(stub.id(), 1));
            });

            assertReplays(request, request.send());
            assertThat(app.rows(stub)).isOne();
        }

        @Test
        void aKeyThatIsFreedInsideTheCallersTransactionLeavesNoGap() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            Http request = script(
                    app,
                    "/script",
                    stub.id(),
                    () -> inTransaction(app, true, () -> {
                        Done first = till.declinedOnce(stub.id());
                        return first.run() == 1 ? till.declinedOnce(stub.id()) : first;
                    }));

            assertReplays(request, request.send());
            assertThat(stub.runs()).isEqualTo(2);
        }

        private static Object inTransaction(App app, boolean commits, Callable<?> work) {
            return app.transactions().execute(status -> {
                if (!commits) {
                    status.setRollbackOnly();
                }
                try {
                    return work.call();
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            });
        }

        @Test
        void callsForDifferentCallersAreReplayedInAnyOrder() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();
            for (List<String> users : List.of(List.of("bob", "carol"), List.of("carol", "bob"))) {
                script(app, "/script", stub.id(), () -> {
                            for (String user : users) {
                                app.bean(Idem.class)
                                        .runAs(
                                                Caller.of(user),
                                                () -> app.bean(Till.class).pay(stub.id(), 1));
                            }
                            return "paid";
                        })
                        .send();
            }

            assertThat(app.rows(stub)).isEqualTo(2);
        }

        @OnBothStacks
        void oneTokenServesAllServicesOfItsRequestInAnyOrder(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            String token = app.token("alice");
            Http request = script(
                    app,
                    "/script",
                    "",
                    () -> List.of(
                            till.reserve(stub.id()).run(),
                            till.ship(stub.id()).run(),
                            till.reserve(stub.id()).run()));
            Http reordered = script(
                    app,
                    "/script",
                    "",
                    () -> List.of(
                            till.ship(stub.id()).run(),
                            till.reserve(stub.id()).run(),
                            till.reserve(stub.id()).run()));

            assertThat(request.token(token).user("bob").send().outcome()).isEqualTo("400 token-invalid");
            assertThat(request.token(token).send().toString()).isEqualTo("200 [1,2,3]");
            assertThat(reordered.token(token).send().toString()).isEqualTo("200 replayed [2,1,3]");
            assertThat(app.rows(stub)).isEqualTo(3);
        }

        @OnBothStacks
        void aTokenInAFormServesAServiceAndTheOneThatItCalls(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            Http request = script(app, "/script", "", () -> till.around(stub.id(), () -> till.spend(stub.id())))
                    .body("application/x-www-form-urlencoded", "_idempotentToken=" + app.token("alice"));

            assertThat(List.of(request.send().outcome(), request.send().outcome()))
                    .containsExactly("200", "409 duplicate");
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void aGuardedHandlerSharesItsKeyOrTokenWithItsServices(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            for (boolean byToken : List.of(true, false)) {
                Stub inService = Stub.plain();
                Stub inHandler = Stub.of(Stub.failingOnce(new IllegalStateException("down")));
                Http request = script(
                                app,
                                "/guarded",
                                unique(),
                                () -> List.of(
                                        byToken ? till.spend(inService.id()) : till.pay(inService.id(), 1),
                                        Stub.run(inHandler.id())))
                        .token(byToken ? app.token("alice") : "");

                assertThat(Stream.generate(request::send).limit(3).map(Http.Reply::outcome))
                        .containsExactly("502", "200", byToken ? "409 duplicate" : "200 replayed");
                assertThat(app.rows(inService)).isOne();
            }
        }

        @OnBothStacks
        void aMonoDoesNotWaitForTheMonoThatHasCalledIt(Web web) {
            App app = APPS.on(web);
            Till till = app.bean(Till.class);
            Stub stub = Stub.plain();
            Http request = script(
                            app,
                            "/mono",
                            unique(),
                            () -> till.aroundLater(stub.id(), till.aroundLater(stub.id(), till.later(stub.id()))))
                    .token(app.token("alice"));

            assertThat(List.of(request.send().outcome(), request.send().outcome()))
                    .containsExactly("200", "409 duplicate");
            assertThat(app.rows(stub)).isOne();
        }

        @Test
        void aHandlerThatIsRetriedFromOutsideItsGuardKeepsItsToken() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
            Http request = script(
                            app, "/retried", "", () -> app.bean(Till.class).unguarded(stub.id(), 1))
                    .token(app.token("alice"));

            assertThat(List.of(request.send().outcome(), request.send().outcome()))
                    .containsExactly("200", "409 duplicate");
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void aHandlerThatIsCalledAsAServiceTakesTheRequestsKeyOnlyIfItAsksForIt(Web web) {
            App app = APPS.on(web);
            Shop.Scripts handlers = app.bean(Shop.Scripts.class);
            Stub stub = Stub.plain();
            Http request = script(app, "/script", stub.id(), () -> {
                assertThatThrownBy(() -> handlers.guarded("any")).isInstanceOf(SetupException.class);
                return handlers.alsoAService(stub.id());
            });

            assertReplays(request, request.send());
            assertThat(stub.runs()).isOne();
        }

        @Test
        void lookingForACallsRecordDoesNotFreeOneThatIsInDoubt() {
            App app = APPS.on(Web.TOMCAT);
            Till till = app.bean(Till.class);
            Stub first = Stub.plain();
            Stub inDoubt = Stub.of(Stub.failingOnce(new IllegalStateException("down")));
            String key = unique();
            script(app, "/script", key, () -> List.of(till.recovering(first.id()), till.recovering(inDoubt.id())))
                    .send();

            Http.Reply reordered = script(
                            app,
                            "/script",
                            key,
                            () -> List.of(till.recovering(inDoubt.id()), till.recovering(first.id())))
                    .send();

            assertThat(reordered.field("id")).isEqualTo("recovered");
            assertThat(List.of(first, inDoubt)).extracting(Stub::runs).containsOnly(1);
        }

        @Test
        void theKeyOfAWebSocketsHandshakeIsNotTaken() throws IOException {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();
            String script = Shop.Scripts.add(() -> app.bean(Till.class).pay(stub.id(), 1));
            try (Socket client = new Socket(InetAddress.getLoopbackAddress(), app.port())) {
                client.getOutputStream()
                        .write(("POST /script HTTP/1.0\r\nUser-Id: alice\r\nUpgrade: websocket\r\nIdempotency-Key: "
                                        + stub.id() + "\r\nScript: " + script + "\r\n\r\n")
                                .getBytes(UTF_8));

                assertThat(new String(client.getInputStream().readAllBytes(), UTF_8))
                        .contains("key-missing");
            }
        }

        @Test
        void codeCanAskWhetherItIsGuarded() {
            App app = APPS.on(Web.TOMCAT);
            List<Boolean> guarded = new ArrayList<>();
            Stub stub = Stub.of(run -> guarded.add(Attempt.currentIfAny().isPresent()));

            Way.SERVICE.keyed(app, stub).send();
            Way.SERVICE.request(app, "plain", stub, 1).send();

            assertThat(guarded).containsExactly(true, false);
        }
    }

    @Nested
    class Functions {

        @OnBothStacks
        void aBusinessKeyReplaysTheResponseToItsCallerAlone(Web web) {
            Http request = Http.post(APPS.on(web).port(), "/orders/" + unique() + "/payment")
                    .user("alice")
                    .json("{'cents':500}");
            Http.Reply first = request.send();

            assertThat(first.toString()).isEqualTo("201 {\"cents\":500}");
            assertReplays(request, first);
            assertThat(request.send().header("Location")).isEqualTo(first.header("Location"));
            assertThat(request.json("{'cents':1}").send().outcome()).isEqualTo("422 key-reused");
            assertThat(request.user("bob").send().outcome()).isEqualTo("409 duplicate");
        }

        @Test
        void aKeyCanBeReadFromTheBodyThatTheFunctionReadsToo() {
            App app = APPS.on(Web.TOMCAT);
            Stub stub = Stub.plain();
            Http request = Way.FUNCTION.request(app, "by-body", stub, 1);

            assertReplays(request, request.send());
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void aBodyThatAFilterHasReadAndPassedOnIsCompared(Web web) {
            App app = APPS.on(web);
            Stub stub = Stub.plain();
            Http request = Way.FUNCTION.request(app, "rebuilt", stub, 1).key(stub.id());

            assertReplays(request, request.send());
            assertThat(Way.FUNCTION
                            .request(app, "rebuilt", stub, 2)
                            .key(stub.id())
                            .send()
                            .outcome())
                    .isEqualTo("422 key-reused");
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void aLargeBodyIsComparedToItsEnd(Web web) {
            App app = APPS.on(web);
            Stub stub = Stub.plain();
            String json = "{" + " ".repeat(50_000) + "'stubId':'" + stub.id() + "','amount':%d}";
            Http request = Way.FUNCTION.keyed(app, stub).json(json.formatted(1));

            assertReplays(request, request.send());
            assertThat(request.json(json.formatted(2)).send().outcome()).isEqualTo("422 key-reused");
            assertThat(request.key("").send().outcome()).isEqualTo("400 key-missing");
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void aFormsTokenIsGoodOnce(Web web) {
            App app = APPS.on(web);
            Stub stub = Stub.plain();
            Http request = Http.post(app.port(), "/function/form")
                    .user("alice")
                    .body(
                            "application/x-www-form-urlencoded",
                            "stubId=" + stub.id() + "&_idempotentToken=" + app.token("alice"));

            assertThat(List.of(request.send().outcome(), request.send().outcome()))
                    .containsExactly("200", "409 duplicate");
            assertThat(app.rows(stub)).isOne();
        }

        @OnBothStacks
        void anOptionalKeyGuardsOnlyTheRequestsThatHaveOne(Web web) {
            App app = APPS.on(web);
            Stub stub = Stub.plain();
            Http request = Way.FUNCTION.request(app, "optional", stub, 1);

            assertThat(List.of(request.send().field("run"), request.send().field("run")))
                    .containsExactly("1", "2");
            assertReplays(request.key(stub.id()), request.key(stub.id()).send());
        }

        @OnBothStacks
        void anErrorResponseIsReplayedAndNoFilterTakesTheReplayForAFailure(Web web) {
            App app = APPS.on(web);
            for (Exception failure : List.of(new ArithmeticException("by onError"), new IOException("by advice"))) {
                Stub stub = Stub.of(Stub.failingOnce(failure));
                Http request = Way.FUNCTION.request(app, "optional", stub, 1).key(stub.id());
                Http.Reply first = request.send();
                Events.ALL.clear();

                assertThat(first.body()).isEqualTo(failure.getMessage());
                assertReplays(request, first);
                assertThat(Events.ALL).contains("filter begins").noneMatch(event -> event.contains("ResponseReady"));
            }
        }

        @Test
        void aBrokenConnectionToAnotherSystemIsNotAnsweredAsASuccess() {
            Stub stub = Stub.of(Stub.failingOnce(new RuntimeException("Broken pipe")));

            assertThat(Way.FUNCTION.keyed(APPS.on(Web.TOMCAT), stub).send().status())
                    .isEqualTo(500);
        }

        @OnBothStacks
        void aClientThatHangsUpStopsNeitherTheWorkNorTheStoringOfItsResponse(Web web) throws IOException {
            App app = APPS.on(web);
            Stub stub = Stub.blocking(run -> {});
            String body = "{\"stubId\":\"" + stub.id() + "\",\"amount\":1}";
            try (Socket client = new Socket(InetAddress.getLoopbackAddress(), app.port())) {
                client.getOutputStream()
                        .write(("POST /function/guarded HTTP/1.1\r\nHost: localhost\r\nUser-Id: alice\r\n"
                                        + "Idempotency-Key: " + stub.id()
                                        + "\r\nContent-Type: application/json\r\nContent-Length: "
                                        + body.length() + "\r\n\r\n" + body)
                                .getBytes(UTF_8));
                stub.awaitEntered();
            }
            CompletableFuture<Http.Reply> retry = Way.FUNCTION.keyed(app, stub).start();
            await().during(Duration.ofMillis(100)).until(() -> !retry.isDone());
            stub.unblock();

            assertThat(retry.join().outcome()).isEqualTo("200 replayed");
            assertThat(app.rows(stub)).isOne();
        }
    }

    @Nested
    class GraphQl {

        @OnBothStacks
        void aliasesOfOneMutationEachRunOnceAndAreEachReplayed(Web web) {
            App app = APPS.on(web);
            String order = unique();
            String refund = "refund(orderNo: '" + order + "', cents: 500) { id cents }";
            Http request = mutation(app, "a: " + refund + " b: " + refund).key(order);

            assertReplays(request, request.send());
            assertThat(rowsWith(app, "refund", "order_no", order)).isEqualTo(2);
        }

        @OnBothStacks
        void aRefusalIsTheErrorOfItsField(Web web) {
            App app = APPS.on(web);
            String coupon = unique();
            Http request = mutation(app, "claimCoupon(coupon: '" + coupon + "')");
            Http.Reply first = request.send();

            assertThat(request.send().body()).isEqualTo(first.body());
            assertThat(request.user("bob").send().body())
                    .contains("\"message\":\"This 10% coupon has been claimed.\"", "\"path\":[\"claimCoupon\"]")
                    .contains("\"extensions\":{\"code\":\"duplicate\",\"classification\":\"BAD_REQUEST\"}");
            assertThat(rowsWith(app, "coupon_claim", "coupon", coupon)).isOne();
        }

        @OnBothStacks
        void aResolverThatTakesEveryExceptionDoesNotHideARefusal(Web web) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("down")));
            Http request = mutation(APPS.on(web), "caught: guarded(stubId: '" + stub.id() + "', amount: 1) { run }");

            assertThat(request.send().field("code")).isEqualTo("key-missing");
            assertThat(request.key(stub.id()).send().field("message")).isEqualTo("Sorry");
        }

        @OnBothStacks
        void anExceptionHandlerThatReturnsNullLeavesARefusalToIdem(Web web) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("down")));
            Http request = mutation(APPS.on(web), "handled(stubId: '" + stub.id() + "')");

            assertThat(request.send().field("code")).isEqualTo("key-missing");
            assertThat(request.key(stub.id()).send().field("message")).isEqualTo("Sorry");
        }

        @ParameterizedTest
        @CsvSource({"signedIn, gateway", "signedInElsewhere, ''"})
        void usersWhoAreSignedInDuringTheOperationDoNotShareResults(String field, String sender) {
            App app = APPS.on(Web.TOMCAT);
            String call = field + "(user: '%s', stubId: '" + Stub.plain().id() + "') { run }";

            assertThat(mutation(app, call.formatted("bob")).user(sender).send().field("run"))
                    .isEqualTo("1");
            assertThat(mutation(app, call.formatted("carol"))
                            .user(sender)
                            .send()
                            .field("code"))
                    .isEqualTo("duplicate");
        }

        @OnBothStacks
        void fetchersOnOtherThreadsHaveTheRequestsKey(Web web) {
            App app = APPS.on(web);
            Stub stub = Stub.plain();
            Http request = mutation(
                            app,
                            "a: later(ID) b: elsewhere(ID) c: later(ID) d: elsewhere(ID)"
                                    .replace("(ID)", "(stubId: '" + stub.id() + "') { run id }"))
                    .key(stub.id());

            assertReplays(request, request.send());
            assertThat(app.rows(stub)).isEqualTo(4);
        }

        @OnBothStacks
        void aFetcherOnAnotherThreadGivesNoCallerAnothersResult(Web web) {
            App app = APPS.on(web);
            Http request =
                    mutation(app, "elsewhereByKey(stubId: '" + Stub.plain().id() + "') { run }");

            assertThat(request.send().field("run")).isEqualTo("1");
            assertThat(request.user("bob").send().field("code")).isEqualTo("duplicate");
        }
    }
}
