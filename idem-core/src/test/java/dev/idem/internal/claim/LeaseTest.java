package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.HeldLock;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Observer;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.store.Claim;
import dev.idem.store.Label;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Work keeps its key or lock for as long as it runs, unless an operator or its {@code maxRunTime} ends the renewals. */
class LeaseTest {
    private static final Duration LEASE = Duration.ofSeconds(30);
    private static final Duration HOUR = Duration.ofHours(1);

    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(16 << 20, clock);
    private final FaultyStore store = new FaultyStore(records);
    private final List<String> lost = new CopyOnWriteArrayList<>();
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), clock, new Observer() {
        @Override
        public void happened(Event event, Label label) {
            if (event == Event.LEASE_LOST) {
                lost.add(label.operation());
            }
        }
    });
    private final TestEngine other = new TestEngine(Idem.builder("test", records), clock);
    private final Idem idem = instance.idem;
    private final LeaseRenewer leases = instance.admin.leases();
    private final CompletableFuture<String> work = new CompletableFuture<>();

    @Test
    void aKeyStaysHeldForManyLeasesAndIsListedAfterAnHour() {
        idem.guard("pay", "1").run(() -> {
            clock.advance(HOUR.minusSeconds(1));
            assertThat(other.repeat("1")).isEqualTo("in-progress");
            assertThat(leases.longRunning()).isEmpty();

            clock.advance(Duration.ofSeconds(1));
            assertThat(leases.longRunning()).hasSize(1);
        });

        assertThat(leases.size()).isZero();
    }

    @Test
    void workThatEndsWithinAThirdOfItsLeaseCostsNoRenewal() {
        List<String> writes = new ArrayList<>();
        store.before = (write, claim) -> writes.add(write);

        idem.guard("pay", "1").run(() -> clock.advance(LEASE.dividedBy(3).minusMillis(1)));

        assertThat(writes).containsExactly("claim", "complete");
    }

    @Test
    void aKeyWhoseRenewalsFailFallsIntoDoubtAfterOneLease() {
        idem.guard("pay", "1").run(() -> {
            store.before = FaultyStore.DOWN;
            clock.advance(LEASE.minusSeconds(1));
            assertThat(other.repeat("1")).isEqualTo("in-progress");

            clock.advance(Duration.ofSeconds(1));
            assertThat(other.repeat("1")).isEqualTo("outcome-unknown");
        });
    }

    @Test
    void anOperatorSeesAKeyAndPutsItInDoubtAndALateResultStillCounts() {
        Outcome call = instance.engine.execute(
                List.of(Calls.call("1", Calls.policy(Policy.InDoubt.HOLD, Duration.ZERO))),
                Calls.task(Task.Mode.ASYNC, newCalls -> Task.Async.of(work)));
        clock.advance(HOUR);
        LeaseRenewer.LongRunning listed = leases.longRunning().get(0);
        assertThat(listed.label().key()).isEqualTo("1");
        assertThat(listed.lock()).isFalse();
        assertThat(instance.repeat("1")).isEqualTo("in-progress");

        assertThat(leases.expire(listed.id())).isTrue();

        assertThat(instance.repeat("1")).isEqualTo("outcome-unknown");
        assertThat(leases.expire(listed.id())).isFalse();
        assertThat(leases.longRunning()).isEmpty();
        assertThat(instance.admin.attemptsRunning()).isZero();
        work.complete("late");
        assertThat(call.<RuntimeException>get()).isEqualTo("late");
        assertThat(instance.repeat("1")).isEqualTo("late");
        assertThat(instance.admin.attemptsRunning()).isZero();
    }

    @Test
    void anOperatorSeesALockAndFreesItAndItsHolderIsTold() {
        CompletableFuture<String> call = idem.lock("report", "daily").callAsync(() -> work);
        clock.advance(HOUR);
        LeaseRenewer.LongRunning listed = leases.longRunning().get(0);
        assertThat(listed.lock()).isTrue();
        assertThatThrownBy(this::takeLock).isInstanceOf(IdemException.Locked.class);

        assertThat(leases.expire(listed.id())).isTrue();

        assertThat(takeLock()).isEqualTo("taken");
        work.complete("late");
        assertThatThrownBy(call::join).hasCauseInstanceOf(LockLostException.class);
    }

    @Test
    void atItsMaxRunTimeAKeyFallsIntoDoubt() {
        String result = idem.guard("pay", "1").maxRunTime(HOUR).call(String.class, () -> {
            clock.advance(HOUR.minusMillis(1));
            assertThat(instance.repeat("1")).isEqualTo("in-progress");

            clock.advance(Duration.ofMillis(1));
            assertThat(instance.repeat("1")).isEqualTo("outcome-unknown");
            assertThat(instance.admin.attemptsRunning()).isZero();
            return "late";
        });

        assertThat(instance.repeat("1")).isEqualTo(result);
    }

    @Test
    void atItsMaxRunTimeALockLapses() {
        CompletableFuture<String> call =
                idem.lock("report", "daily").maxRunTime(HOUR).callAsync(() -> work);

        clock.advance(HOUR);

        assertThat(takeLock()).isEqualTo("taken");
        work.complete("late");
        assertThatThrownBy(call::join).hasCauseInstanceOf(LockLostException.class);
    }

    @Test
    void leasesAreRenewedAThousandAtATimeAndABatchMaySpanSeveralCalls() {
        for (int i = 0; i < 1_200; i++) {
            CompletableFuture<String> unused = idem.lock("report", "day " + i).callAsync(() -> work);
        }
        List<String> keys = IntStream.range(0, 1_300).mapToObj(String::valueOf).toList();

        idem.forEachNew("pay", keys, key -> key, fresh -> {
            clock.advance(LEASE.dividedBy(2));
            assertThat(store.renewalBatches).hasSizeLessThan(5).allMatch(size -> size <= 1_000);
            assertThat(store.renewalBatches.stream().mapToInt(size -> size).sum())
                    .isEqualTo(2_500);

            clock.advance(LEASE.multipliedBy(3));
            assertThat(other.idem.keysInDoubt(1)).isEmpty();
        });

        assertThat(lost).isEmpty();
    }

    @Test
    void aRecordThatCannotBeRenewedCostsNoOtherLease() {
        CompletableFuture<String> blocked = idem.lock("blocked", "1").callAsync(() -> work);
        CompletableFuture<String> sound = idem.lock("report", "daily").callAsync(() -> work);
        store.before = (write, claim) -> {
            if (write.equals("renew") && claim.label().operation().equals("blocked")) {
                throw FaultyStore.down();
            }
        };

        clock.advance(LEASE.multipliedBy(2));
        work.complete("done");

        assertThat(sound.join()).isEqualTo("done");
        assertThatThrownBy(blocked::join).hasCauseInstanceOf(LockLostException.class);
        assertThat(lost).containsExactly("blocked");
    }

    @Test
    void aHolderThatCannotReachTheStoreGivesItsLockUpWhenAnotherCanTakeIt() {
        assertThatThrownBy(() -> idem.lock("report", "daily").run(() -> {
                    store.before = FaultyStore.DOWN;
                    clock.advance(LEASE.minusMillis(1));
                    assertThat(leases.failedRenewals()).isPositive();
                    assertThat(lost).isEmpty();
                    assertThatThrownBy(HeldLock.current()::isHeld).isInstanceOf(IdemException.StoreUnavailable.class);

                    clock.advance(Duration.ofMillis(1));
                    assertThat(HeldLock.current().isHeld()).isFalse();
                    assertThat(lost).containsExactly("report");
                }))
                .isInstanceOf(LockLostException.class);

        assertThat(other.idem.lock("report", "daily").call(() -> "taken")).isEqualTo("taken");
        assertThat(lost).containsExactly("report");
    }

    @Test
    void anOutageThatIsShorterThanTheLeaseCostsNoLock() {
        idem.lock("report", "daily").run(() -> {
            store.before = FaultyStore.DOWN;
            clock.advance(LEASE.minusSeconds(5));
            store.before = FaultyStore.NOTHING;
            clock.advance(LEASE);

            assertThat(HeldLock.current().isHeld()).isTrue();
        });

        assertThat(lost).isEmpty();
    }

    @Test
    void noWorkRunsUnderALockThatLapsedBeforeItsAnswerCame() {
        store.after = delayingClaims(LEASE);
        List<String> ran = new ArrayList<>();

        assertThatThrownBy(() -> idem.lock("report", "daily").run(() -> ran.add("work")))
                .isInstanceOf(IdemException.Locked.class);

        assertThat(ran).isEmpty();
    }

    @Test
    void aLockWhoseClaimWasLongOnItsWayIsGood() {
        store.before = delayingClaims(LEASE.multipliedBy(2));

        assertThat(takeLock()).isEqualTo("taken");
    }

    @Test
    void aLeaseThatIsGivenUpWhileARoundIsUnderWayIsNotRenewedByIt() {
        List<CompletableFuture<String>> calls = new ArrayList<>();
        for (int i = 0; i < 1_100; i++) {
            calls.add(idem.lock("report", "day " + i).callAsync(() -> work));
        }
        store.after = (write, claim) -> {
            store.after = FaultyStore.NOTHING;
            work.complete("done");
            calls.forEach(CompletableFuture::join);
        };

        clock.advance(LEASE.dividedBy(2));

        assertThat(store.renewalBatches).containsExactly(1_000);
    }

    private BiConsumer<String, Claim> delayingClaims(Duration delay) {
        return (write, claim) -> clock.advance(write.equals("claim") ? delay : Duration.ZERO);
    }

    private String takeLock() {
        return idem.lock("report", "daily").call(() -> "taken");
    }
}
