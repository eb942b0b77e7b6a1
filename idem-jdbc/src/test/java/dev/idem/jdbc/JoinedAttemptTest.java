package dev.idem.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.internal.DefaultEngine;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.Framework;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Digest;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.h2.jdbcx.JdbcConnectionPool;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The engine on this store, in Spring's transactions, with no proxy or framework adapter in between. */
class JoinedAttemptTest {

    private static final Call PLAIN = call(Policy.InDoubt.HOLD, List.of(), false);

    private final JdbcConnectionPool pool = JdbcConnectionPool.create("jdbc:h2:mem:" + UUID.randomUUID(), "", "");
    private final JdbcTemplate jdbc = new JdbcTemplate(pool);
    private final DataSourceTransactionManager manager = new DataSourceTransactionManager(pool);
    private final Idem idem = Idem.builder("test", new JdbcStore(pool, pool, true))
            .waitFor(Duration.ZERO)
            .build()
            .within(new Framework(JoinedAttemptTest::watch, List.of(), false));
    private final Engine engine = idem.engine();

    @BeforeEach
    void open() {
        jdbc.execute("CREATE TABLE payment (note VARCHAR(20))");
    }

    @AfterEach
    void close() {
        idem.close();
        pool.dispose();
    }

    @Test
    void theRecordAndItsResultCommitWithTheRows() throws Exception {
        assertThat(execute(PLAIN, transactional(this::pay))).isEqualTo("paid");

        assertThat(execute(PLAIN, transactional(this::pay))).isEqualTo("paid");
        assertThat(payments()).isOne();
    }

    @Test
    void aTryThatRollsBackTakesItsRecordWithItAndTheRetryMakesOneRow() throws Exception {
        AttemptScope scope = engine.openScope();
        assertThatThrownBy(scope.run(List.of(PLAIN), transactional(() -> {
                    pay();
                    throw new IllegalStateException();
                }))::get)
                .isInstanceOf(IllegalStateException.class);

        assertThat(resultOf(scope.run(List.of(PLAIN), transactional(this::pay))))
                .isEqualTo("paid");
        scope.close();

        assertThat(payments()).isOne();
        assertThat(repeat()).isEqualTo("paid");
    }

    @Test
    void aCheckedExceptionCommitsTheDoubtWithTheRowsAndItsRetryIsNoDuplicate() throws Exception {
        AttemptScope scope = engine.openScope();
        assertThatThrownBy(scope.run(List.of(PLAIN), transactional(() -> {
                    throw new Exception("declined");
                }))::get)
                .hasMessage("declined");
        assertThat(idem.keysInDoubt(10)).hasSize(1);

        assertThat(resultOf(scope.run(List.of(PLAIN), transactional(this::pay))))
                .isEqualTo("paid");
        scope.close();

        assertThat(repeat()).isEqualTo("paid");
    }

    @Test
    void theMethodsExceptionSurfacesIfTheWriteBeforeItsCommitFails() {
        Exception declined = new Exception("declined");

        assertThatThrownBy(() -> execute(PLAIN, transactional(() -> {
                    pay();
                    jdbc.update("DELETE FROM idem_record");
                    throw declined;
                })))
                .isSameAs(declined);

        assertThat(declined.getSuppressed()).hasSize(1);
        assertThat(payments()).isZero();
        assertThat(repeat()).isEqualTo("ran again");
    }

    @Test
    void aFailedWriteKeepsTheCallersTransactionFromCommitting() {
        jdbc.execute("ALTER TABLE idem_record ADD CHECK (state <> 'D')");

        assertThatThrownBy(() -> inTransaction(unused -> catchThrowable(() -> execute(PLAIN, newCalls -> pay()))))
                .isInstanceOf(ConcurrencyFailureException.class);

        assertThat(payments()).isZero();
    }

