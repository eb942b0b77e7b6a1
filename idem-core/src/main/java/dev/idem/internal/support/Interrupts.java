package dev.idem.internal.support;

import org.jspecify.annotations.Nullable;

/** Lets a thread that the application has interrupted finish what Idem must still do on it. */
public final class Interrupts {
    private Interrupts() {}

    /** A call that would fail on an interrupted thread. */
    @FunctionalInterface
    public interface Interruptible<T extends @Nullable Object, E extends Exception> {
        T call() throws E;
    }

    /** Clears this thread's interrupt flag for the call, and sets it again afterwards if it was set. */
    public static <T extends @Nullable Object, E extends Exception> T setAside(Interruptible<T, E> work) throws E {
        boolean interrupted = Thread.interrupted();
        try {
            return work.call();
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
