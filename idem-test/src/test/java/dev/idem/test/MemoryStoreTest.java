package dev.idem.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class MemoryStoreTest extends StoreContract {

    private final Store store = new MemoryStore();

    @Override
    protected Store store() {
        return store;
    }

    @Test
    void aFullStoreRefusesNewWorkButKeepsItsRecordsUntilTheyExpire() {
        AtomicLong now = new AtomicLong(1);
        try (Idem idem = Idem.builder("test", new MemoryStore(10_000, () -> Instant.ofEpochMilli(now.get())))
                .build()) {
            idem.guard("op", "big").call(String.class, () -> "x".repeat(10_000));

            assertThatThrownBy(() -> idem.guard("op", "next").run(() -> {}))
                    .isInstanceOf(IdemException.StoreUnavailable.class);
            assertThat(idem.guard("op", "big").call(String.class, () -> "again"))
                    .hasSize(10_000);

            now.addAndGet(Duration.ofDays(2).toMillis());
            assertThat(idem.guard("op", "next").call(String.class, () -> "ran")).isEqualTo("ran");
        }
    }
}
