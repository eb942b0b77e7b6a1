package dev.idem.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

class RedisExecutorTest {

    @Test
    void aReplyThatIsMissingAtTheDeadlineMakesTheStoreUnavailable() {
        assertThatThrownBy(() -> RedisExecutor.await(new CompletableFuture<>(), System.nanoTime()))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasMessageStartingWith("Redis did not answer in time.");
    }

    @Test
    void aFailureOfTheClientMakesTheStoreUnavailableAndIsKeptAsTheCause() {
        IOException failure = new IOException("Connection reset");

        assertThatThrownBy(() -> RedisExecutor.await(CompletableFuture.failedFuture(failure), System.nanoTime()))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasCause(failure);
    }

    @Test
    void anInterruptedCallerStillGetsItsReplyAndStaysInterrupted() {
        CompletableFuture<String> arrivesAfterTheInterrupt = new CompletableFuture<>() {
            @Override
            public String get(long time, TimeUnit unit)
                    throws InterruptedException, ExecutionException, TimeoutException {
                try {
                    return super.get(time, unit);
                } finally {
                    complete("reply");
                }
            }
        };
        Thread.currentThread().interrupt();

        String reply = RedisExecutor.await(arrivesAfterTheInterrupt, System.nanoTime() + TimeUnit.MINUTES.toNanos(1));

        assertThat(Thread.interrupted()).isTrue();
        assertThat(reply).isEqualTo("reply");
    }
}
