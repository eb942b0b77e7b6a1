package dev.idem.internal.support;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Follows stages without the wrapping that {@link CompletableFuture} puts around a failure. */
public final class Futures {
    private Futures() {}

    /**
     * Returns a future that ends as the stage does. Cancelling it reaches neither the stage nor the listener.
     *
     * @param listener is told of the unwrapped failure, or null for a success, before anything that depends on the future
     */
    public static CompletableFuture<?> follow(CompletionStage<?> stage, Consumer<@Nullable Throwable> listener) {
        CompletableFuture<@Nullable Object> end = new CompletableFuture<>();
        CompletionStage<?> unused = stage.whenComplete((result, failure) -> {
            listener.accept(unwrap(failure));
            if (failure == null) {
                end.complete(result);
            } else {
                end.completeExceptionally(failure);
            }
        });
        return end;
    }

    /** Waits for a future, and returns its unwrapped failure, or null if it succeeded. */
    public static @Nullable Throwable failureOf(CompletableFuture<?> future) {
        return future.handle((result, failure) -> unwrap(failure)).join();
    }

    public static @Nullable Throwable unwrap(@Nullable Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    /** Returns an executor that gives a task to the second one if the first rejects it. */
    public static Executor orElse(Executor first, Executor second) {
        return task -> {
            try {
                first.execute(task);
            } catch (RejectedExecutionException allBusy) {
                second.execute(task);
            }
        };
    }
}
