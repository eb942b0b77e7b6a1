package dev.idem.internal.lock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.engine.Engine;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualTransactions;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LockScopeTest {

    private final Store records = new MemoryStore();
    private final FaultyStore store = new FaultyStore(records);
    private final Idem idem = Idem.builder("test", store).build();
    private final Idem otherInstance = Idem.builder("test", records).build();
    private final Engine engine = Engine.of(idem);
    private final ManualTransactions transactions = new ManualTransactions();
    private Claim latest;

    @BeforeEach
    void watch() {
        engine.see(transactions);
        store.before = (write, claim) -> latest = claim;
    }

    @AfterEach
    void close() {
        idem.close();
        otherInstance.close();
    }

    @Test
    void aLockThatIsLostAfterOneCommitInsideItFailsTheCall() {
        assertThatThrownBy(() -> idem.lock("account", "1").run(this::commitAndThenLoseTheLock))
                .isInstanceOf(LockLostException.class);
    }

    @Test
    void aLossAfterTheCommitThatEndsTheWorkHarmsNothing() {
        LockRequest request = new LockRequest("account", List.of("1"), null, Duration.ZERO, Idem.FOREVER, true);

        Object result = engine.lock(request).call(() -> {
            commitAndThenLoseTheLock();
            return "committed";
        });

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
        assertThat(engine.leasesHeld()).isZero();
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

        assertThat(engine.leasesHeld()).isZero();
        assertThat(otherInstance.lock("account", List.of("1", "2")).call(() -> "taken"))
                .isEqualTo("taken");
    }

    private void commitAndThenLoseTheLock() {
        transactions.begin();
        transactions.commit();
        assertThat(records.release(latest)).isTrue();
    }
}
