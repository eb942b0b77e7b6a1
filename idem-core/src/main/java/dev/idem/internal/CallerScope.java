package dev.idem.internal;

import dev.idem.Caller;
import dev.idem.Work;
import org.jspecify.annotations.Nullable;

/** The caller that code has named for the work on this thread. It comes before whoever a resolver would find. */
public final class CallerScope {

    private static final ThreadLocal<@Nullable Caller> NAMED = new ThreadLocal<>();

    private CallerScope() {}

    public static @Nullable Caller current() {
        return NAMED.get();
    }

    /** Runs work for a caller. With null, the work has the caller that this thread already has. */
    public static <T, E extends Throwable> @Nullable T run(@Nullable Caller caller, Work<T, E> work) throws E {
        if (caller == null) {
            return work.call();
        }
        Caller before = NAMED.get();
        NAMED.set(caller);
        try {
            return work.call();
        } finally {
            NAMED.set(before);
        }
    }
}
