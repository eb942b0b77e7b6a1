package dev.idem.redis;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A connection that is opened on first use, on another thread so that callers can bound their wait.
 *
 * <p>Design: it is absent, opening, open or failed. Any thread may call any method. The one that finds it absent or failed
 * and wins the compare-and-set starts the next attempt, and the others share that attempt.
 */
final class LazyConnection<T> {
    private final Supplier<T> opener;
    private final Consumer<T> closer;
    private final Executor threads;
    private final AtomicReference<@Nullable CompletableFuture<T>> current = new AtomicReference<>();

    LazyConnection(Supplier<T> opener, Consumer<T> closer, Executor threads) {
        this.opener = opener;
        this.closer = closer;
        this.threads = threads;
    }

    CompletableFuture<T> get() {
        CompletableFuture<T> attempt = current.get();
        if (attempt != null && !attempt.isCompletedExceptionally()) {
            return attempt;
        }
        CompletableFuture<T> next = new CompletableFuture<>();
        try {
            return current.compareAndSet(attempt, next) ? next.completeAsync(opener, threads) : get();
        } catch (RejectedExecutionException storeClosed) {
            next.completeExceptionally(storeClosed);
            return next;
        }
    }

    /** Closes a connection that {@link #get} returned, unless it has been replaced. The next use opens a new one. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nothing can be done if closing fails.
    void discard(@Nullable CompletableFuture<T> attempt, Executor closeOn) {
        if (attempt != null && current.compareAndSet(attempt, null)) {
            attempt.thenAcceptAsync(closer, closeOn);
        }
    }

    void disconnect() {
        discard(current.get(), Runnable::run);
    }
}
