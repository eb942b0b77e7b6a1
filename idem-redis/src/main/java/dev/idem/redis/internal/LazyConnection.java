package dev.idem.redis.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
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
public final class LazyConnection<T> {
    private static final long REPLACEMENT_MILLIS = 250;

    private final Supplier<T> opener;
    private final Consumer<T> closer;
    private final Executor threads;
    private final AtomicReference<@Nullable CompletableFuture<T>> current = new AtomicReference<>();
    private final AtomicBoolean replacing = new AtomicBoolean();

    public LazyConnection(Supplier<T> opener, Consumer<T> closer, Executor threads) {
        this.opener = opener;
        this.closer = closer;
        this.threads = threads;
    }

    public CompletableFuture<T> get() {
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
    public void discard(@Nullable CompletableFuture<T> attempt, Executor closeOn) {
        if (attempt != null && current.compareAndSet(attempt, null)) {
            attempt.thenAcceptAsync(closer, closeOn);
        }
    }

    /**
     * Like {@link #discard}, for an open connection that is still of some use. Users wait a moment for the new one, and
     * then go on with the old one until the new one is open.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // If opening fails, the old connection stays.
    void replace(CompletableFuture<T> open, Executor closeOn) {
        if (!replacing.compareAndSet(false, true)) {
            return;
        }
        CompletableFuture<T> meanwhile = new CompletableFuture<>();
        if (!current.compareAndSet(open, meanwhile)) {
            replacing.set(false);
            return;
        }
        T old = open.join();
        meanwhile.completeOnTimeout(old, REPLACEMENT_MILLIS, TimeUnit.MILLISECONDS);
        open.thenApplyAsync(unused -> opener.get(), threads).whenComplete((fresh, failure) -> {
            replacing.set(false);
            if (failure != null) {
                meanwhile.complete(old);
            } else if (meanwhile.complete(fresh)
                    || current.compareAndSet(meanwhile, CompletableFuture.completedFuture(fresh))) {
                closeOn.execute(() -> closer.accept(old));
            } else {
                closer.accept(fresh);
            }
        });
    }

    /** Runs the action on the connection if that is open, and returns whether it is. This never starts to open it. */
    public boolean ifOpen(Consumer<T> action) {
        CompletableFuture<T> attempt = current.get();
        if (attempt == null || !attempt.isDone() || attempt.isCompletedExceptionally()) {
            return false;
        }
        action.accept(attempt.join());
        return true;
    }

    /** Returns the latest attempt to connect, without starting one. */
    @Nullable
    CompletableFuture<T> peek() {
        return current.get();
    }

    public void disconnect() {
        discard(current.get(), Runnable::run);
    }
}
