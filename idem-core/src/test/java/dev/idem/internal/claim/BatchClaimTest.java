package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.rig.ManualTransactions;
import dev.idem.spi.Call;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A batch that is blocked gives back what it has, and tries again. */
class BatchClaimTest {

    private static final List<String> KEYS = Calls.inClaimOrder("a", "b");
    private static final Policy RECOVERING = Calls.policy(Policy.InDoubt.RECOVER, Duration.ofSeconds(10));

    private final Store records = new MemoryStore();
    private final FaultyStore store = new FaultyStore(records);
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), new ManualClock());
    private final Idem idem = instance.idem;
    private final List<Call> calls =
            KEYS.stream().map(key -> Calls.call(key, RECOVERING)).toList();
    private final List<String> events = new ArrayList<>();

    @Test
    void aKeyThatWasTakenOverBeforeAWaitIsStillRecovered() {
        records.claim(claimOf(0).lapsed());
        blockTheSecondKeyForOneTry();

        runBatch();

        assertThat(events).containsExactly("recover 0", "work [1]");
        assertThat(idem.keysInDoubt(10)).isEmpty();
    }

    @Test
    void aQueuedReleaseDoesNotDeleteWhatALaterTryCompleted() throws InterruptedException {
        blockTheSecondKeyForOneTry();
        AtomicBoolean answerLost = new AtomicBoolean();
        store.after = store.after.andThen((write, claim) -> {
            if (write.equals("release") && answerLost.compareAndSet(false, true)) {
                store.before = (later, unused) -> {
                    if (later.equals("release")) {
                        throw FaultyStore.down();
                    }
                };
                throw FaultyStore.down();
            }
        });
        runBatch();
        assertThat(instance.admin.drain(Duration.ZERO)).isFalse();

        store.before = FaultyStore.NOTHING;
        assertThat(instance.admin.drain(Duration.ofSeconds(10))).isTrue();
        runBatch();

        assertThat(events).containsExactly("work [0, 1]");
    }

    @Test
    void aSecondBatchInOneTransactionSkipsTheKeysOfTheFirst() {
        ManualTransactions transactions = instance.transactions;

        transactions.begin();
        idem.forEachNew("pay", List.of("a", "b"), Function.identity(), events::addAll);
        idem.forEachNew("pay", List.of("b", "c"), Function.identity(), events::addAll);
        transactions.rollBack();
        idem.forEachNew("pay", List.of("b"), Function.identity(), events::addAll);

        assertThat(events).containsExactly("a", "b", "c", "b");
    }

    @Test
    void aBatchThatFailsLeavesEachOfItsKeysInDoubt() {
        assertThatThrownBy(() -> idem.forEachNew("pay", KEYS, Function.identity(), fresh -> {
                    throw new IllegalStateException();
                }))
                .isInstanceOf(IllegalStateException.class);

        assertThat(idem.keysInDoubt(10)).hasSize(2);
    }

    /** Ids that count up from a random start would collide between two clones of one JVM checkpoint. */
    @Test
    void eachTryHasAnOwnerIdThatTheLastOneSaysNothingAbout() {
        List<Long> owners = new ArrayList<>();
        store.before = (write, claim) -> owners.add(claim.owner());
        blockTheSecondKeyForOneTry();
        runBatch();
        assertThat(owners.stream().distinct()).hasSize(2);

        IntStream.range(0, 100).forEach(i -> idem.guard("pay", "key " + i).run(() -> {}));

        List<Long> distinct = owners.stream().distinct().toList();
        assertThat(distinct).hasSize(102);
        assertThat(IntStream.range(1, 102).mapToObj(i -> distinct.get(i) - distinct.get(i - 1)))
                .doesNotHaveDuplicates();
    }

    private void blockTheSecondKeyForOneTry() {
        Claim blocker = claimOf(1);
        records.claim(blocker);
        store.after = (write, claim) -> {
            if (claim.id().equals(blocker.id())) {
                records.release(blocker);
            }
        };
    }

    private Claim claimOf(int index) {
        return instance.claimOf(calls.get(index));
    }

    private void runBatch() {
        instance.engine
                .execute(calls, new Task() {
                    @Override
                    public Mode mode() {
                        return Mode.BATCH;
                    }

                    @Override
                    public Object work(List<Integer> fresh) {
                        return events.add("work " + fresh);
                    }

                    @Override
                    public Optional<?> recover(int index) {
                        return Optional.of(events.add("recover " + index));
                    }
                })
                .get();
    }
}
