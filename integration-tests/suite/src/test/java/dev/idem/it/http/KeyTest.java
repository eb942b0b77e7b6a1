package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag("wide")
class KeyTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Handlers.class, CallMonitor.class).set("idem.wait-for", "20s"));

    @OnEachStore
    void aRepeatOnAnyInstanceGetsTheFirstResponse(Backend backend) {
        Stub stub = Stub.plain();
        Http order = APPS.on(backend).keyed("/own-transaction", stub);

        Http.Reply first = order.send();
        Http.Reply repeat = order.at(APPS.other(backend).port()).send();

        assertThat(first.outcome()).isEqualTo("201");
        assertThat(repeat.outcome()).isEqualTo("201 replayed");
        assertThat(repeat.body()).isEqualTo(first.body());
        assertThat(repeat.header("Location")).isNotNull().isEqualTo(first.header("Location"));
        assertThat(repeat.header("Content-Type")).isEqualTo(first.header("Content-Type"));
        assertThat(stub.runs()).isEqualTo(1);
    }

    @OnEachStore
    void aMissingOrBlankKeyRunsNothing(Backend backend) {
        Stub stub = Stub.plain();
        Http order = APPS.on(backend).post("/own-transaction", stub);

        for (Http request : List.of(order, order.key(""), order.key("\"\""), order.key("\" \""))) {
            assertThat(request.send().outcome()).isEqualTo("400 key-missing");
        }
        assertThat(stub.runs()).isZero();
    }

    @OnEachStore
    void operationsNeverMeetAndAnotherPathIsOtherContent(Backend backend) {
        Stub stub = Stub.plain();
        Http order = APPS.on(backend).keyed("/own-transaction/1", stub);

        assertThat(order.send().outcome()).isEqualTo("201");
        assertThat(order.path("/no-transaction").send().outcome()).isEqualTo("201");
        assertThat(order.path("/own-transaction/2").send().outcome()).isEqualTo("422 key-reused");
        assertThat(stub.runs()).isEqualTo(2);
    }

    @OnEachStore
    void twoUsersWithOneKeyEachSeeTheirOwnResult(Backend backend) {
        Http order = APPS.on(backend).keyed("/own-transaction", Stub.plain());

        List<String> runs = Stream.of("alice", "bob", "alice", "bob")
                .map(user -> order.user(user).send().field("run"))
                .toList();

        assertThat(runs).containsExactly("1", "2", "1", "2");
    }

    @OnEachStore
    void keysAreComparedExactlyWhetherQuotedOrBare(Backend backend) {
        Http order = APPS.on(backend).post("/own-transaction", Stub.plain());

        assertThat(order.key("{Key} 1").send().outcome()).isEqualTo("201");
        assertThat(order.header("idempotency-KEY", "\"{Key} 1\";v=1").send().outcome())
                .isEqualTo("201 replayed");
        assertThat(order.key("{key} 1").send().outcome()).isEqualTo("201");
        assertThat(order.key("\"{Key} 1 \"").send().outcome()).isEqualTo("201");
        assertThat(order.key("k".repeat(255)).send().outcome()).isEqualTo("201");
    }

    @OnEachStore
    void otherContentOnAnotherInstanceIsRefusedAndSpoilsNothing(Backend backend) {
        Stub stub = Stub.plain();
        Http pay = APPS.on(backend).keyed("/own-transaction", stub);
        Http there = pay.at(APPS.other(backend).port());
        String json = "{'stubId':'" + stub.id() + "','amount':";

        assertThat(pay.json(json + "10}").send().outcome()).isEqualTo("201");
        assertThat(there.json(json + "99}").send().outcome()).isEqualTo("422 key-reused");
        assertThat(there.json(json + "10}").send().outcome()).isEqualTo("201 replayed");
        assertThat(APPS.on(backend).rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    void fiftyAtOnceOnTwoInstancesHaveOneEffectAndOneAnswer(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        for (String path : List.of("/own-transaction", "/service-transaction", "/no-transaction", "/business-key")) {
            Stub stub = Stub.of(CallMonitor.awaitingRepeatsOn(instances));

            List<Http.Reply> replies =
                    Race.of(50, i -> instances.get(i % 2).keyed(path, stub).send());

            assertThat(instances.get(0).rows(stub)).isEqualTo(1);
            assertThat(replies).map(Http.Reply::outcome).containsOnlyOnce("201").containsOnly("201", "201 replayed");
            assertThat(replies)
                    .map(Http.Reply::body)
                    .containsOnly(replies.get(0).body());
        }
    }

    @OnEachDatabase
    void differentKeysNeverGetInEachOthersWayOnANewTable(Backend backend) {
        try (App app = backend.setup(Handlers.class).start()) {
            // A transaction ends only when three others are open too.
            CyclicBarrier together = new CyclicBarrier(4);
            List<String> outcomes = Race.of(
                    64,
                    i -> app.keyed("/own-transaction", Stub.of(run -> together.await(20, TimeUnit.SECONDS)))
                            .send()
                            .outcome());

            assertThat(outcomes).containsOnly("201");
        }
    }

    @OnEachStore
    void whenASlowFirstCallRollsBackOneOfItsWaitersRuns(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        Stub stub = Stub.blocking(Stub.failingOnce(new IllegalStateException()));
        CompletableFuture<Http.Reply> first =
                instances.get(0).keyed("/own-transaction", stub).start();
        stub.awaitEntered();
        CallMonitor here = instances.get(0).monitor();
        CallMonitor there = instances.get(1).monitor();
        int arrivedHere = here.arrivals();
        int arrivedThere = there.arrivals();
        long claimsThere = there.claims();
        List<CompletableFuture<Http.Reply>> waiters = IntStream.range(0, 10)
                .mapToObj(i ->
                        instances.get(i % 2).keyed("/own-transaction", stub).start())
                .toList();
        here.awaitArrivals(arrivedHere + 5);
        there.awaitArrivals(arrivedThere + 5);
        there.awaitClaims(claimsThere + 1);

        stub.unblock();

        assertThat(first.join().status()).isEqualTo(500);
        assertThat(waiters).map(reply -> reply.join().field("run")).containsOnly("2");
        assertThat(instances.get(0).rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    @Tag("once")
    void aHandlerThatRunsForFiveLeasesRunsOnceWhileWaitersGiveUp(Backend backend) {
        Setup setup = backend.setup(Handlers.class).set("idem.lease", "500ms").set("idem.wait-for", "50ms");
        try (App app = setup.start();
                App other = setup.start()) {
            Stub stub = Stub.blocking(run -> {});
            Http order = app.keyed("/no-transaction", stub);
            CompletableFuture<Http.Reply> first = order.start();
            stub.awaitEntered();

            for (long end = System.nanoTime() + 2_500_000_000L; System.nanoTime() - end < 0; ) {
                assertThat(order.send().outcome()).isEqualTo("409 in-progress");
                assertThat(order.at(other.port()).send().outcome()).isEqualTo("409 in-progress");
            }
            stub.unblock();

            assertThat(first.join().outcome()).isEqualTo("201");
            app.awaitCompletions();
            assertThat(order.at(other.port()).send().outcome()).isEqualTo("201 replayed");
            assertThat(stub.runs()).isEqualTo(1);
        }
    }

    @OnEachStore
    void aBusinessKeyIsSharedButItsResultIsNot(Backend backend) {
        Stub stub = Stub.plain();
        Http pay = APPS.on(backend).post("/business-key", stub);

        assertThat(pay.send().outcome()).isEqualTo("201");
        assertThat(pay.user("bob").send().outcome()).isEqualTo("409 duplicate");
        assertThat(pay.user("bob")
                        .json("{'stubId':'" + stub.id() + "','guess':1}")
                        .send()
                        .outcome())
                .isEqualTo("409 duplicate");
        assertThat(pay.send().outcome()).isEqualTo("201 replayed");
        assertThat(pay.json("{'stubId':null}").send().outcome()).isEqualTo("400 key-missing");
    }
}
