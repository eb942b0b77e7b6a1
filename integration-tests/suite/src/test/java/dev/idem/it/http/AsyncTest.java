package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Attempt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.http.HttpStatus;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Mono;

/** Spring MVC's async results. */
class AsyncTest {

    @EnableAsync
    static class Mailer {
        @Async
        @Idempotent(key = "#stubId")
        @Transactional
        public CompletableFuture<Integer> send(String stubId) throws Exception {
            return CompletableFuture.completedFuture(Stub.run(stubId));
        }
    }

    @RestController
    static class MailDesk {
        private final Mailer mailer;

        MailDesk(Mailer mailer) {
            this.mailer = mailer;
        }

        @PostMapping("/mail")
        CompletableFuture<Integer> mail(@RequestBody Effects.Job job) throws Exception {
            return mailer.send(job.stubId());
        }
    }

    @RegisterExtension
    static final Apps APPS = new Apps(
            backend -> backend.setup(Later.class).set("idem.wait-for", "100ms").set("idem.lease", "1s"));

    @RestController
    static class Later {
        private final Effects effects;

        Later(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/callable")
        @Idempotent
        Callable<Effects.Done> callable(@RequestBody Effects.Job job) {
            return () -> {
                assertThat(Attempt.current().derivedKey("seen on this thread")).hasSize(36);
                return effects.makeInTransaction(job.stubId());
            };
        }

        @PostMapping("/deferred")
        @Idempotent
        DeferredResult<Effects.Done> deferred(
                @RequestBody Effects.Job job, @RequestHeader(defaultValue = "30000") long timeout) {
            DeferredResult<Effects.Done> result = new DeferredResult<>(timeout);
            CompletableFuture<?> unused =
                    future(job).thenApply(result::setResult).exceptionally(e -> result.setErrorResult(e.getCause()));
            return result;
        }

        @PostMapping("/future")
        @Idempotent
        @Transactional
        CompletableFuture<Effects.Done> future(@RequestBody Effects.Job job) {
            return Mono.fromCallable(() -> effects.makeInTransaction(job.stubId()))
                    .subscribeOn(reactor.core.scheduler.Schedulers.boundedElastic())
                    .delaySubscription(Mono.fromFuture(endOfTransaction()))
                    .toFuture();
        }

        /** Spring rolls a transaction back if its future has failed by the time the method returns, so the work waits. */
        private static CompletableFuture<Integer> endOfTransaction() {
            if (!TransactionSynchronizationManager.isSynchronizationActive()) {
                return CompletableFuture.completedFuture(TransactionSynchronization.STATUS_UNKNOWN);
            }
            CompletableFuture<Integer> end = new CompletableFuture<>();
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCompletion(int status) {
                    end.complete(status);
                }
            });
            return end;
        }

        @PostMapping("/rolled-back-first")
        @Idempotent
        @Transactional
        Callable<Effects.Done> rolledBackFirst(@RequestBody Effects.Job job) {
            TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
            return callable(job);
        }

        @PostMapping("/task")
        @Idempotent
        WebAsyncTask<Effects.Done> task(
                @RequestBody Effects.Job job, @RequestHeader(defaultValue = "30000") long timeout) {
            // Joining outlasts the interrupt that a timeout sends.
            return new WebAsyncTask<>(timeout, () -> future(job).join());
        }

        @PostMapping("/recovering")
        @Idempotent(key = "#job.stubId", recover = "existing")
        Callable<Effects.Done> recovering(@RequestBody Effects.Job job) {
            return () -> effects.make(job.stubId());
        }

        Optional<Effects.Done> existing(Effects.Job job) {
            return Optional.of(new Effects.Done(effects.count(job.stubId()), "recovered"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/callable", "/deferred", "/future", "/task"})
    void theKeyIsBusyUntilTheWorkEndsAndTheReplayMatches(String path) {
        for (Backend backend : List.of(Backend.REDIS, Backend.POSTGRESQL)) {
            Stub stub = Stub.blocking(run -> {});
            Http request = APPS.on(backend).keyed(path, stub);
            CompletableFuture<Http.Reply> first = request.start();
            stub.awaitEntered();

            assertThat(request.at(APPS.other(backend).port()).send().outcome()).isEqualTo("409 in-progress");
            stub.unblock();

            assertThat(first.join().toString()).startsWith("200 {\"run\":1,\"id\":");
            assertThat(request.send().toString())
                    .isEqualTo("200 replayed " + first.join().body());
        }
    }

    @ParameterizedTest
    @CsvSource({"/callable, 200", "/deferred, 400 replayed", "/future, 400 replayed"})
    void onlyARollbackThatIsSeenFreesTheKey(String path, String retry) {
        Stub stub = Stub.of(Stub.failingOnce(new ResponseStatusException(HttpStatus.BAD_REQUEST)));
        Http request = APPS.on(Backend.POSTGRESQL).keyed(path, stub);

        assertThat(List.of(request.send().outcome(), request.send().outcome())).containsExactly("400", retry);
    }

    @ParameterizedTest
    @CsvSource({"/task, 409 duplicate", "/deferred, 409 outcome-unknown"})
    void aTimeoutDoesNotFreeTheKey(String path, String inTheEnd) {
        App app = APPS.on(Backend.REDIS);
        Stub stub = Stub.blocking(run -> {});
        Http request = app.keyed(path, stub);

        assertThat(request.header("timeout", "100").send().status()).isEqualTo(503);
        assertThat(request.send().outcome()).isIn("409 in-progress", inTheEnd);
        stub.unblock();

        await().untilAsserted(() -> assertThat(request.send().outcome()).isEqualTo(inTheEnd));
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aRollbackBeforeTheAsyncWorkDoesNotFreeWhatThatDid() {
        Stub stub = Stub.plain();
        Http request = APPS.on(Backend.POSTGRESQL).keyed("/rolled-back-first", stub);

        assertThat(List.of(request.send().outcome(), request.send().outcome()))
                .containsExactly("200", "409 outcome-unknown");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void recoveryAnswersForADoubtAndForAUniqueIndex() {
        App app = APPS.on(Backend.REDIS);
        Http doubt = app.post("/recovering", Stub.of(Stub.failingOnce(new IllegalStateException())));
        Http clash = app.post("/recovering", Stub.of(Stub.failingOnce(new SQLException("taken", "23505"))));

        assertThat(doubt.send().status()).isEqualTo(500);
        for (Http request : List.of(doubt, clash)) {
            assertThat(request.send().toString()).isEqualTo("200 {\"run\":1,\"id\":\"recovered\"}");
            assertThat(request.send().outcome()).isEqualTo("200 replayed");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void anAsyncMethodsResultIsReplayedOnlyToItsCaller(Web server) {
        try (App own = Backend.H2.setup(Mailer.class, MailDesk.class).on(server).start()) {
            Http request = own.post("/mail", Stub.plain());

            assertThat(Race.of(5, i -> request.send().toString())).containsOnly("200 1");
            assertThat(request.user("bob").send().outcome()).isEqualTo("409 duplicate");
        }
    }
}
