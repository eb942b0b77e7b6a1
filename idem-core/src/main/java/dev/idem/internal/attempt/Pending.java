package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What a task returns in place of a result when its work goes on elsewhere. Its attempt must be {@link
 * Execution.Mode#ASYNC}.
 *
 * @param watched whether all the rest of the work runs within {@link Execution#enter}, where its transactions are seen
 */
public record Pending(CompletableFuture<?> end, boolean watched) {

    public static Pending of(@Nullable Object stage) {
        return of(stage, failure -> {});
    }

    /** The listener is told of the stage's failure, or null for its success, before anything that depends on the end. */
    public static Pending of(@Nullable Object stage, Consumer<@Nullable Throwable> listener) {
        CompletableFuture<@Nullable Object> end = new CompletableFuture<>();
        CompletionStage<?> unused = ((CompletionStage<?>)
                        requireNonNull(stage, "Guarded work returned null in place of a stage"))
                .whenComplete((result, failure) -> {
                    listener.accept(unwrap(failure));
                    if (failure == null) {
                        end.complete(result);
                    } else {
                        end.completeExceptionally(failure);
                    }
                });
        return new Pending(end, false);
    }

    /** Returns null unless the work has ended with a failure. */
    public @Nullable Throwable failure() {
        return unwrap(end.handle((result, thrown) -> thrown).getNow(null));
    }

    private static @Nullable Throwable unwrap(@Nullable Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    /** Runs an action once the work has ended, however it did. */
    public <T> CompletableFuture<T> then(Work<T, Throwable> action, Executor threads) {
        CompletableFuture<T> outcome = new CompletableFuture<>();
        // Not the stage's own future, since cancelling that would skip the action.
        CompletableFuture<?> unused = end.whenCompleteAsync(
                (result, failure) -> {
                    try {
                        outcome.complete(action.call());
                    } catch (Throwable thrown) {
                        outcome.completeExceptionally(thrown);
                    }
                },
                threads);
        return outcome;
    }
}
