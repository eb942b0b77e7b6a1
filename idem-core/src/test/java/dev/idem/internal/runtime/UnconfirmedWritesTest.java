package dev.idem.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.FaultyStore.SentCompletion;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Call;
import dev.idem.spi.Task;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** A caller waits for its claim alone. These tests hold its completion back, as a network does. */
class UnconfirmedWritesTest {
    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(64 << 20, clock);
    private final FaultyStore store = new FaultyStore(records);
    private final List<SentCompletion> onTheirWay = new ArrayList<>();
    private final TestEngine instance =
            new TestEngine(Idem.builder("test", store).maxUnconfirmed(3), clock);
    private final TestEngine other = new TestEngine(Idem.builder("test", records), clock);

    UnconfirmedWritesTest() {
        store.network = onTheirWay::add;
    }

    @Test
    void theCallerAndItsRepeatsInThisInstanceGetTheResultBeforeTheStoreHasIt() {
        assertThat(pay("1")).isEqualTo("first");

        store.before = FaultyStore.DOWN;
        assertThat(instance.repeat("1")).isEqualTo("first");
        assertThat(other.repeat("1")).isEqualTo("in-progress");

        store.before = FaultyStore.NOTHING;
        onTheirWay.get(0).arrive();
        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void aRepeatOfAnUnconfirmedCallIsComparedAsAnyOther() {
        pay("1");

        assertThatThrownBy(
                        () -> instance.idem.guard("pay", "1").content("other").call(String.class, () -> "second"))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> instance.idem
                        .guard("pay", "1")
                        .caller(new Caller("bob", null))
                        .call(String.class, () -> "second"))
                .isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void onceTheStoreHasTheResultThisInstanceKeepsNothingOfIt() throws InterruptedException {
        pay("1");
        assertThat(instance.admin.drain(Duration.ZERO)).isFalse();

        onTheirWay.get(0).arrive();

        assertThat(instance.admin.drain(Duration.ZERO)).isTrue();
        store.before = FaultyStore.DOWN;
        assertThat(instance.repeat("1")).isEqualTo("store-unavailable");
    }

    @Test
    void aCompletionThatIsLostWithItsInstanceLeavesTheKeyInDoubt() {
        pay("1");
        store.before = FaultyStore.DOWN;

        clock.advance(Duration.ofMinutes(1));

        assertThat(other.repeat("1")).isEqualTo("outcome-unknown");
    }

    @Test
    void aCompletionThatFailsIsSentAgainUntilTheStoreTakesIt() {
        pay("1");
        store.before = FaultyStore.DOWN;
        onTheirWay.get(0).answer().completeExceptionally(FaultyStore.down());
        clock.advance(Duration.ofSeconds(1));

        store.before = FaultyStore.NOTHING;
        clock.advance(Duration.ofSeconds(1));

        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void aCompletionThatIsNeverAnsweredIsSentAgainBeforeTheLeaseLapses() {
        pay("1");

        clock.advance(Duration.ofSeconds(10));

        assertThat(onTheirWay.get(0).answer()).isCancelled();
        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void aRecordThatTheStoreHasLostIsMadeAnew() {
        AtomicReference<Claim> claimed = new AtomicReference<>();
        store.after = (write, claim) -> claimed.set(claim);
        pay("1");
        assertThat(records.release(claimed.get())).isTrue();

        onTheirWay.get(0).arrive();

        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void atTheBoundCallersWaitUntilThereIsRoomAgain() {
        List.of("1", "2", "3", "4").forEach(this::pay);
        assertThat(onTheirWay).hasSize(3);
        assertThat(other.repeat("4")).isEqualTo("first");

        onTheirWay.get(0).arrive();
        pay("5");

        assertThat(onTheirWay).hasSize(4);
    }

    @Test
    void aLargeResultCountsAsSeveral() {
        instance.idem.guard("pay", "1").call(String.class, () -> "x".repeat(150_000));
        pay("2");

        assertThat(onTheirWay).hasSize(1);
        assertThat(other.repeat("2")).isEqualTo("first");
    }

    @Test
    void workThatWouldRunAgainWhenInDoubtWaits() {
        instance.idem.guard("pay", "1").rerunWhenInDoubt().call(String.class, () -> "first");
        instance.idem.guard("pay", "2").call(String.class, () -> "declined", Optional::empty);

        assertThat(other.repeat("1")).isEqualTo("first");
        assertThat(other.repeat("2")).isEqualTo("declined");
    }

    @Test
    void aFinalFailureWaits() {
        assertThatThrownBy(() -> instance.idem
                        .guard("pay", "1")
                        .keepOn(IllegalStateException.class)
                        .run(() -> {
                            throw new IllegalStateException("declined");
                        }))
                .hasMessage("declined");

        assertThat(other.repeat("1")).isEqualTo("duplicate");
    }

    @Test
    void listenersAndBatchesAndLocksWait() {
        Call message = new Call(
                "pay", Call.Kind.MESSAGE, "1", Caller.NONE, Digest.NONE, instance.engine.defaultPolicy(), false);
        instance.engine.execute(List.of(message), newCalls -> null);
        instance.engine.execute(List.of(Calls.call("2", instance.engine.defaultPolicy())), new Task() {
            @Override
            public @Nullable Object work(List<Integer> newCalls) {
                return null;
            }

            @Override
            public boolean awaitsCompletion() {
                return true;
            }
        });
        instance.idem.forEachNew("pay", List.of("3"), key -> key, items -> {});
        instance.idem.lock("stock", "4").run(() -> {});

        assertThat(onTheirWay).isEmpty();
        assertThat(List.of(other.repeat("2"), other.repeat("3"))).containsOnly("duplicate");
    }

    @Test
    void closingSendsAgainWhatIsStillUnanswered() {
        TestEngine closing = new TestEngine(
                Idem.builder("test", store).lease(Duration.ofSeconds(1)).maxUnconfirmed(1), clock);
        closing.idem.guard("pay", "1").call(String.class, () -> "first");

        closing.idem.close();

        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void anInterruptedThreadThatClosesIdemStillWaitsForTheStore() {
        pay("1");
        CompletableFuture.delayedExecutor(50, TimeUnit.MILLISECONDS).execute(onTheirWay.get(0)::arrive);
        Thread.currentThread().interrupt();

        instance.idem.close();

        assertThat(Thread.interrupted()).isTrue();
        assertThat(onTheirWay.get(0).answer()).isCompletedWithValue(true);
    }

    @Test
    void workThatEndsAfterIdemHasClosedWaits() {
        instance.idem.guard("pay", "1").call(String.class, () -> {
            instance.idem.close();
            return "first";
        });

        assertThat(other.repeat("1")).isEqualTo("first");
    }

    @Test
    void aProgramThatBuildsItsOwnIdemNeedNotCloseItToKeepItsResults() {
        new TestEngine(Idem.builder("test", store), clock)
                .idem
                .guard("pay", "1")
                .call(String.class, () -> "first");

        assertThat(other.repeat("1")).isEqualTo("first");
    }

    private String pay(String key) {
        return instance.idem.guard("pay", key).call(String.class, () -> "first");
    }
}
