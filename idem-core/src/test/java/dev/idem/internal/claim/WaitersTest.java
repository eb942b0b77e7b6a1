package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.TestEngine;
import dev.idem.rig.ManualClock;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class WaitersTest {

    private final ManualClock clock = new ManualClock();
    private final Store store = new MemoryStore(1 << 20, clock);
    private final TestEngine holder = new TestEngine(Idem.builder("test", store), clock);
    private final TestEngine instance =
            new TestEngine(Idem.builder("test", store).maxTotalWaiters(1), clock);

    @Test
    void oneKeyTakesNoMoreThanItsOwnLimit() {
        Waiters waiters = new Waiters(3, 80);

        assertThat(admitted(waiters, 1, 10)).isEqualTo(3);
        waiters.leave(key(1));
        assertThat(admitted(waiters, 1, 10)).isEqualTo(1);
        assertThat(waiters.refused()).isEqualTo(16);
    }

    @Test
    void aStormOnOneKeyLeavesRoomForTheFirstWaiterOfOthers() {
        Waiters waiters = new Waiters(100, 80);

        assertThat(admitted(waiters, 0, 200)).isEqualTo(70);
        assertThat(IntStream.rangeClosed(1, 20)
                        .map(id -> admitted(waiters, id, 5))
                        .sum())
                .isEqualTo(10);
        assertThat(waiters.size()).isEqualTo(80);
    }

    @Test
    void pastTheTotalACallForAnotherKeyOrLockIsRefusedAtOnce() {
        CompletableFuture<String> unused = holder.idem.lock("report", "daily").callAsync(CompletableFuture::new);
        CompletableFuture<Long> waited = new CompletableFuture<>();
        Future<?> secondCall = clock.schedule(Duration.ofSeconds(1), () -> {
            long before = clock.nanoTime();
            assertThatThrownBy(() -> instance.idem
                            .lock("report", "daily")
                            .waitFor(Duration.ofMinutes(1))
                            .run(() -> {}))
                    .isInstanceOf(IdemException.Locked.class);
            waited.complete(clock.nanoTime() - before);
        });

        holder.idem
                .guard("pay", "1")
                .run(() -> assertThatThrownBy(
                                () -> instance.idem.guard("pay", "1").run(() -> {}))
                        .isInstanceOf(IdemException.InProgress.class));

        assertThat(secondCall).succeedsWithin(Duration.ZERO);
        assertThat(waited).isCompletedWithValue(0L);
        assertThat(instance.engine.load().waiters()).isZero();
    }

    @Test
    void aCallThatHasWaitedDoesNotCountWhileItWorks() {
        CompletableFuture<String> unused = holder.idem
                .lock("report", "daily")
                .maxRunTime(Duration.ofSeconds(1))
                .callAsync(CompletableFuture::new);

        int waiters = instance.idem
                .lock("report", "daily")
                .waitFor(Duration.ofSeconds(5))
                .call(instance.engine.load()::waiters);

        assertThat(waiters).isZero();
    }

    private int admitted(Waiters waiters, int id, int calls) {
        return (int)
                IntStream.range(0, calls).filter(i -> waiters.enter(key(id))).count();
    }

    private RecordId key(int id) {
        return new RecordId(store, new Digest(1, id));
    }
}
