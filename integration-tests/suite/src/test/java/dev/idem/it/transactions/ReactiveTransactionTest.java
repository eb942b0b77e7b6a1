package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.LockLostException;
import dev.idem.it.request.KeyedRequest;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import io.r2dbc.spi.ConnectionFactories;
import io.r2dbc.spi.ConnectionFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.r2dbc.connection.DelegatingConnectionFactory;
import org.springframework.r2dbc.connection.R2dbcTransactionManager;
import org.springframework.r2dbc.core.DatabaseClient;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.reactive.TransactionalOperator;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** R2DBC transactions around a guarded or locked Mono, which end on other threads than the one that began the call. */
class ReactiveTransactionTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Managers.class, Transfers.class).withoutWeb());

    /** Can hold a subscribing thread back, as a busy machine might, so that its transaction ends before it returns. */
    static class Connections extends DelegatingConnectionFactory {
        final AtomicBoolean delayNextSubscriber = new AtomicBoolean();

        Connections(ConnectionFactory target) {
            super(target);
        }

        @Override
        public Mono<? extends io.r2dbc.spi.Connection> create() {
            return Mono.<io.r2dbc.spi.Connection>from(subscriber -> {
                super.create().subscribe(subscriber);
                if (delayNextSubscriber.getAndSet(false)) {
                    // This delay is what is tested. No event shows that the end of the transaction has reached Idem.
                    Machine.sleep(1000);
                }
            });
        }
    }

    @EnableTransactionManagement(proxyTargetClass = true)
    static class Managers {
        @Bean
        R2dbcTransactionManager reactive(@Value("${spring.datasource.url}") String url) {
            return new R2dbcTransactionManager(new Connections(
                    ConnectionFactories.get(url.replace("jdbc:postgresql://", "r2dbc:postgresql://root@"))));
        }
    }

    static class Transfers {
        private final DatabaseClient database;

        Transfers(R2dbcTransactionManager manager) {
            this.database = DatabaseClient.create(manager.getConnectionFactory());
        }

        @Idempotent(key = "#stubId")
        public Mono<Integer> guarded(String stubId) {
            return twoWrites(stubId);
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public Mono<Integer> guardedInTransaction(String stubId) {
            return twoWrites(stubId);
        }

        @DistributedLock(key = "#stubId")
        public Mono<Integer> locked(String stubId) {
            return twoWrites(stubId);
        }

        @DistributedLock(key = "#stubId")
        @Transactional
        public Mono<Integer> lockedInTransaction(String stubId) {
            return twoWrites(stubId);
        }

        @Idempotent(from = Idempotent.From.HEADER)
        @Transactional
        public Mono<Integer> byRequest(String stubId) {
            return twoWrites(stubId);
        }

        /** Runs the stub between its two statements. */
        private Mono<Integer> twoWrites(String stubId) {
            Mono<Void> write = database.sql("INSERT INTO effect VALUES ($1, '')")
                    .bind(0, stubId)
                    .then();
            return write.then(Mono.fromCallable(() -> Stub.run(stubId)).subscribeOn(Schedulers.boundedElastic()))
                    .flatMap(write::thenReturn);
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);
    private final Transfers transfers = app.bean(Transfers.class);
    private final R2dbcTransactionManager manager = app.bean(R2dbcTransactionManager.class);
    private final TransactionalOperator subscribers = TransactionalOperator.create(manager);

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void nothingStandsWhenTheSubscribersTransactionIsCancelledBetweenTwoStatements(boolean annotated) {
        Stub stub = Stub.blocking(run -> {});
        Mono<Integer> transfer = subscribers.transactional(
                annotated ? transfers.guardedInTransaction(stub.id()) : transfers.guarded(stub.id()));
        Disposable subscription = transfer.subscribe();
        stub.awaitEntered();

        subscription.dispose();
        Machine.until("the rollback", () -> openTransactions() == 0);
        stub.unblock();

        // The retry waits for the first attempt to end, so a stray write of that attempt would be a third row.
        assertThat(transfer.block()).isEqualTo(2);
        assertThat(app.rows(stub)).isEqualTo(2);
    }

    @Test
    void aRequestThatRetriesItsTransactionHasEachOfItsParallelCallsOnce() throws Exception {
        Stub stub = Stub.plain();
        Callable<List<Integer>> request = () -> {
            Flux<Integer> both = Flux.merge(transfers.byRequest(stub.id()), transfers.byRequest(stub.id()));
            return subscribers
                    .execute(status -> both.doOnComplete(status::setRollbackOnly))
                    .thenMany(subscribers.transactional(both))
                    .collectSortedList()
                    .block(Duration.ofSeconds(60));
        };

        assertThat(KeyedRequest.serve(stub.id(), request)).containsExactly(3, 4);
        assertThat(KeyedRequest.serve(stub.id(), request)).containsExactly(3, 4);
        assertThat(app.rows(stub)).isEqualTo(4);
    }

    @Test
    void cancellingAMonoWithItsOwnTransactionNeverLeavesHalfOfIt() {
        Stub stub = Stub.blocking(run -> {});
        Mono<Integer> transfer = transfers.guardedInTransaction(stub.id());
        Disposable subscription = transfer.subscribe();
        stub.awaitEntered();

        subscription.dispose();
        stub.unblock();

        assertThat(transfer.block()).isEqualTo(stub.runs());
        assertThat(app.rows(stub)).isEqualTo(2);
    }

    @Test
    void aRollbackBeforeSubscribeReturnsFreesTheKey() {
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("The first run fails")));
        Mono<Integer> transfer = transfers.guardedInTransaction(stub.id());
        // The first use of the driver loads its classes, which could outlast the delay.
        transfers.guardedInTransaction(Stub.plain().id()).block();
        ((Connections) manager.getConnectionFactory()).delayNextSubscriber.set(true);

        assertThatThrownBy(transfer::block).hasMessage("The first run fails");

        assertThat(transfer.block()).isEqualTo(2);
        assertThat(app.rows(stub)).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLockLostBeforeAReactiveCommitRollsItBack(boolean ownTransaction) {
        Stub stub = Stub.of(run -> app.bean(JdbcTemplate.class).update("DELETE FROM idem_record"));
        Mono<Integer> transfer = ownTransaction
                ? transfers.lockedInTransaction(stub.id())
                : subscribers.transactional(transfers.locked(stub.id()));

        assertThatThrownBy(transfer::block).isInstanceOf(LockLostException.class);

        assertThat(app.rows(stub)).isZero();
    }

    private int openTransactions() {
        return app.bean(JdbcTemplate.class)
                .queryForObject(
                        "SELECT COUNT(*) FROM pg_stat_activity"
                                + " WHERE datname = current_database() AND state = 'idle in transaction'",
                        Integer.class);
    }
}
