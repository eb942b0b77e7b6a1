package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.engine.Engine;
import dev.idem.engine.Policy;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.Pending;
import dev.idem.rig.Calls;
import dev.idem.store.MemoryStore;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Work that never ends keeps its key or lock, until an operator or its {@code maxRunTime} ends the renewals. */
class LongRunningTest {

    private static final Duration SOON = Duration.ofMillis(50);

    private final Idem idem = Idem.builder("test", new MemoryStore())
            .longRunningAfter(SOON)
            .waitFor(Duration.ZERO)
            .build();
    private final Engine engine = Engine.of(idem);
    private final LeaseRenewer leases = engine.claims().leases();
    private final CompletableFuture<String> work = new CompletableFuture<>();

    @AfterEach
    void close() {
        idem.close();
    }

    @Test
    void anOperatorSeesAKeyAndPutsItInDoubtAndALateResultStillCounts() {
        CompletableFuture<Object> call = engine.values()
                .open(
                        Calls.call("1", Calls.policy(Policy.InDoubt.HOLD, Duration.ZERO)),
                        Execution.Mode.ASYNC,
                        String.class,
                        failure -> false)
                .runAsync(fresh -> Pending.of(work), engine.workers());
        LeaseRenewer.LongRunning listed = awaitListed();
        assertThat(listed.label().key()).isEqualTo("1");
        assertThat(listed.lock()).isFalse();
        assertThatThrownBy(this::repeat).isInstanceOf(IdemException.InProgress.class);

        assertThat(leases.expire(listed.id())).isTrue();

        assertThatThrownBy(this::repeat).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(leases.expire(listed.id())).isFalse();
        assertThat(leases.longRunning()).isEmpty();
        assertThat(engine.attemptsRunning()).isZero();
        work.complete("late");
        assertThat(call.join()).isEqualTo("late");
        assertThat(repeat()).isEqualTo("late");
        assertThat(engine.attemptsRunning()).isZero();
    }

    @Test
    void anOperatorSeesALockAndFreesItAndItsHolderIsTold() {
        CompletableFuture<String> call = idem.lock("report", "daily").callAsync(() -> work);
        LeaseRenewer.LongRunning listed = awaitListed();
        assertThat(listed.lock()).isTrue();
        assertThatThrownBy(() -> takeLock(Duration.ZERO)).isInstanceOf(IdemException.Locked.class);

        assertThat(leases.expire(listed.id())).isTrue();

        assertThat(takeLock(Duration.ZERO)).isEqualTo("taken");
        work.complete("late");
        assertThatThrownBy(call::join).hasCauseInstanceOf(LockLostException.class);
    }

    @Test
    void atItsMaxRunTimeAKeyFallsIntoDoubt() {
        String result = idem.guard("pay", "1").maxRunTime(SOON).call(String.class, () -> {
            await().until(() -> idem.keysInDoubt(1).size() == 1 && engine.attemptsRunning() == 0);
            assertThatThrownBy(this::repeat).isInstanceOf(IdemException.OutcomeUnknown.class);
            return "late";
        });

        assertThat(repeat()).isEqualTo(result);
    }

    @Test
    void atItsMaxRunTimeALockLapses() {
        CompletableFuture<String> call =
                idem.lock("report", "daily").maxRunTime(SOON).callAsync(() -> work);

        assertThat(takeLock(Duration.ofSeconds(10))).isEqualTo("taken");

        work.complete("late");
        assertThatThrownBy(call::join).hasCauseInstanceOf(LockLostException.class);
    }

    @Test
    void workThatIsYoungerThanTheLimitIsNotListed() {
        try (Idem patient = Idem.builder("test", new MemoryStore()).build()) {
            LeaseRenewer renewer = Engine.of(patient).claims().leases();

            patient.guard("pay", "1").run(() -> {
                assertThat(renewer.size()).isOne();
                assertThat(renewer.longRunning()).isEmpty();
            });
        }
    }

    private LeaseRenewer.LongRunning awaitListed() {
        return await().until(leases::longRunning, listed -> listed.size() == 1).get(0);
    }

    private String repeat() {
        return idem.guard("pay", "1").call(String.class, () -> "ran again");
    }

    private String takeLock(Duration waitFor) {
        return idem.lock("report", "daily").waitFor(waitFor).call(() -> "taken");
    }
}
