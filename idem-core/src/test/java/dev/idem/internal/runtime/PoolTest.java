package dev.idem.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.store.MemoryStore;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PoolTest {

    @Test
    void codeAfterAGuardedFutureMayWaitForAnotherOnMoreThreadsThanThereAreWorkers() {
        try (Idem idem = Idem.builder("test", new MemoryStore()).build()) {
            CompletableFuture<String> work = new CompletableFuture<>();
            CompletableFuture<?>[] calls = IntStream.range(0, 4 * Pool.WORKER.maxThreads)
                    .mapToObj(i -> idem.lock("outer", "" + i)
                            .callAsync(() -> work)
                            .thenApply(first -> idem.lock("inner", "" + i)
                                    .callAsync(() -> work)
                                    .join()))
                    .toArray(CompletableFuture<?>[]::new);

            work.complete("done");

            assertThat(CompletableFuture.allOf(calls)).succeedsWithin(Duration.ofSeconds(30));
        }
    }
}
