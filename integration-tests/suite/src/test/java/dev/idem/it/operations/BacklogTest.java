package dev.idem.it.operations;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.it.operations.Payments.Receipt;
import dev.idem.it.operations.Payments.Sms;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Output;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.store.Store;
import dev.idem.test.Crash;
import dev.idem.test.Crash.Moment;
import dev.idem.test.DueWork;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** What an operator sees of unfinished operations and of the outbox, and does with them, over HTTP and in code. */
@Timeout(60)
@Tag("wide")
class BacklogTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Payments.class, Shipping.class, Courier.class)
            .with("actuator")
            .set("management.endpoints.web.exposure.include", "idem")
            .set("management.endpoint.idem.access", "unrestricted")
            .set("idem.max-result-size", "4KB")
            .set("idem.outbox.give-up-after", "1ms"));

    @RegisterExtension
    final Output output = new Output();

    @RestController
    static class Shipping {
        @PostMapping("/ship")
        @Idempotent(effects = STEPS)
        String ship() {
            return Steps.current().once("label", String.class, () -> "printed");
        }
    }

    /** It has no transaction step, so it also works on Redis. */
    static class Courier {
        @Idempotent(name = "collect", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
        public String collect(String orderNo) {
            String slot = Steps.current().remote("book", String.class, key -> "noon");
            return slot + " " + Steps.current().once("call", String.class, () -> "called");
        }
    }

    private final String orderNo = UUID.randomUUID().toString();
    private int runs;
    private App app;
    private Idem idem;
    private Payments payments;

    private void use(Backend backend) {
        app = APPS.on(backend);
        idem = app.bean(Idem.class);
        payments = app.bean(Payments.class);
    }

    @AfterEach
    void leaveNothingBehind() {
        DueWork.run(idem);
        idem.backlog().operations(10).forEach(UnfinishedOperation::abandon);
        idem.backlog().failedEntries(10).forEach(Backlog.FailedEntry::discard);
    }

    @OnEachDatabase
    void anOperationThatWaitsIsShownWithItsStepsAndIsNotInDoubtAndCanBeResumed(Backend backend) {
        use(backend);
        Crash.at(idem, "charge", Moment.DURING, () -> payments.pay(orderNo));

        Http.Reply found = get("?operation=pay&step=charge&key=" + orderNo);

        assertThat(found.field("state")).isEqualTo("waiting");
        assertThat(payments.chargedUnder(found.field("derivedKey"))).isEqualTo(orderNo);
        assertThat(flat(get("")))
                .contains(
                        "keysInDoubt:[]",
                        "unfinished:[{id:" + found.field("id") + ",operation:pay,key:" + orderNo,
                        "state:waiting,resumedBy:an-instance,finishedSteps:[order]",
                        "openStep:charge,openStepKey:" + found.field("derivedKey"),
                        "tries:1,ageSeconds:");

        assertThat(flat(post(found.field("id"), "'outcome':'resumed'"))).contains("changed:true");
        awaitEffects("charge", "order", "receipt");
    }

    @OnEachDatabase
    void theOpenStepIsSettledWithAResultThatTheMethodThenGets(Backend backend) {
        use(backend);
        String id = leaveInDoubt().id();

        Http.Reply listed = get("?step=sms");
        assertThat(flat(listed)).contains("state:in-doubt", "runs at most once").doesNotContain(Payments.SECRET);
        assertThat(listed.field("derivedKey")).isEmpty();
        assertThat(List.of(post(id, "'outcome':'resumed'"), post(id, "'outcome':'step-not-done','step':'charge'")))
                .allSatisfy(reply -> assertThat(flat(reply)).contains("changed:false", "openStep:sms"));

        post(id, "'outcome':'step-done','step':'sms','result':'{\\'id\\':\\'by-phone\\'}'");

        awaitEffects("charge", "paid", "sms");
        assertThat(payments.payAndText(orderNo)).isEqualTo(new Receipt(Payments.SECRET, "by-phone"));
        assertThat(output.toString())
                .contains("asked to settle the step 'sms' of the record " + id
                        + " as done, after the steps [charge]: done")
                .doesNotContain("by-phone");
    }

    @Test
    void onRedisOperationsAreShownResumedSettledAndAbandoned() {
        use(Backend.REDIS);
        Courier courier = app.bean(Courier.class);

        Crash.at(idem, "book", Moment.DURING, () -> courier.collect("resumed"));
        assertThat(flat(get("")))
                .contains("keysInDoubt:[]", "operation:collect,key:resumed", "state:waiting", "openStep:book");
        assertThat(flat(post(get("").field("id"), "'outcome':'resumed'"))).contains("changed:true");
        await().pollDelay(Duration.ZERO).until(() -> flat(get("")).contains("unfinished:[]"));
        assertThat(courier.collect("resumed")).isEqualTo("noon called");

        Crash.at(idem, "call", Moment.DURING, () -> courier.collect("settled"));
        DueWork.run(idem);
        String id = get("?operation=collect&key=settled").field("id");
        assertThat(flat(get(""))).contains("state:in-doubt", "finishedSteps:[book]", "runs at most once");
        assertThat(forget(id).status()).isEqualTo(400);
        assertThat(flat(post(id, "'outcome':'step-done','step':'call','result':'\\'by-hand\\''")))
                .contains("changed:true");
        DueWork.run(idem);
        assertThat(courier.collect("settled")).isEqualTo("noon by-hand");

        Crash.at(idem, "call", Moment.BEFORE, () -> courier.collect("abandoned"));
        assertThat(flat(post(get("").field("id"), "'outcome':'abandoned'"))).contains("changed:true");
        assertThatThrownBy(() -> courier.collect("abandoned")).isInstanceOf(IdemException.Duplicate.class);
        assertThat(flat(get(""))).contains("unfinished:[]", "keysInDoubt:[]");
    }

    @Test
    void aResultOfAnotherTypePutsTheStepBackInDoubtToBeSettledAgain() {
        use(Backend.H2);
        String id = leaveInDoubt().id();

        post(id, "'outcome':'step-done','step':'sms','result':'[1]'");
        DueWork.run(idem);
        assertThat(get("").field("whyInDoubt")).contains("does not decode");

        post(id, "'outcome':'step-not-done','step':'sms'");
        awaitEffects("charge", "paid", "sms", "sms");
    }

    @OnEachDatabase
    void neitherForgettingNorThePurgeNorNotDoneForgetsAFinishedStep(Backend backend) {
        use(backend);
        Crash.at(idem, "second", Moment.DURING, this::twoOnceSteps);
        DueWork.run(idem);
        String id = get("").field("id");

        assertThat(forget(id).toString()).startsWith("400").contains("[first]", "would run again");
        app.bean(Store.class).purge();
        assertThat(flat(post(id, "'outcome':'not-done'"))).contains("changed:true", "finishedSteps:[first]");
        assertThat(forget(id).status()).isEqualTo(400);

        assertThat(twoOnceSteps()).isEqualTo("1 3");
    }

    private String twoOnceSteps() {
        return idem.guard("twice", orderNo)
                .effectsInSteps()
                .ttl(Duration.ofMillis(1))
                .call(
                        String.class,
                        () -> Steps.current().once("first", Integer.class, () -> ++runs) + " "
                                + Steps.current().once("second", Integer.class, () -> ++runs));
    }

    @OnEachDatabase
    void theWholeOperationIsSettledWithAResultThatRepeatsGet(Backend backend) {
        use(backend);
        String id = leaveInDoubt().id();

        assertThat(post(id, "'outcome':'done','result':'[]'").toString())
                .startsWith("400")
                .contains("Receipt");
        post(id, "'outcome':'done','result':'{\\'charge\\':\\'c\\',\\'sms\\':\\'s\\'}'");

        assertThat(payments.payAndText(orderNo)).isEqualTo(new Receipt("c", "s"));
        assertThat(payments.effectsOf(orderNo)).containsExactly("charge", "sms");
        assertThat(flat(get(""))).contains("unfinished:[]", "keysInDoubt:[]");
    }

    @Test
    void anOperationThatIsAbandonedOrDoneRunsNoFurtherStepAndTheLogKeepsItsSteps() {
        use(Backend.H2);
        for (String outcome : List.of("abandoned", "done")) {
            Crash.at(idem, "charge", Moment.BEFORE, () -> payments.pay(outcome));

            assertThat(flat(post(get("").field("id"), "'outcome':'" + outcome + "'")))
                    .contains("changed:true", "finishedSteps:[order]");

            assertThatThrownBy(() -> payments.pay(outcome)).isInstanceOf(IdemException.Duplicate.class);
            assertThat(payments.effectsOf(outcome)).containsExactly("order");
        }
        assertThat(output.toString()).containsPattern("abandon the record \\w+, after the steps \\[order]: done");
    }

    @Test
    void aHandlersOperationTakesNoResultAndIsForgottenIfNoStepHasFinished() {
        use(Backend.H2);
        Http ship = Http.post(app.port(), "/ship").user("alice").key(orderNo);
        Crash.at(idem, "label", Moment.DURING, ship::send);
        assertThat(ship.send().outcome()).isEqualTo("409 outcome-unknown");
        String id = get("").field("id");

        assertThat(post(id, "'outcome':'done','result':'1'").toString())
                .startsWith("400")
                .contains("HTTP response");
        assertThat(flat(forget(id))).contains("changed:true", "resumedBy:a-repeat");
        assertThat(ship.send().outcome()).isEqualTo("200");
    }

    @OnEachDatabase
    void aCallThatWaitsForItsRecoverMethodShowsItsLastErrorAndIsSettledInCode(Backend backend) {
        use(backend);
        payments.broken().add(orderNo);
        assertThatThrownBy(() -> payments.refund(orderNo)).isInstanceOf(IdemException.InProgress.class);

        Http.Reply found = get("?operation=refund&key=" + orderNo);

        assertThat(found.field("state")).isIn("waiting", "running");
        assertThat(found.field("lastError")).contains("The receiver is down");
        await().pollDelay(Duration.ZERO)
                .until(() -> idem.keysInDoubt(1).stream().anyMatch(idem::settleAsDone));
        assertThat(idem.backlog().operations(10)).isEmpty();
    }

    @Test
    void notDoneDoesNotDropACallWhoseClientWasToldThatItGoesOn() {
        use(Backend.H2);
        payments.broken().add(orderNo);
        assertThatThrownBy(() -> payments.refund(orderNo)).isInstanceOf(IdemException.InProgress.class);

        await().pollDelay(Duration.ZERO)
                .until(() -> idem.keysInDoubt(1).stream().anyMatch(idem::settleAsNotDone));

        assertThat(idem.backlog().operations(10))
                .extracting(UnfinishedOperation::key)
                .containsExactly(orderNo);
        payments.broken().clear();
    }

    @Test
    void anOperationThatIsRunningIsLeftAlone() {
        use(Backend.H2);
        String seen = idem.guard("busy", orderNo)
                .effectsInSteps()
                .call(
                        String.class,
                        () -> Steps.current().once("look", String.class, () -> {
                            String id = get("").field("id");
                            assertThat(List.of(
                                            post(id, "'outcome':'abandoned'"),
                                            post(id, "'outcome':'done'"),
                                            post(id, "'outcome':'resumed'"),
                                            post(id, "'outcome':'step-not-done','step':'look'"),
                                            forget(id)))
                                    .allSatisfy(reply ->
                                            assertThat(flat(reply)).contains("changed:false", "state:running"));
                            return "its own result";
                        }));

        assertThat(seen).isEqualTo("its own result");
    }

    @Test
    void anOperationWhoseStepsCannotBeReadIsNotForgottenButCanBeAbandoned() {
        use(Backend.H2);
        String id = leaveInDoubt().id();
        app.bean(JdbcTemplate.class).update("UPDATE idem_work SET payload = X'00'");

        assertThat(get("").field("whyInDoubt")).contains("cannot be read");
        assertThat(List.of(forget(id), post(id, "'outcome':'not-done'"), post(id, "'outcome':'resumed'")))
                .allSatisfy(
                        reply -> assertThat(reply.toString()).startsWith("400").contains("cannot read its steps"));
        assertThat(flat(post(id, "'outcome':'abandoned'"))).contains("changed:true");
    }

    @Test
    void badInputIsRefusedAndChangesNothing() {
        use(Backend.H2);
        String id = leaveInDoubt().id();
        String stepDone = "'outcome':'step-done','step':'sms'";
        Map<String, String> reasons = Map.of(
                stepDone + ",'result':'{'",
                "one JSON value",
                stepDone + ",'result':'1 2'",
                "one JSON value",
                stepDone + ",'result':''",
                "one JSON value",
                stepDone + ",'result':'" + "[".repeat(2000) + "'",
                "one JSON value",
                stepDone + ",'result':'" + "1".repeat(5000) + "'",
                "max result size",
                stepDone,
                "needs a result",
                "'outcome':'step-not-done'",
                "needs a step",
                "'outcome':'done','step':'sms'",
                "only with the outcome step-done",
                "'outcome':'not-done','result':'1'",
                "only with the outcome done");

        reasons.forEach((members, reason) ->
                assertThat(post(id, members).toString()).startsWith("400").contains(reason));
        assertThat(post("", "'outcome':'discarded','outbox':'mail'").status()).isEqualTo(400);
        assertThat(post("nonsense", "'outcome':'retried'").status()).isEqualTo(400);
        assertThat(List.of(post(id, "'outcome':'discarded'"), post(id, "'outcome':'abandoned','place':'other'")))
                .allSatisfy(reply -> assertThat(flat(reply)).isEqualTo("{changed:false}"));
        assertThat(get("").field("whyInDoubt")).contains("at most once");
    }

    @OnEachDatabase
    void aParkedEntryIsShownWithoutItsPayloadAndIsRetriedOrDiscarded(Backend backend) {
        use(backend);
        park(orderNo);
        payments.send("mail", orderNo);

        Http.Reply listed = get("");
        assertThat(flat(listed))
                .containsPattern("name:mail,pending:1,parked:1,oldestSeconds:\\d+,handledHere:true")
                .contains("name:mail,orderKey:" + orderNo + ",state:parked", "The receiver is down")
                .doesNotContain(Payments.SECRET);

        assertThat(flat(post(listed.field("id"), "'outcome':'discarded'"))).contains("changed:true");
        awaitParked(1);
        assertThat(output.toString()).contains("asked to discard the outbox entry " + listed.field("id") + ": done");

        payments.broken().clear();
        assertThat(flat(post(get("").field("id"), "'outcome':'retried'"))).contains("changed:true");
        awaitEffects("mail");
    }

    @OnEachDatabase
    void allParkedEntriesOfOneNameAreRetriedAndCounted(Backend backend) {
        use(backend);
        park(orderNo, "another");
        payments.broken().clear();
        double before = actions("retry");

        assertThat(flat(post("", "'outcome':'retried','outbox':'receipt'"))).contains("changed:false,retried:0");
        assertThat(flat(post("", "'outcome':'retried','outbox':'mail'"))).contains("changed:true,retried:2");

        awaitEffects("mail");
        assertThat(actions("retry")).isEqualTo(before + 2);
    }

    @Test
    void theReportGivesThePromisesOfStepsAndHandlers() {
        use(Backend.H2);

        assertThat(flat(get("")).replaceAll("method:[^)]*\\),|\\w+:", ""))
                .containsPattern("\\{pay,business-key,jdbc,step-by-step,[^}]*Any instance resumes it[^}]*PT1H}")
                .containsPattern("\\{POST /ship,client-key,jdbc,step-by-step,[^}]*The next repeat resumes it")
                .containsPattern("\\{refund,[^}]*recover method[^}]*PT1H}")
                .contains("{receipt,exactly-once", "{mail,at-least-once");
    }

    @Test
    void inCodeTheOpenStepIsSettledAndAnOldListingChangesNothing() {
        use(Backend.H2);
        UnfinishedOperation operation = leaveInDoubt();
        double before = actions("settle-step");

        assertThat(operation.finishedSteps()).containsExactly("charge");
        assertThat(operation.resume()).isFalse();
        for (UnfinishedOperation each : idem.backlog().operations(100)) {
            if (each.whyInDoubt().isPresent() && each.openStep().orElse("").equals("sms")) {
                each.settleStep(Sms.class, new Sms("sent-by-hand"));
            }
        }
        assertThat(operation.abandon()).isFalse();

        awaitEffects("charge", "paid", "sms");
        assertThat(payments.payAndText(orderNo).sms()).isEqualTo("sent-by-hand");
        assertThat(actions("settle-step")).isEqualTo(before + 1);
    }

    @Test
    void inCodeAStepThatWasNotDoneRunsAgainAndTheFinishedOnesDoNot() {
        use(Backend.H2);
        assertThat(leaveInDoubt().settleStepAsNotDone()).isTrue();
        awaitEffects("charge", "paid", "sms", "sms");

        Crash.at(idem, "second", Moment.DURING, this::twoOnceSteps);
        DueWork.run(idem);
        KeyInDoubt key = idem.keysInDoubt(10).get(0);
        assertThat(idem.settleAsNotDone(key)).isTrue();
        assertThat(idem.settleAsDone(key)).isFalse();
        assertThat(twoOnceSteps()).isEqualTo("1 3");
    }

    @Test
    void inCodeAnOperationIsResumedOrEndedWithOrWithoutAResult() {
        use(Backend.H2);
        assertThat(leaveWaiting("settled").settle(String.class, "by hand")).isTrue();
        assertThat(payments.pay("settled")).isEqualTo("by hand");

        assertThat(leaveWaiting("given up").abandon()).isTrue();
        assertThatThrownBy(() -> payments.pay("given up")).isInstanceOf(IdemException.Duplicate.class);

        leaveInDoubt();
        assertThat(idem.settleAsDone(idem.keysInDoubt(10).get(0))).isTrue();
        assertThatThrownBy(() -> payments.payAndText(orderNo)).isInstanceOf(IdemException.Duplicate.class);

        assertThat(leaveWaiting(orderNo).resume()).isTrue();
        awaitEffects("charge", "charge", "order", "receipt", "sms");
    }

    @Test
    void inCodeEntriesAreCountedRetriedAndDiscarded() {
        use(Backend.H2);
        park("unwanted", "another", orderNo);
        payments.broken().clear();
        Backlog backlog = idem.backlog();

        assertThat(backlog.outbox()).singleElement().returns(3L, Backlog.Count::parked);
        assertThat(entryOf("unwanted").discard()).isTrue();
        assertThat(entryOf("another").retry()).isTrue();
        assertThat(backlog.retryParked("mail")).isEqualTo(1);

        awaitEffects("mail");
        assertThat(backlog.outbox()).isEmpty();
        assertThat(payments.effectsOf("unwanted")).isEmpty();
    }

    private Backlog.FailedEntry entryOf(String orderKey) {
        return idem.backlog().failedEntries(10).stream()
                .filter(entry -> entry.orderKey().equals(orderKey))
                .findAny()
                .orElseThrow();
    }

    private UnfinishedOperation leaveWaiting(String order) {
        Crash.at(idem, "charge", Moment.BEFORE, () -> payments.pay(order));
        return idem.backlog().operations(1).get(0);
    }

    private UnfinishedOperation leaveInDoubt() {
        Crash.at(idem, "sms", Moment.DURING, () -> payments.payAndText(orderNo));
        DueWork.run(idem);
        return idem.backlog().operations(1).get(0);
    }

    private void park(String... orders) {
        for (String order : orders) {
            payments.broken().add(order);
            payments.send("mail", order);
        }
        awaitParked(orders.length);
    }

    private void awaitParked(int count) {
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(10))
                .until(() -> idem.backlog().failedEntries(10).stream()
                                .filter(Backlog.FailedEntry::isParked)
                                .count()
                        == count);
    }

    /** The action itself must set the work going. The due work is run afterwards, to show that no effect comes twice. */
    private void awaitEffects(String... effects) {
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(10))
                .untilAsserted(() -> assertThat(payments.effectsOf(orderNo)).containsExactly(effects));
        DueWork.run(idem);
        assertThat(payments.effectsOf(orderNo)).containsExactly(effects);
    }

    private double actions(String action) {
        return app.bean(MeterRegistry.class)
                .counter("idem.operator.actions", "action", action)
                .count();
    }

    private Http.Reply get(String query) {
        return Http.get(app.port(), "/actuator/idem" + query).send();
    }

    private Http.Reply post(String id, String members) {
        return Http.post(app.port(), "/actuator/idem" + (id.isEmpty() ? "" : "/" + id))
                .json("{" + members + "}")
                .send();
    }

    private Http.Reply forget(String id) {
        return Http.get(app.port(), "/actuator/idem/" + id)
                .with(HttpRequest.Builder::DELETE)
                .send();
    }

    private static String flat(Http.Reply reply) {
        return reply.body().replace("\"", "");
    }
}
