package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Outcome;
import dev.idem.spi.Task;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class WriteRetryQueueTest {
    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(64 << 20, clock);
    private final FaultyStore store = new FaultyStore(records);
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), clock);
    private final TestEngine other = new TestEngine(Idem.builder("test", records), clock);

    @Test
    void aResultThatTheStoreFailsToTakeIsReturnedAndStoredWhenTheStoreIsBack() {
        String result = instance.idem.guard("pay", "1").call(String.class, () -> {
            store.before = FaultyStore.DOWN;
            return "first";
        });
        clock.advance(Duration.ofMinutes(1));
        assertThat(other.repeat("1")).isEqualTo("outcome-unknown");

        store.before = FaultyStore.NOTHING;
        clock.advance(WriteRetryQueue.PAUSE);

        assertThat(other.repeat("1")).isEqualTo(result);
    }

    @Test
    void aClaimThatArrivesLongAfterItsTimeoutIsReleased() {
        Claim delayed = failOneClaim();
        clock.advance(Duration.ofSeconds(10));

        records.claim(delayed);
        assertThat(other.repeat("1")).isEqualTo("in-progress");
        clock.advance(Duration.ofSeconds(29));

        assertThat(other.repeat("1")).isEqualTo("ran again");
    }

    @Test
    void theReleaseOfAClaimThatNeverArrivesBacksOffAndEnds() {
        failOneClaim();
        List<String> writes = new ArrayList<>();
        store.before = (write, claim) -> writes.add(write);

        clock.advance(Duration.ofMinutes(1).plusSeconds(1));
        assertThat(writes).containsOnly("release").hasSizeBetween(5, 12);
        writes.clear();
        clock.advance(Duration.ofMinutes(5));

        assertThat(writes).isEmpty();
    }

    @Test
    void aStoreThatIsDownIsAskedOnceInARoundAndHoldsUpNoOther() {
        WriteRetryQueue queue = new WriteRetryQueue(Duration.ofSeconds(30), clock);
        List<String> sent = new ArrayList<>();
        for (String name : List.of("first", "second")) {
            queue.addOutcome(store, new byte[0], result -> {
                sent.add(name);
                throw FaultyStore.down();
            });
        }
        queue.addOutcome(records, new byte[0], result -> sent.add("elsewhere"));

        queue.retry();
        queue.retry();

        assertThat(sent).containsExactly("first", "elsewhere", "second");
    }

    @Test
    void onceTheStoreIsKnownToBeDownFuturesEndWithoutWaitingForItAndAreStoredLater() {
        CompletableFuture<String> work = new CompletableFuture<>();
        List<Outcome> calls = startOpenCalls(500, work);
        AtomicInteger tries = new AtomicInteger();
        store.before = (write, claim) -> {
            tries.incrementAndGet();
            throw FaultyStore.down();
        };

        work.complete("first");

        assertThat(calls).allMatch(call -> "first".equals(call.<RuntimeException>get()));
        assertThat(tries).hasValueLessThan(100);
        store.before = FaultyStore.NOTHING;
        clock.advance(WriteRetryQueue.PAUSE);
        assertThat(IntStream.range(0, 500).mapToObj(i -> other.repeat("" + i))).containsOnly("first");
    }

    @Test
    void pastItsBudgetTheQueueDropsResultsAndStillMarksTheirKeysDone() {
        store.before = (write, claim) -> {
            if (write.equals("complete")) {
                throw FaultyStore.down();
            }
        };
        String large = "x".repeat(1_000_000);
        for (int i = 0; i < 40; i++) {
            instance.idem.guard("pay", "" + i).call(String.class, () -> large);
        }

        store.before = FaultyStore.NOTHING;
        clock.advance(WriteRetryQueue.PAUSE);

        assertThat(other.repeat("0")).hasSameSizeAs(large);
        assertThat(other.repeat("39")).isEqualTo("duplicate");
    }

    @Test
    void pastItsCapsTheQueueDropsOutcomesAndReleasesUntilItHasRoomAgain() {
        WriteRetryQueue queue = new WriteRetryQueue(Duration.ofSeconds(30), clock);
        AtomicInteger sent = new AtomicInteger();
        Runnable addOutcome = () -> queue.addOutcome(store, new byte[0], result -> sent.incrementAndGet() > 0);

        IntStream.range(0, 100_010).forEach(i -> addOutcome.run());
        assertThat(queue.size()).isEqualTo(100_000);
        queue.retry();
        assertThat(sent).hasValue(100_000);

        addOutcome.run();
        Claim unanswered = failOneClaim();
        IntStream.range(0, 10_010).forEach(i -> queue.addRelease(store, unanswered));
        assertThat(queue.size()).isEqualTo(1 + 10_000);
    }

    @Test
    void aRecordThatARollbackRemovedIsWrittenAtOnceEvenIfTheStoreWasJustDown() {
        ClaimContext context = ClaimContext.start(instance.settings, clock);
        IntStream.range(0, 100).forEach(i -> context.retries().noteFailure(store));
        Claim rolledBack = instance.claimOf(Calls.call("1", instance.engine.defaultPolicy()))
                .inTransaction();

        new ClaimHandle(context, store, List.of(new ClaimHandle.Key(0, rolledBack, false)), null, 0)
                .recreateAndClose(index -> Verdict.DOUBT, ClaimHandle.EMPTY_RESULT);

        assertThat(other.repeat("1")).isNotEqualTo("ran again");
    }

    private List<Outcome> startOpenCalls(int count, CompletableFuture<String> work) {
        return IntStream.range(0, count)
                .mapToObj(i -> instance.engine.execute(
                        List.of(Calls.call("" + i, instance.engine.defaultPolicy())),
                        Calls.task(Task.Mode.ASYNC, newCalls -> Task.Async.of(work))))
                .toList();
    }

    private Claim failOneClaim() {
        AtomicReference<Claim> sent = new AtomicReference<>();
        store.before = (write, claim) -> {
            sent.set(claim);
            throw FaultyStore.down();
        };
        assertThat(instance.repeat("1")).isEqualTo("store-unavailable");
        store.before = FaultyStore.NOTHING;
        return sent.get();
    }
}
