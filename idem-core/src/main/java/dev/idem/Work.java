package dev.idem;

import org.jspecify.annotations.Nullable;

/** Guarded work. Its checked exception reaches the caller unchanged. */
@FunctionalInterface
public interface Work<T, E extends Throwable> {

    @Nullable
    T call() throws E;
}
