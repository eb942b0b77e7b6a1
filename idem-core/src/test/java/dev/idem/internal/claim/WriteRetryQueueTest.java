package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

class WriteRetryQueueTest {
    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(1 << 20, clock);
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
            queue.addOutcome(store, () -> {
                sent.add(name);
                throw FaultyStore.down();
            });
        }
        queue.addOutcome(records, () -> sent.add("elsewhere"));

        queue.retry();
        queue.retry();

        assertThat(sent).containsExactly("first", "elsewhere", "second");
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
