package dev.idem.it.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import io.r2dbc.spi.ConnectionFactories;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.r2dbc.connection.R2dbcTransactionManager;
import org.springframework.r2dbc.core.DatabaseClient;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.reactive.TransactionalOperator;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Service methods that return a stage or a Mono. */
class DeferredServiceTest {
    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Later.class).withoutWeb().set("idem.wait-for", "100ms"));

    static class Later {
        @Idempotent(key = "#stubId")
        public Mono<List<Effects.Done>> mono(String stubId) {
            return Mono.fromCallable(() -> List.of(new Effects.Done(Stub.run(stubId), "id")))
                    .subscribeOn(Schedulers.boundedElastic());
        }

        @Idempotent(key = "#stubId")
        public CompletionStage<List<Effects.Done>> stage(String stubId) {
            return mono(stubId).toFuture();
        }

        @Idempotent(key = "#stubId")
        public Mono<Void> nothing(String stubId) {
            return mono(stubId).then();
        }

        @Idempotent(key = "#key", ignore = "gate")
        public Mono<Boolean> blocking(int key, CountDownLatch gate) throws InterruptedException {
            return Mono.just(gate.await(60, TimeUnit.SECONDS));
        }

        @DistributedLock(key = "#stubId")
        public Mono<List<Effects.Done>> locked(String stubId) {
            return mono(stubId);
        }
    }

    @EnableTransactionManagement(proxyTargetClass = true)
    static class Reactive {
        @Bean
        R2dbcTransactionManager reactive(@Value("${spring.datasource.url}") String url) {
            return new R2dbcTransactionManager(
                    ConnectionFactories.get(url.replace("jdbc:postgresql://", "r2dbc:postgresql://root@")));
        }
    }

    static class Rows {
        private final DatabaseClient database;

        Rows(R2dbcTransactionManager manager) {
            this.database = DatabaseClient.create(manager.getConnectionFactory());
        }

        @Idempotent(key = "#stubId")
        @Transactional("reactive")
        public Mono<Integer> write(String stubId) {
            return database.sql("INSERT INTO effect VALUES ($1, '')")
                    .bind(0, stubId)
                    .then()
                    .then(Mono.fromCallable(() -> Stub.run(stubId)));
        }
    }

    @OnEachStore
    void theKeyIsHeldUntilTheWorkEndsEvenIfItsCallerCancels(Backend backend) {
        Later service = APPS.on(backend).bean(Later.class);
        List<Function<String, CompletableFuture<List<Effects.Done>>>> ways = List.of(
                stubId -> service.mono(stubId).toFuture(),
                stubId -> service.stage(stubId).toCompletableFuture());
        for (var call : ways) {
            Stub stub = Stub.blocking(run -> {});
            CompletableFuture<?> first = call.apply(stub.id());
            stub.awaitEntered();
            first.cancel(true);

            assertThatThrownBy(call.apply(stub.id())::join).hasCauseInstanceOf(IdemException.InProgress.class);
            stub.unblock();

            await().pollInterval(Duration.ofMillis(10))
                    .ignoreExceptions()
                    .untilAsserted(
                            () -> assertThat(call.apply(stub.id()).join()).containsExactly(new Effects.Done(1, "id")));
            assertThat(stub.runs()).isEqualTo(1);
        }
    }

    @Test
    void aMonoDoesNothingUntilItIsSubscribedToAndOnceHoweverOften() {
        Stub stub = Stub.plain();
        Mono<Void> mono = APPS.on(Backend.REDIS).bean(Later.class).nothing(stub.id());
        assertThat(stub.runs()).isZero();

        assertThat(Race.of(
                        20,
                        i -> mono.onErrorComplete(IdemException.InProgress.class)
                                .blockOptional()))
                .containsOnly(Optional.empty());
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aLateFailureLeavesABusinessKeyInDoubt() {
        Later service = APPS.on(Backend.REDIS).bean(Later.class);
        String stubId = Stub.of(Stub.failingOnce(new IllegalStateException())).id();

        assertThatThrownBy(service.mono(stubId)::block).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(service.mono(stubId)::block).isInstanceOf(IdemException.OutcomeUnknown.class);
    }

    @Test
    void aStageWhoseCallersTransactionRollsBackIsNotReplayedAsASuccess() {
        App app = APPS.on(Backend.POSTGRESQL);
        Later service = app.bean(Later.class);
        String stubId = Stub.plain().id();

        app.transactions().executeWithoutResult(status -> {
            service.stage(stubId).toCompletableFuture().join();
            status.setRollbackOnly();
        });

        await().untilAsserted(() -> assertThatThrownBy(service.stage(stubId).toCompletableFuture()::join)
                .hasCauseInstanceOf(IdemException.OutcomeUnknown.class));
    }

    @Test
    void theSubscribersSecurityContextNamesTheCaller() {
        Mono<?> call =
                APPS.on(Backend.REDIS).bean(Later.class).mono(Stub.plain().id());
        Function<String, Object> as = user -> call.contextWrite(
                        ReactiveSecurityContextHolder.withAuthentication(new TestingAuthenticationToken(user, "")))
                .block();

        assertThat(as.apply("alice")).isEqualTo(as.apply("alice"));
        assertThatThrownBy(() -> as.apply("bob")).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aLockOnAMonoIsHeldUntilItEnds() {
        Later service = APPS.on(Backend.REDIS).bean(Later.class);
        Stub stub = Stub.blocking(run -> {});
        CompletableFuture<?> first = service.locked(stub.id()).toFuture();
        stub.awaitEntered();

        assertThatThrownBy(service.locked(stub.id())::block).isInstanceOf(IdemException.Locked.class);
        stub.unblock();
        first.join();

        assertThat(service.locked(stub.id()).block()).containsExactly(new Effects.Done(2, "id"));
    }

    @Test
    void aReactiveRollbackFreesTheKeyWhetherItIsTheMethodsOwnOrItsCallers() {
        try (App app =
                Backend.REDIS.setup(Reactive.class, Rows.class).withoutWeb().start()) {
            Rows rows = app.bean(Rows.class);
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("own")));
            TransactionalOperator callers = TransactionalOperator.create(app.bean(R2dbcTransactionManager.class));

            assertThatThrownBy(rows.write(stub.id())::block).hasMessage("own");
            assertThatThrownBy(callers.transactional(
                            rows.write(stub.id()).then(Mono.error(new IllegalStateException("caller's"))))::block)
                    .hasMessage("caller's");

            assertThat(List.of(
                            rows.write(stub.id()).block(), rows.write(stub.id()).block()))
                    .containsExactly(3, 3);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @Test
    @org.junit.jupiter.api.Tag("once")
    void pastTwoThousandBlockedCallsTheNextIsRefusedAndCanBeRetried() throws InterruptedException {
        try (App app = Backend.MEMORY.setup(Later.class).withoutWeb().start()) {
            Later later = app.bean(Later.class);
            CountDownLatch gate = new CountDownLatch(1);
            List<CompletableFuture<Boolean>> calls = new ArrayList<>();
            for (int key = 0; key < 2_000; key++) {
                calls.add(later.blocking(key, gate).toFuture());
            }
            Mono<Boolean> next = later.blocking(-1, gate);

            assertThatThrownBy(next::block).isInstanceOf(IdemException.StoreUnavailable.class);
            gate.countDown();
            assertThat(calls).allMatch(CompletableFuture::join);
            assertThat(next.block()).isTrue();
        }
    }
}
