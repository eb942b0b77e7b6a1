package dev.idem.internal.lock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.TestEngine;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.rig.ManualTransactions;
import dev.idem.spi.LockRequest;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LockScopeTest {

    private final Store records = new MemoryStore();
    private final FaultyStore store = new FaultyStore(records);
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), new ManualClock());
    private final Idem idem = instance.idem;
    private final Idem otherInstance = new TestEngine(Idem.builder("test", records), new ManualClock()).idem;
    private final ManualTransactions transactions = instance.transactions;
    private Claim latest;

    @BeforeEach
    void watch() {

        store.before = (write, claim) -> latest = claim;
    }

    @Test
    void aNestedCallReentersAndTheOuterOneStillHoldsTheLock() {
        idem.lock("account", "1").run(() -> {
            assertThat(idem.lock("account", "1").call(() -> "nested")).isEqualTo("nested");
            assertThatThrownBy(() -> otherInstance.lock("account", "1").run(() -> {}))
                    .isInstanceOf(IdemException.Locked.class);
        });
    }

    @Test
    void aTaskThatAForkJoinWorkerRunsWhileItWaitsUnderTheLockDoesNotEnter() throws Exception {
        ForkJoinPool oneWorker = new ForkJoinPool(1);
        try {
            Throwable seenByOtherTask = oneWorker
                    .submit(() -> {
                        ForkJoinTask<Throwable> other = ForkJoinTask.adapt(() -> catchThrowable(
                                        () -> idem.lock("account", "1").run(() -> {})))
                                .fork();
                        return idem.lock("account", "1").call(other::join);
                    })
                    .get();

            assertThat(seenByOtherTask).isInstanceOf(IdemException.Locked.class);
        } finally {
            oneWorker.shutdown();
        }
    }

    @Test
    void aLockThatWaitsForACommitIsReenteredByThatTransactionsThreadAlone() {
        transactions.begin();
        idem.lock("account", "1").run(() -> {});

        assertThat(idem.lock("account", "1").call(() -> "again")).isEqualTo("again");
        assertThatThrownBy(CompletableFuture.runAsync(
                        () -> idem.lock("account", "1").run(() -> {}))::join)
                .hasCauseInstanceOf(IdemException.Locked.class);

        transactions.commit();
        assertThat(otherInstance.lock("account", "1").call(() -> "taken")).isEqualTo("taken");
    }

    @Test
    void aLockThatIsLostAfterOneCommitInsideItFailsTheCall() {
        assertThatThrownBy(() -> idem.lock("account", "1").run(this::commitAndThenLoseTheLock))
                .isInstanceOf(LockLostException.class);
    }

    @Test
    void aLossAfterTheCommitThatEndsTheWorkHarmsNothing() {
        LockRequest request = new LockRequest("account", List.of("1"), null, false, Duration.ZERO, Idem.FOREVER, true);

        Object result = instance.engine
                .lock(request, () -> {
                    commitAndThenLoseTheLock();
                    return "committed";
                })
                .get();

        assertThat(result).isEqualTo("committed");
    }

    @Test
    void aLostLockStopsTheCommitOfItsCallersTransaction() {
        transactions.begin();
        idem.lock("account", "1").run(() -> {});
        assertThatThrownBy(() -> otherInstance.lock("account", "1").run(() -> {}))
                .isInstanceOf(IdemException.Locked.class);

        records.release(latest);

        assertThatThrownBy(transactions::commit).isInstanceOf(LockLostException.class);
        assertThat(instance.admin.leases().size()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aWaiterGivesBackItsIdleConnectionsAndACallThatNeedNotWaitKeepsThem(boolean holderIsInThisJvm) {
        CompletableFuture<String> work = new CompletableFuture<>();
        CompletableFuture<String> holder =
                (holderIsInThisJvm ? idem : otherInstance).lock("account", "1").callAsync(() -> work);
        assertThat(transactions.idleReleases).hasValue(0);

        assertThatThrownBy(() ->
                        idem.lock("account", "1").waitFor(Duration.ofMillis(20)).run(() -> {}))
                .isInstanceOf(IdemException.Locked.class);

        assertThat(transactions.idleReleases).hasPositiveValue();
        work.complete("done");
        assertThat(holder.join()).isEqualTo("done");
    }

    @Test
    void anErrorInTheReleaseOfOneLockLeavesNoOtherHeld() {
        Error error = new OutOfMemoryError();
        store.after = (write, claim) -> {
            if (write.equals("release")) {
                store.after = FaultyStore.NOTHING;
                throw error;
            }
        };

        assertThatThrownBy(() -> idem.lock("account", List.of("1", "2")).run(() -> {}))
                .isSameAs(error);

        assertThat(instance.admin.leases().size()).isZero();
        assertThat(otherInstance.lock("account", List.of("1", "2")).call(() -> "taken"))
                .isEqualTo("taken");
    }

    private void commitAndThenLoseTheLock() {
        transactions.begin();
        transactions.commit();
        assertThat(records.release(latest)).isTrue();
    }
}
