package dev.idem.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

class MemoryStoreTest extends StoreContract {

    private final AtomicLong now = new AtomicLong(1);
    private final InstantSource clock = () -> Instant.ofEpochMilli(now.get());
    private final Store store = new MemoryStore(64L << 20, clock);

    @Override
    protected Store store() {
        return store;
    }

    @Override
    protected void letTimePass(Duration time) {
        now.addAndGet(time.toMillis());
    }

    @Nested
    class Journals extends JournalContract {
        @Override
        protected Store store() {
            return store;
        }

        @Override
        protected void letTimePass(Duration time) {
            now.addAndGet(time.toMillis());
        }
    }

    @Test
    void theStartUpTrialPassesAndNamesAStepThatIsRefused() {
        StoreTrial.run(store);

        Store full = new MemoryStore(0, clock);
        assertThatThrownBy(() -> StoreTrial.run(full))
                .isInstanceOf(StoreTrial.Failed.class)
                .hasMessageMatching("A claim.* failed: .*")
                .hasCauseInstanceOf(IdemException.StoreUnavailable.class);
    }

    @Test
    void aFullStoreRefusesNewWorkButKeepsItsRecordsUntilTheyExpire() {
        try (Idem idem = Idem.builder("test", new MemoryStore(10_000, clock)).build()) {
            idem.guard("op", "big").call(String.class, () -> "x".repeat(10_000));

            assertThatThrownBy(() -> idem.guard("op", "next").run(() -> {}))
                    .isInstanceOf(IdemException.StoreUnavailable.class);
            assertThat(idem.guard("op", "big").call(String.class, () -> "again"))
                    .hasSize(10_000);

            letTimePass(Duration.ofDays(2));
            assertThat(idem.guard("op", "next").call(String.class, () -> "ran")).isEqualTo("ran");
        }
    }
}
