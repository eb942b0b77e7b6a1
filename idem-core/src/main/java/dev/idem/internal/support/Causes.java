package dev.idem.internal.support;

import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Walks the causes of a failure, which may form a loop. */
public final class Causes {
    private static final int MAX_DEPTH = 32;

    private Causes() {}

    /** Returns the failure of a stage without the wrapper that dependent stages put around it. */
    public static @Nullable Throwable unwrap(@Nullable Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    /** Waits for a future, and returns its unwrapped failure, or null if it succeeded. */
    public static @Nullable Throwable failureOf(CompletableFuture<?> future) {
        return future.handle((result, failure) -> unwrap(failure)).join();
    }

    /** Returns the failure and its causes that are of the type, from the outside in. */
    public static <T> Stream<T> of(@Nullable Throwable thrown, Class<T> type) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
                .limit(MAX_DEPTH)
                .filter(type::isInstance)
                .map(type::cast);
    }
}
