package dev.idem.it.steps;

import static dev.idem.it.steps.Flows.define;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Attempt;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.SetupException;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.internal.DefaultEngine;
import dev.idem.internal.steps.CrashPoint;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.it.steps.Flows.Cart;
import dev.idem.it.steps.Flows.Declined;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyInterceptor;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.server.ResponseStatusException;

@Timeout(60)
@Tag("wide")
class StepsTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Flows.class, Flows.Handlers.class, Receiver.class, Transfers.class));

    @RestController
    static class Receiver {
        @PostMapping("/echo")
        String echo(@RequestHeader("Idempotency-Key") String key) {
            return key.replace("\"", "");
        }
    }

    static class Transfers {
        static final Set<String> MADE = ConcurrentHashMap.newKeySet();

        @Idempotent(name = "transfer", key = "#stubId", recover = "find", resumeWithin = "1h")
        public String transfer(String stubId, boolean reachesTheBank) throws Exception {
            if (reachesTheBank) {
                MADE.add(Attempt.current().derivedKey("bank"));
            }
            return "run " + Stub.run(stubId);
        }

        Optional<String> find(String stubId, boolean reachesTheBank) {
            return MADE.contains(Attempt.current().derivedKey("bank")) ? Optional.of("found") : Optional.empty();
        }
    }

    private final Cart cart = Flows.newCart();
    private final List<String> sent = new CopyOnWriteArrayList<>();

    private String charge(String key) {
        sent.add(key);
        return "charged";
    }

    private String chargeWithFirstAnswerLost(String key) throws IOException {
        sent.add(key);
        if (sent.size() == 1) {
            throw new SocketTimeoutException("No answer");
        }
        return "charged";
    }

    private String insert(App app) throws Exception {
        return app.bean(Effects.class).make(cart.id()).id();
    }

    private int rows(App app) {
        return app.bean(Effects.class).count(cart.id());
    }

    private String call(App app) throws Exception {
        return app.bean(Flows.class).byRepeat(cart);
    }

    private static Optional<UnfinishedOperation> unfinished(App app, Cart of) {
        return app.bean(Idem.class).backlog().operations(1000).stream()
                .filter(each -> each.key().equals(of.id()))
                .findAny();
    }

    private UnfinishedOperation unfinished(App app) {
        return unfinished(app, cart).orElseThrow();
    }

    private Http post(App app, String path) {
        return Http.post(app.port(), path).user("alice").json("{'id':'" + cart.id() + "','amount':10}");
    }

    private void crash(App app, String step, CrashPoint.Moment moment, ThrowingCallable call) {
        Thread caller = Thread.currentThread();
        Runnable disarm = app.bean(DefaultEngine.class)
                .steps()
                .crashWhere(point ->
                        Thread.currentThread().equals(caller) && point.step().equals(step) && point.moment() == moment);
        try {
            assertThatThrownBy(call).isInstanceOf(CrashPoint.Crash.class);
        } finally {
            disarm.run();
        }
    }

    @OnEachDatabase
    void aRepeatResumesAfterTheFinishedStepsAndSendsTheSameKey(Backend backend) throws Exception {
        App app = APPS.on(backend);
        define(cart, steps -> {
            String order = steps.transaction("order", String.class, () -> insert(app));
            String charge = steps.remote("charge", String.class, this::chargeWithFirstAnswerLost);
            steps.transaction("paid", () -> insert(app));
            return order + " " + charge;
        });

        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        UnfinishedOperation stopped = unfinished(app);
        assertThat(stopped.finishedSteps()).containsExactly("order");
        assertThat(stopped.openStep()).contains("charge");
        assertThat(stopped.openStepKey()).contains(sent.get(0));
        assertThat(stopped.lastError().orElseThrow()).contains("No answer");
        assertThat(app.bean(Idem.class).keysInDoubt(100))
                .noneMatch(key -> key.key().equals(cart.id()));
        assertThatThrownBy(() -> app.bean(Flows.class).byRepeat(new Cart(cart.id(), 11)))
                .isInstanceOf(IdemException.KeyReused.class);

        String result = call(app);

        assertThat(result).endsWith(" charged").isEqualTo(call(app));
        assertThat(sent).hasSize(2).containsOnly(sent.get(0));
        assertThat(rows(app)).isEqualTo(2);
        assertThat(unfinished(app, cart)).isEmpty();
    }

    @OnEachDatabase
    void aCrashAtAnyPointIsFinishedOnceWithNoClient(Backend backend) throws Exception {
        App app = APPS.on(backend);
        for (String step : List.of("order", "charge", "paid")) {
            for (CrashPoint.Moment moment : CrashPoint.Moment.values()) {
                Cart each = Flows.newCart();
                Set<String> keys = ConcurrentHashMap.newKeySet();
                define(each, steps -> {
                    steps.transaction("order", () -> app.bean(Effects.class).make(each.id()));
                    steps.remote("charge", keys::add);
                    steps.transaction("paid", () -> app.bean(Effects.class).make(each.id()));
                    return "done";
                });

                crash(app, step, moment, () -> app.bean(Flows.class).byItself(each));
                assertThat(app.bean(DefaultEngine.class).backlog().runDueWork(Duration.ofSeconds(20)))
                        .isTrue();

                assertThat(unfinished(app, each)).as(moment + " " + step).isEmpty();
                assertThat(app.bean(Effects.class).count(each.id()))
                        .as(moment + " " + step)
                        .isEqualTo(2);
                assertThat(keys).as(moment + " " + step).hasSize(1);
            }
        }
    }

    @OnEachDatabase
    void repeatsThatRaceForAStoppedOperationFinishItOnce(Backend backend) throws Exception {
        App app = APPS.on(backend);
        App other = APPS.other(backend);
        define(
                cart,
                steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost)
                        + steps.once("print", String.class, () -> insert(app)));
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        CyclicBarrier start = new CyclicBarrier(8);
        ExecutorService threads = Executors.newFixedThreadPool(8);
        try {
            List<Future<String>> results = threads.invokeAll(IntStream.range(0, 8)
                    .<Callable<String>>mapToObj(i -> () -> {
                        start.await();
                        return call(i % 2 == 0 ? app : other);
                    })
                    .toList());
            for (Future<String> result : results) {
                assertThat(result.get()).isEqualTo(call(app));
            }
        } finally {
            threads.shutdown();
        }
        assertThat(sent).hasSize(2);
        assertThat(rows(app)).isEqualTo(1);
    }

    @OnEachDatabase
    void aWorkerThatStallsInATransactionCannotCommitAfterATakeover(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Stub stalling = Stub.blocking(run -> {});
        define(
                cart,
                steps -> steps.transaction(
                                "order",
                                Integer.class,
                                () -> app.bean(Effects.class)
                                        .make(stalling.id())
                                        .run())
                        + "");
        CompletableFuture<Throwable> stalled =
                CompletableFuture.supplyAsync(() -> catchThrowable(() -> call(app)), work -> new Thread(work).start());
        stalling.awaitEntered();

        DefaultEngine engine = app.bean(DefaultEngine.class);
        engine.backlog().operations(1000).stream()
                .filter(view -> view.claim().label().key().equals(cart.id()))
                .forEach(view -> engine.admin().leases().expire(view.claim().id()));

        assertThat(call(app)).isEqualTo("2");
        stalling.unblock();

        assertThat(stalled.get()).isInstanceOf(IdemException.InProgress.class);
        assertThat(app.rows(stalling)).isEqualTo(1);
        assertThat(call(app)).isEqualTo("2");
    }

    @OnEachStore
    void aFailureSaysThatItGoesOnAndItDoesSoAsTheSameCaller(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Idem idem = app.bean(Idem.class);
        Caller alice = new Caller("alice", "acme");
        List<Caller> callers = new CopyOnWriteArrayList<>();
        define(cart, steps -> {
            callers.add(idem.engine().currentCaller());
            return steps.remote("charge", String.class, this::chargeWithFirstAnswerLost);
        });

        assertThatThrownBy(() -> idem.runAs(alice, () -> app.bean(Flows.class).byItself(cart)))
                .isInstanceOf(IdemException.InProgress.class)
                .hasMessageContaining("goes on")
                .hasCauseInstanceOf(SocketTimeoutException.class);

        await().until(() -> unfinished(app, cart).isEmpty());
        assertThat(sent).hasSize(2).containsOnly(sent.get(0));
        assertThat(idem.runAs(alice, () -> app.bean(Flows.class).byItself(cart)))
                .isEqualTo("charged");
        assertThat(callers).containsExactly(alice, alice);
    }

    @OnEachStore
    void aRecoverMethodIsAskedUnprompted(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Stub reached = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        Stub missed = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        Transfers transfers = app.bean(Transfers.class);
        assertThatThrownBy(() -> transfers.transfer(reached.id(), true)).isInstanceOf(IdemException.InProgress.class);
        assertThatThrownBy(() -> transfers.transfer(missed.id(), false)).isInstanceOf(IdemException.InProgress.class);

        await().until(() -> app.bean(Idem.class).backlog().operations(1000).stream()
                .noneMatch(each -> each.operation().equals("transfer")));

        assertThat(missed.runs()).isEqualTo(2);
        assertThat(transfers.transfer(missed.id(), false)).isEqualTo("run 2");
        assertThat(transfers.transfer(reached.id(), true)).isEqualTo("found");
        assertThat(reached.runs()).isEqualTo(1);
    }

    @OnEachStore
    void aReceiverThatCanBeAskedIsAskedBeforeARequestIsSentAgain(Backend backend) throws Exception {
        App app = APPS.on(backend);
        List<String> asked = new ArrayList<>();
        define(
                cart,
                steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost, key -> {
                    asked.add(key);
                    return Optional.of("found");
                }));
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        assertThat(asked).isEmpty();

        assertThat(call(app)).isEqualTo("found");
        assertThat(sent).hasSize(1).isEqualTo(asked);
    }

    @OnEachStore
    void askingEndsAStepWithAnExceptionThatKeepOnNamesButNotWithAClientError(Backend backend) throws Exception {
        App app = APPS.on(backend);
        List<RuntimeException> answers =
                new ArrayList<>(List.of(new ResponseStatusException(HttpStatus.UNAUTHORIZED), new Declined("funds")));
        define(cart, steps -> {
            try {
                return steps.remote("charge", String.class, this::chargeWithFirstAnswerLost, key -> {
                    throw answers.remove(0);
                });
            } catch (Declined | ResponseStatusException e) {
                return e.getMessage();
            }
        });
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(() -> call(app)).hasMessageContaining("until that step has an outcome");

        assertThat(call(app)).isEqualTo("Declined: funds");
        assertThat(sent).hasSize(1);
    }

    @OnEachStore
    void aOnceStepWithAnUnknownOutcomeWaitsForAnOperator(Backend backend) throws Exception {
        App app = APPS.on(backend);
        define(cart, steps -> steps.once("print", String.class, () -> chargeWithFirstAnswerLost("")) + "!");
        assertThatThrownBy(() -> app.bean(Flows.class).byItself(cart)).isInstanceOf(SocketTimeoutException.class);

        assertThatThrownBy(() -> app.bean(Flows.class).byItself(cart))
                .isInstanceOf(IdemException.OutcomeUnknown.class)
                .hasMessageContaining("'print'");
        assertThat(app.bean(Idem.class).keysInDoubt(100))
                .extracting(KeyInDoubt::key)
                .contains(cart.id());
        assertThat(unfinished(app).resume()).isFalse();
        assertThat(unfinished(app).settleStep(String.class, "printed")).isTrue();

        await().until(() -> unfinished(app, cart).isEmpty());
        assertThat(app.bean(Flows.class).byItself(cart)).isEqualTo("printed!");
        assertThat(sent).hasSize(1);
    }

    @OnEachStore
    void aHandlerResumesUnderItsKeyOrToken(Backend backend) {
        App app = APPS.on(backend);
        define(cart, steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost));
        for (Http request :
                List.of(post(app, "/steps").key(cart.id()), post(app, "/steps").token(app.token("alice")))) {
            sent.clear();
            assertThat(request.send().status()).isEqualTo(500);
            assertThat(request.send().body()).isEqualTo("charged");
            request.send();
            assertThat(sent).hasSize(2).containsOnly(sent.get(0));
        }
    }

    @Test
    void aClientIsToldThatTheWorkGoesOn() {
        App app = APPS.on(Backend.H2);
        define(cart, steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost));

        Http.Reply reply = post(app, "/checkout").send();

        assertThat(reply.field("code")).isEqualTo("in-progress");
        assertThat(reply.header("Retry-After")).isNotNull();
        assertThat(post(app, "/checkout").send().body()).isEqualTo("charged");
    }

    @Test
    void aOnceStepThatCrashedIsNeverRunAgainUnlessItsExceptionShowsThatNothingHappened() throws Exception {
        App app = APPS.on(Backend.H2);
        Stub unreachable = Stub.of(Stub.failingOnce(new ConnectException()));
        define(cart, steps -> {
            steps.transaction("order", () -> insert(app));
            steps.once("print", () -> Stub.run(unreachable.id()));
            return "done";
        });
        assertThatThrownBy(() -> call(app)).isInstanceOf(ConnectException.class);
        crash(app, "print", CrashPoint.Moment.DURING, () -> call(app));

        assertThatThrownBy(() -> call(app)).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(unreachable.runs()).isEqualTo(2);
        assertThat(rows(app)).isEqualTo(1);
    }

    @Test
    void stepsThatAreNotTheStoredOnesRunNothing() {
        App app = APPS.on(Backend.H2);
        Map<String, Flows.Flow> changes = Map.of(
                "renamed while open",
                        steps -> steps.remote("reserve", String.class, this::charge)
                                + steps.remote("pay", String.class, this::charge),
                "renamed when finished", steps -> steps.remote("hold", String.class, this::charge),
                "put before the open one",
                        steps -> steps.remote("reserve", String.class, this::charge)
                                + steps.remote("check", String.class, this::charge),
                "made a once step",
                        steps -> steps.remote("reserve", String.class, this::charge)
                                + steps.once("charge", String.class, () -> charge("")),
                "given another type",
                        steps ->
                                steps.remote("reserve", Cart.class, key -> cart).id(),
                "left out", steps -> "done",
                "cut short by a check",
                        steps -> {
                            throw new ResponseStatusException(HttpStatus.CONFLICT, "No longer payable");
                        });
        changes.forEach((change, changed) -> {
            Cart each = Flows.newCart();
            define(
                    each,
                    steps -> steps.remote("reserve", String.class, key -> "reserved")
                            + steps.remote("charge", String.class, key -> {
                                throw new SocketTimeoutException();
                            }));
            assertThatThrownBy(() -> app.bean(Flows.class).byRepeat(each)).isInstanceOf(SocketTimeoutException.class);
            define(each, changed);

            assertThatThrownBy(() -> app.bean(Flows.class).byRepeat(each))
                    .as(change)
                    .isInstanceOf(IdemException.OutcomeUnknown.class);
            assertThat(unfinished(app, each).orElseThrow().whyInDoubt().orElseThrow())
                    .as(change)
                    .containsPattern("'(reserve|charge)'");
        });
        assertThat(sent).isEmpty();
    }

    @Test
    void anExpectedRemoteStepIsInTheJournalWithNoWriteOfItsOwn() throws Exception {
        App app = APPS.on(Backend.POSTGRESQL);
        Idem idem = app.bean(Idem.class);
        List<Integer> revisions = new ArrayList<>();
        for (int i = 0; i < 25; i++) {
            Cart each = Flows.newCart();
            idem.guard("learned", each.id()).effectsInSteps().run(() -> {
                Steps.current().transaction("order", () -> {});
                Steps.current().remote("charge", key -> {
                    assertThat(unfinished(app, each).orElseThrow().openStepKey())
                            .contains(key);
                    revisions.add(app.bean(JdbcTemplate.class)
                            .queryForObject("SELECT revision FROM idem_work WHERE name = 'learned'", Integer.class));
                });
            });
        }
        assertThat(revisions).startsWith(2).endsWith(1);

        // A call that takes another way is not held to the guess.
        assertThat(idem.guard("learned", cart.id()).effectsInSteps().call(String.class, () -> {
                    Steps.current().transaction("order", () -> {});
                    return Steps.current().remote("invoice", String.class, this::charge);
                }))
                .isEqualTo("charged");
    }

    @Test
    void aFinalFailureEndsTheOperationOrFreesAKeyWithNoFinishedStep() throws Exception {
        App app = APPS.on(Backend.H2);
        define(
                cart,
                steps -> steps.remote("charge", String.class, key -> {
                    sent.add(key);
                    throw new Declined("funds");
                }));
        assertThatThrownBy(() -> call(app)).isInstanceOf(Declined.class);
        assertThatThrownBy(() -> call(app)).isInstanceOf(Declined.class);
        assertThat(sent).hasSize(2).doesNotHaveDuplicates();

        define(cart, steps -> {
            steps.transaction("order", () -> insert(app));
            throw new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED);
        });
        assertThatThrownBy(() -> call(app)).isInstanceOf(ResponseStatusException.class);
        assertThatThrownBy(() -> call(app)).isInstanceOf(IdemException.Duplicate.class);
        assertThat(rows(app)).isEqualTo(1);
    }

    @Test
    void aCaughtFinalFailureIsThrownAgainInAResumedRun() throws Exception {
        App app = APPS.on(Backend.H2);
        for (RuntimeException failure : List.of(
                new Declined("funds"),
                new Declined.Stolen(),
                new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED, "funds"))) {
            Cart each = Flows.newCart();
            AtomicInteger charges = new AtomicInteger();
            define(each, steps -> {
                try {
                    return steps.remote("charge", String.class, key -> {
                        charges.incrementAndGet();
                        throw failure;
                    });
                } catch (Declined | ResponseStatusException e) {
                    steps.transaction("declined", () -> app.bean(Effects.class).make(each.id()));
                    return e.getMessage() + (e instanceof Declined declined ? declined.code : "");
                }
            });
            crash(
                    app,
                    "declined",
                    CrashPoint.Moment.AFTER,
                    () -> app.bean(Flows.class).byRepeat(each));

            assertThat(app.bean(Flows.class).byRepeat(each))
                    .isEqualTo(failure.getMessage() + (failure instanceof Declined declined ? declined.code : ""));
            assertThat(charges).hasValue(1);
            assertThat(app.bean(Effects.class).count(each.id())).isEqualTo(1);
        }
    }

    @Test
    void afterATimeoutNothingGoesOnButAnotherTryOfThatStep() throws Exception {
        App app = APPS.on(Backend.H2);
        List<Flows.Flow> goingOn = List.of(
                steps -> steps.transaction("declined", String.class, () -> insert(app)), steps -> "declined", steps -> {
                    throw new Declined("guessed");
                });
        for (Flows.Flow handler : goingOn) {
            define(cart, steps -> {
                try {
                    return steps.remote("charge", String.class, key -> {
                        sent.add(key);
                        throw new SocketTimeoutException();
                    });
                } catch (SocketTimeoutException e) {
                    return handler.run(steps);
                }
            });
            assertThatThrownBy(() -> call(app))
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("'charge' has failed");
        }
        assertThat(rows(app)).isZero();

        Stub flaky = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        define(cart, steps -> {
            Steps.Request<String, Exception> request = key -> Stub.run(flaky.id()) + charge(key);
            try {
                return steps.remote("charge", String.class, request);
            } catch (SocketTimeoutException e) {
                return steps.remote("charge", String.class, request);
            }
        });
        assertThat(call(app)).isEqualTo("2charged");
        assertThat(sent).hasSize(4).containsOnly(sent.get(0));
    }

    @Test
    void aRateLimitOnASecondRequestSaysNothingOfTheFirst() throws Exception {
        App app = APPS.on(Backend.H2);
        define(
                cart,
                steps -> steps.remote("charge", String.class, key -> {
                    chargeWithFirstAnswerLost(key);
                    if (sent.size() == 2) {
                        throw new ResponseStatusException(HttpStatus.TOO_MANY_REQUESTS);
                    }
                    return "charged";
                }));
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        assertThat(catchThrowable(() -> call(app))).hasStackTraceContaining("429");

        assertThat(call(app)).isEqualTo("charged");
        assertThat(sent).hasSize(3).containsOnly(sent.get(0));
    }

    @Test
    void aWorkerWhoseKeyWasFreedBeforeItsFirstStepLeavesNoDoubt() throws Exception {
        App app = APPS.on(Backend.H2);
        Stub stalling = Stub.blocking(run -> {});
        define(
                cart,
                steps -> steps.transaction(
                                "order",
                                Integer.class,
                                () -> app.bean(Effects.class)
                                        .make(stalling.id())
                                        .run())
                        + "");
        CompletableFuture<Throwable> stalled =
                CompletableFuture.supplyAsync(() -> catchThrowable(() -> call(app)), work -> new Thread(work).start());
        stalling.awaitEntered();
        await().until(() -> {
            app.bean(JdbcTemplate.class)
                    .update("UPDATE idem_record SET lease_until = 1 WHERE record_key = ?", cart.id());
            app.bean(DefaultEngine.class).backlog().runDueWork(Duration.ofSeconds(20));
            return unfinished(app, cart).isEmpty();
        });
        stalling.unblock();

        assertThat(stalled.get()).isInstanceOf(IdemException.InProgress.class);
        assertThat(call(app)).isEqualTo("2");
        assertThat(app.rows(stalling)).isEqualTo(1);
    }

    @Test
    void aFailureBeforeAnythingHasBegunFreesTheKeyAndDoesNotGoOn() throws Exception {
        App app = APPS.on(Backend.H2);
        define(
                cart,
                steps -> steps.transaction("order", String.class, () -> {
                    insert(app);
                    throw new IOException("Out of stock");
                }));

        assertThatThrownBy(() -> app.bean(Flows.class).byItself(cart)).isInstanceOf(IOException.class);

        assertThat(rows(app)).isZero();
        assertThat(unfinished(app, cart)).isEmpty();
    }

    @Test
    void unlessFreesNoKeyThatHasAFinishedStep() throws Exception {
        App app = APPS.on(Backend.H2);
        define(cart, steps -> "refused");
        app.bean(Flows.class).unlessRefused(cart);
        define(cart, steps -> {
            steps.remote("charge", this::charge);
            return "refused";
        });

        app.bean(Flows.class).unlessRefused(cart);
        app.bean(Flows.class).unlessRefused(cart);

        assertThat(sent).hasSize(1);
    }

    @Test
    void pastItsTimeLimitAnOperationIsInDoubtUntilItIsResumed() {
        App app = APPS.on(Backend.H2);
        AtomicBoolean down = new AtomicBoolean(true);
        define(
                cart,
                steps -> steps.remote("charge", String.class, key -> {
                    if (down.get()) {
                        throw new SocketTimeoutException();
                    }
                    return charge(key);
                }));
        assertThatThrownBy(() -> app.bean(Flows.class).inAHurry(cart))
                .isInstanceOfAny(IdemException.InProgress.class, SocketTimeoutException.class);

        await().until(() ->
                unfinished(app).whyInDoubt().isPresent() && !unfinished(app).isRunning());
        down.set(false);
        assertThat(unfinished(app).whyInDoubt().orElseThrow()).contains("resumeWithin");
        assertThatThrownBy(() -> app.bean(Flows.class).inAHurry(cart)).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(sent).isEmpty();

        // On a busy machine the short time limit may pass again before the resumption.
        await().untilAsserted(() -> assertThat(unfinished(app, cart).map(UnfinishedOperation::resume))
                .isEmpty());
        assertThat(sent).hasSize(1);
    }

    @Test
    void aKeyThatItsReceiverMayHaveForgottenIsNotSentAgain() {
        App app = APPS.on(Backend.H2);
        define(cart, steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost));
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        app.bean(JdbcTemplate.class)
                .update(
                        "UPDATE idem_work SET created_at = created_at - ? WHERE id IN (SELECT id FROM idem_record WHERE record_key = ?)",
                        Duration.ofHours(24).toMillis(),
                        cart.id());

        assertThatThrownBy(() -> call(app))
                .isInstanceOf(IdemException.OutcomeUnknown.class)
                .hasMessageContaining("forgotten");
        assertThat(sent).hasSize(1);
    }

    @Test
    void aJournalThatNoLongerDecodesIsInDoubt() {
        App app = APPS.on(Backend.H2);
        define(cart, steps -> steps.remote("charge", String.class, this::chargeWithFirstAnswerLost));
        assertThatThrownBy(() -> call(app)).isInstanceOf(SocketTimeoutException.class);
        app.bean(JdbcTemplate.class)
                .update(
                        "UPDATE idem_work SET payload = X'50ff' WHERE id IN (SELECT id FROM idem_record WHERE record_key = ?)",
                        cart.id());

        assertThatThrownBy(() -> call(app))
                .isInstanceOf(IdemException.OutcomeUnknown.class)
                .hasMessageContaining("cannot be read");
        assertThat(unfinished(app).abandon()).isTrue();
        assertThatThrownBy(() -> call(app)).isInstanceOf(IdemException.Duplicate.class);
        assertThat(sent).hasSize(1);
    }

    @Test
    void aKeyThatWasLeftInDoubtWithoutStepsIsNotResumedAndOneWithStepsIsNotRerun() {
        Idem idem = APPS.on(Backend.H2).bean(Idem.class);
        Runnable timesOut = () -> {
            sent.add("run");
            throw new IllegalStateException("No answer");
        };
        assertThatThrownBy(() -> idem.guard("plain", cart.id()).run(timesOut)).hasMessage("No answer");
        assertThatThrownBy(() -> idem.guard("steps", cart.id())
                        .effectsInSteps()
                        .run(() -> Steps.current().remote("charge", key -> timesOut.run())))
                .hasMessage("No answer");

        assertThatThrownBy(() -> idem.guard("plain", cart.id()).effectsInSteps().run(timesOut))
                .isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThatThrownBy(
                        () -> idem.guard("steps", cart.id()).rerunWhenInDoubt().run(timesOut))
                .isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(sent).hasSize(2);
    }

    @OnEachDatabase
    void twoOperationsWithOneBusinessKeySendDifferentKeys(Backend backend) {
        App app = APPS.on(backend);
        define(cart, steps -> steps.remote("charge", String.class, this::charge));

        await().until(() -> app.bean(Flows.class).forgottenAtOnce(cart) != null && sent.size() == 2);

        assertThat(sent).doesNotHaveDuplicates();
    }

    @Test
    void idemsClientSendsTheKeyOfTheOpenStep() throws Exception {
        App app = APPS.on(Backend.H2);
        RestClient client = RestClient.builder()
                .baseUrl("http://127.0.0.1:" + app.port())
                .requestInterceptor(new IdempotencyInterceptor())
                .build();
        define(cart, steps -> {
            for (String step : List.of("first", "second")) {
                steps.remote(step, key -> {
                    assertThat(TransactionSynchronizationManager.getResourceMap())
                            .isEmpty();
                    assertThat(client.post().uri("/echo").retrieve().body(String.class))
                            .isEqualTo(key);
                    sent.add(key);
                });
            }
            return "done";
        });

        call(app);

        assertThat(sent).hasSize(2).doesNotHaveDuplicates();
    }

    @Test
    void theFirstRunGetsAResultAsItIsStored() throws Exception {
        App app = APPS.on(Backend.H2);
        List<Cart> own = new ArrayList<>(List.of(cart));
        define(cart, steps -> {
            List<Cart> result =
                    steps.transaction("carts", new ParameterizedTypeReference<List<Cart>>() {}.getType(), () -> own);
            assertThat(result).isEqualTo(own).isNotSameAs(own);
            return "done";
        });

        assertThat(call(app)).isEqualTo("done");
    }

    @Test
    void aResultThatCannotBeStoredRollsItsStepBack() {
        App app = APPS.on(Backend.H2);
        for (Object result : List.of("x".repeat(2 << 20), new Thread())) {
            define(
                    cart,
                    steps -> steps.transaction("order", Object.class, () -> {
                                insert(app);
                                return result;
                            })
                            .toString());

            assertThatThrownBy(() -> call(app))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("'order' cannot be stored");
        }
        assertThat(rows(app)).isZero();
    }

    @Test
    void argumentsThatCannotBeStoredRunNothing() {
        Cart huge = new Cart("x".repeat(2 << 20), 1);
        define(huge, steps -> charge(""));

        assertThatThrownBy(() -> APPS.on(Backend.H2).bean(Flows.class).byItself(huge))
                .hasMessageContaining("cannot be stored");
        assertThat(sent).isEmpty();
    }

    @Test
    void misusedStepsAreRefusedByName() {
        App app = APPS.on(Backend.H2);
        Map<String, Flows.Flow> misuses = Map.of(
                "used twice",
                        steps -> steps.transaction("a", String.class, () -> "")
                                + steps.transaction("a", String.class, () -> charge("")),
                "inside a transaction",
                        steps -> app.transactions().execute(status -> steps.remote("a", String.class, this::charge)),
                "never inside each other",
                        steps -> steps.remote("a", String.class, key -> steps.remote("b", String.class, this::charge)),
                "1 to 255", steps -> steps.remote(" ", String.class, this::charge),
                "limit of 1000",
                        steps -> {
                            for (int i = 0; i < 1000; i++) {
                                steps.remote("step " + i, key -> {});
                            }
                            return steps.remote("one more", String.class, this::charge);
                        });
        misuses.forEach((message, flow) -> {
            Cart each = Flows.newCart();
            define(each, flow);
            assertThatThrownBy(() -> app.bean(Flows.class).byRepeat(each)).hasMessageContaining(message);
        });
        define(cart, steps -> charge(""));
        app.transactions()
                .executeWithoutResult(
                        status -> assertThatThrownBy(() -> call(app)).hasMessageContaining("inside a transaction"));
        assertThatThrownBy(Steps::current).hasMessageContaining("effects = STEPS");
        assertThat(sent).isEmpty();
    }

    @Test
    void aTransactionStepIsRefusedWhereTheStoreSharesNoTransaction() {
        App app = APPS.on(Backend.REDIS);
        define(cart, steps -> steps.transaction("order", String.class, () -> insert(app)));

        assertThatThrownBy(() -> call(app)).isInstanceOf(SetupException.class).hasMessageContaining("idem.store=jdbc");
        assertThat(rows(app)).isZero();
    }
}
