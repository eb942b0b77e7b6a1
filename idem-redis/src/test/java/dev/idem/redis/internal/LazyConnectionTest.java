package dev.idem.redis.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import org.junit.jupiter.api.Test;

class LazyConnectionTest {
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private final List<Integer> closed = new ArrayList<>();
    private final LazyConnection<Integer> connection = new LazyConnection<>(this::open, closed::add, tasks::add);
    private int opened;
    private boolean serverIsDown;

    @Test
    void callersShareOneAttemptThatRunsOnAnotherThread() {
        assertThat(tasks).isEmpty();
        CompletableFuture<Integer> attempt = connection.get();

        assertThat(connection.get()).isSameAs(attempt).isNotDone();
        assertThat(connect()).isSameAs(attempt).isCompletedWithValue(1);
    }

    @Test
    void theUseAfterAFailedAttemptTriesAgain() {
        serverIsDown = true;
        assertThat(connect()).isCompletedExceptionally();

        serverIsDown = false;
        assertThat(connect()).isCompletedWithValue(1);
    }

    @Test
    void aLateFailureOfAnOldConnectionDoesNotDiscardItsReplacement() {
        CompletableFuture<Integer> old = connect();
        connection.discard(old, Runnable::run);
        assertThat(connect()).isCompletedWithValue(2);

        connection.discard(old, Runnable::run);

        assertThat(connect()).isCompletedWithValue(2);
        assertThat(closed).containsExactly(1);
    }

    @Test
    void aConnectionThatOpensAfterADisconnectIsClosed() {
        assertThat(connection.get()).isNotDone();
        connection.disconnect();

        tasks.remove().run();

        assertThat(closed).containsExactly(1);
    }

    @Test
    void anExecutorThatIsShutDownFailsTheAttempt() {
        LazyConnection<Integer> late = new LazyConnection<>(this::open, closed::add, task -> {
            throw new RejectedExecutionException();
        });

        assertThat(late.get()).isCompletedExceptionally();
    }

    private CompletableFuture<Integer> connect() {
        CompletableFuture<Integer> attempt = connection.get();
        while (!tasks.isEmpty()) {
            tasks.remove().run();
        }
        return attempt;
    }

    private int open() {
        if (serverIsDown) {
            throw new IllegalStateException();
        }
        return ++opened;
    }
}
