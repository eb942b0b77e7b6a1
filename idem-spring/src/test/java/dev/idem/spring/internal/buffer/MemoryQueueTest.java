package dev.idem.spring.internal.buffer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.Work;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(4)
class MemoryQueueTest {
    private static final int KIB = 1024;
    private static final int ALL = 256 * KIB;

    private final BufferLimits limits = BufferLimits.of((long) ALL, 0, 0);
    private final Buffers buffers = new Buffers(limits, Runnable::run);
    private final CompletableFuture<Boolean> digestMayEnd = new CompletableFuture<>();

    @AfterEach
    void endTheDigest() {
        digestMayEnd.complete(true);
    }

    @Test
    void aRequestIsSoonRefusedUnlessRunningDigestsWillFreeEnoughForIt() throws Exception {
        buffers.await(buffers.memory(), ALL / 2);
        startDigest(ALL / 2);
        CompletableFuture<?> fitsLater = request(ALL / 2);
        until(() -> limits.memoryQueue().size() == 1);

        assertRefused(request(ALL / 2 + KIB));
        assertThat(fitsLater).isNotDone();

        endTheDigest();
        fitsLater.get();
    }

    @ParameterizedTest
    @CsvSource({"1, 128", "200, 5"})
    void aQueueThatIsFullByCountOrByBytesRefusesARequestButTakesAResponse(int kib, int places) throws Exception {
        startDigest(ALL);
        List<CompletableFuture<?>> waiting = new ArrayList<>();
        IntStream.range(0, places).forEach(i -> waiting.add(request(kib * KIB)));
        until(() -> limits.memoryQueue().size() == places);

        assertRefused(request(kib * KIB));
        waiting.add(start(() -> {
            buffers.awaitForResponse(buffers.memory(), KIB);
            return true;
        }));
        until(() -> limits.memoryQueue().size() == places + 1);

        endTheDigest();
        CompletableFuture.allOf(waiting.toArray(CompletableFuture[]::new)).get();
        assertThat(limits.memoryQueue().size()).isZero();
    }

    private void startDigest(int bytes) throws InterruptedException {
        CompletableFuture<?> running = digest(bytes, digestMayEnd::join);
        until(() -> limits.memoryQueue().inDigests.get() == bytes);
        assertThat(running).isNotDone();
    }

    private CompletableFuture<?> request(int bytes) {
        return digest(bytes, () -> true);
    }

    private CompletableFuture<?> digest(int bytes, Work<?, IOException> work) {
        return start(() -> {
            try {
                buffers.digest(bytes, work);
                return true;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    private static void assertRefused(CompletableFuture<?> request) {
        assertThatThrownBy(request::get).hasCauseInstanceOf(IdemException.StoreUnavailable.class);
    }

    private static CompletableFuture<?> start(Supplier<Boolean> waiter) {
        return CompletableFuture.supplyAsync(waiter, task -> new Thread(task).start());
    }

    private static void until(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            Thread.onSpinWait();
        }
    }
}
