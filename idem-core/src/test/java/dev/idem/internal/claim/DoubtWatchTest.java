package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Observer;
import dev.idem.store.Label;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DoubtWatchTest {

    private static final Duration TWO_LEASES = Duration.ofMinutes(1);

    private final ManualClock clock = new ManualClock();
    private final Store store = new MemoryStore(16 << 20, clock);
    private final List<String> published = new ArrayList<>();
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), clock, new Observer() {
        @Override
        public void happened(Event event, Label label) {
            published.add(event + " " + label.key());
        }
    });

    @Test
    void theKeyOfAWorkerThatVanishedIsPublishedOnceWithNoRepeat() {
        crashAt("1");

        clock.advance(TWO_LEASES);
        assertThat(published).containsExactly("IN_DOUBT 1");
        assertThat(instance.engine.load().keysInDoubt()).isEqualTo(1);

        clock.advance(Duration.ofHours(1));
        assertThat(published).hasSize(1);
    }

    @Test
    void aKeyThatFallsIntoDoubtAgainIsPublishedAgain() {
        crashAt("1");
        clock.advance(TWO_LEASES);
        instance.idem.settleAsNotDone(instance.idem.keysInDoubt(1).get(0));
        clock.advance(TWO_LEASES);
        assertThat(instance.engine.load().keysInDoubt()).isZero();

        crashAt("1");
        clock.advance(TWO_LEASES);

        assertThat(published).containsExactly("IN_DOUBT 1", "IN_DOUBT 1");
    }

    @Test
    void anAttemptsOwnReportIsNotRepeated() {
        failAt("1");

        clock.advance(TWO_LEASES);

        assertThat(published).containsExactly("IN_DOUBT 1");
    }

    @Test
    void eachOfMoreKeysThanOneListingHoldsIsPublishedOnceAndSoIsALaterOne() {
        for (int i = 0; i < 1_500; i++) {
            crashAt("" + i);
        }
        clock.advance(TWO_LEASES);
        crashAt("later");
        clock.advance(TWO_LEASES);
        instance.idem.keysInDoubt(100).forEach(instance.idem::settleAsDone);
        clock.advance(TWO_LEASES);

        assertThat(published).hasSize(1_501).doesNotHaveDuplicates();
    }

    @Test
    void keysThatThisInstanceHasReportedHideNoOlderOnes() {
        clock.advance(Duration.ofSeconds(1));
        crashAt("older");
        clock.advance(Duration.ofSeconds(31));
        for (int i = 0; i < 1_000; i++) {
            failAt("" + i);
        }

        clock.advance(TWO_LEASES);

        assertThat(published).containsOnlyOnce("IN_DOUBT older").hasSize(1_001);
    }

    private void failAt(String key) {
        assertThatThrownBy(() -> instance.idem.guard("pay", key).run(() -> {
                    throw new IllegalStateException("The gateway timed out");
                }))
                .isInstanceOf(IllegalStateException.class);
    }

    private void crashAt(String key) {
        store.claim(instance.claimOf(Calls.call(key, instance.engine.defaultPolicy())));
    }
}
