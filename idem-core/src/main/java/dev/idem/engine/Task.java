package dev.idem.engine;

import dev.idem.Work;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The application's code for one call.
 *
 * @param recover finds what an earlier attempt did, if the application can
 * @param unless says of a result that it reports a failure, and must not be kept
 */
public record Task<E extends Throwable>(
        Work<?, E> work, @Nullable Work<? extends Optional<?>, E> recover, Predicate<@Nullable Object> unless) {}