    @Test
    void aTokenThatCannotBeSpentKeepsTheCallersTransactionFromCommitting() {
        String token = idem.tokens().createToken("alice");
        jdbc.execute("ALTER TABLE idem_record ADD CHECK (state <> 'D')");

        assertThatThrownBy(() -> inTransaction(unused -> {
                    pay();
                    return catchThrowable(() -> idem.tokens().validateAndConsumeToken(token, "alice"));
                }))
                .isInstanceOf(ConcurrencyFailureException.class);

        assertThat(payments()).isZero();
    }

    @Test
    void whatRecoveryFindsAfterARefusedCommitIsStoredInPlaceOfTheResultThatRolledBack() throws Exception {
        Call recovering = call(Policy.InDoubt.RECOVER, List.of(), false);

        assertThat(execute(recovering, transactional(this::payAndFailAtCommit))).isEqualTo("recovered");

        assertThat(repeat()).isEqualTo("recovered");
    }

    @Test
    void aFinalFailureOfTheCommitDoesNotKeepTheResultThatRolledBack() {
        Call keeping = call(Policy.InDoubt.HOLD, List.of(DuplicateKeyException.class), false);

        assertThatThrownBy(() -> execute(keeping, transactional(this::payAndFailAtCommit)))
                .isInstanceOf(DuplicateKeyException.class);

        assertThat(repeat()).isEqualTo("duplicate");
    }

    @Test
    void batchesInOneTransactionSkipEachOthersKeysAndRollBackWithIt() throws Throwable {
        List<String> handled = new ArrayList<>();

        inTransaction(status -> {
            idem.forEachNew("pay", List.of("a", "b"), Function.identity(), handled::addAll);
            idem.forEachNew("pay", List.of("b", "c"), Function.identity(), handled::addAll);
            status.setRollbackOnly();
            return null;
        });
        idem.forEachNew("pay", List.of("b"), Function.identity(), handled::addAll);

        assertThat(handled).containsExactly("a", "b", "c", "b");
    }

    @Test
    void aWorkerThatStallsBeforeItsFirstCommitIsReplacedAndCannotCommit() {
        assertThatThrownBy(() -> execute(call(Policy.InDoubt.HOLD, List.of(), true), newCalls -> {
                    assertThat(stall()).isTrue();
                    assertThat(CompletableFuture.supplyAsync(this::repeat).join())
                            .isEqualTo("ran again");
                    return inTransaction(unused -> pay());
                }))
                .isInstanceOf(IdemException.InProgress.class);

        assertThat(payments()).isZero();
        assertThat(repeat()).isEqualTo("ran again");
    }

    @Test
    void aWorkerThatStallsAfterItsFirstCommitIsInDoubt() throws Exception {
        Object seenByARepeat = execute(call(Policy.InDoubt.HOLD, List.of(), true), newCalls -> {
            inTransaction(unused -> pay());
            stall();
            return CompletableFuture.supplyAsync(this::repeat).join();
        });

        assertThat(seenByARepeat).isEqualTo("outcome-unknown");
    }

    @Test
    void aFutureMayCommitUnseenSoItsKeyIsNeverFreeUntilACommit() {
        CompletableFuture<String> work = new CompletableFuture<>();
        CompletableFuture<?> call =
                (CompletableFuture<?>) engine.execute(List.of(call(Policy.InDoubt.HOLD, List.of(), true)), new Task() {
                            @Override
                            public Mode mode() {
                                return Mode.ASYNC;
                            }

                            @Override
                            public Object work(List<Integer> newCalls) {
                                return Task.Async.of(work);
                            }
                        })
                        .getOrFuture();
        pay();

        stall();

        assertThat(repeat()).isEqualTo("outcome-unknown");
        work.completeExceptionally(new IllegalStateException());
        assertThatThrownBy(call::join).hasCauseInstanceOf(IllegalStateException.class);
        assertThat(repeat()).isEqualTo("outcome-unknown");
    }

    private String pay() {
        jdbc.update("INSERT INTO payment VALUES ('paid')");
        return "paid";
    }

