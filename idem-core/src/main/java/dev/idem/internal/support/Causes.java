package dev.idem.internal.support;

import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Walks the causes of a failure, which may form a loop. */
public final class Causes {
    private static final int MAX_DEPTH = 32;

    private Causes() {}

    /** Returns the failure and its causes that are of the type, from the outside in. */
    public static <T> Stream<T> of(@Nullable Throwable thrown, Class<T> type) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
                .limit(MAX_DEPTH)
                .filter(type::isInstance)
                .map(type::cast);
    }
}