    /** H2 has no deferred constraint, so a hook that runs after the engine's write fails as one would. */
    private String payAndFailAtCommit() {
        Runnable violation = () -> {
            throw new DuplicateKeyException("deferred", new SQLException("deferred", "23505"));
        };
        watch(new TransactionWatcher(violation, outcome -> {}));
        return pay();
    }

    private int payments() {
        return jdbc.queryForObject("SELECT COUNT(*) FROM payment", Integer.class);
    }

    private String repeat() {
        try {
            return idem.guard("pay", "1").call(String.class, () -> "ran again");
        } catch (IdemException refusal) {
            return refusal.code();
        }
    }

    private Object execute(Call call, Task task) {
        return resultOf(engine.execute(List.of(call), task));
    }

    private Object resultOf(Outcome outcome) {
        return outcome instanceof Outcome.Replayed replay
                ? engine.values().decode("pay", replay.stored(), String.class)
                : outcome.get();
    }

    /** Ends the renewals of the one running attempt, as if its worker had stalled. */
    private boolean stall() {
        DefaultEngine internals = (DefaultEngine) engine;
        return internals
                .admin()
                .leases()
                .expire(internals.admin().find("pay", "1", Caller.NONE).get(0).id());
    }

    private Task transactional(Work<String, Exception> method) {
        return new Task() {
            @Override
            public MethodTransaction.Advice transactionAdvice() {
                return body -> inTransaction(status -> body.run(new View(status)));
            }

            @Override
            public Reply replyToResult(Object result, boolean committing) {
                return engine.values().encode("pay", result, String.class);
            }

            @Override
            public Object work(List<Integer> newCalls) throws Exception {
                return method.call();
            }

            @Override
            public Optional<?> recover(int index) {
                return Optional.of("recovered");
            }
        };
    }

    private interface TransactionBody {
        Object run(TransactionStatus status) throws Throwable;
    }

    /** Does as Spring's transaction advice does, which commits after a checked exception. */
    private Object inTransaction(TransactionBody body) throws Throwable {
        TransactionStatus status = manager.getTransaction(null);
        CallContext.current().watchersOfNewTransaction().forEach(JoinedAttemptTest::watch);
        Object result;
        try {
            result = body.run(status);
        } catch (RuntimeException | Error e) {
            manager.rollback(status);
            throw e;
        } catch (Exception checked) {
            manager.commit(status);
            throw checked;
        }
        manager.commit(status);
        return result;
    }

    private static boolean watch(TransactionWatcher watcher) {
        if (!TransactionSynchronizationManager.isSynchronizationActive()) {
            return false;
        }
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
                watcher.beforeCommit().run();
            }

            @Override
            public void afterCompletion(int status) {
                watcher.ended()
                        .accept(
                                status == STATUS_COMMITTED
                                        ? TransactionOutcome.COMMITTED
                                        : TransactionOutcome.ROLLED_BACK);
            }
        });
        return true;
    }

    private static Call call(
            Policy.InDoubt inDoubt, List<Class<? extends Throwable>> keepOn, boolean effectsInTransactions) {
        Policy policy = new Policy(
                Duration.ofDays(1),
                Duration.ZERO,
                Idem.FOREVER,
                false,
                false,
                inDoubt,
                effectsInTransactions ? Policy.Effects.TRANSACTIONS : Policy.Effects.ANY,
                Duration.ZERO,
                List.of(),
                keepOn,
                List.of());
        return new Call("pay", Call.Kind.BUSINESS_KEY, "1", Caller.NONE, Digest.NONE, policy, false);
    }

    private record View(TransactionStatus status) implements MethodTransaction {
        @Override
        public boolean isNew() {
            return status.isNewTransaction();
        }

        @Override
        public boolean isRollbackOnly() {
            return status.isRollbackOnly();
        }

        @Override
        public void leaveUnused() {
            status.setRollbackOnly();
        }
    }
}
