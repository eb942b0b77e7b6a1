package dev.idem.spi;

import dev.idem.Caller;
import dev.idem.Work;
import dev.idem.spi.transaction.TransactionWatcher;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What Idem knows about the code that runs on one thread. An adapter that moves work to another thread enters it there.
 *
 * @param caller the caller that code has named, which comes before whoever a resolver would find
 * @param attempt the innermost guarded call that is running
 * @param lock the innermost locked call that is running
 */
public record CallContext(
        @Nullable Caller caller,
        @Nullable RunningAttempt attempt,
        @Nullable RunningLock lock) {
    private static final CallContext EMPTY = new CallContext(null, null, null);
    // An empty context is kept as null, so that a pooled thread holds on to none of Idem's classes.
    private static final ThreadLocal<@Nullable CallContext> CURRENT = new ThreadLocal<>();

    public static CallContext current() {
        return Objects.requireNonNullElse(CURRENT.get(), EMPTY);
    }

    /** Runs work for a caller. With null, the work has the caller that this thread already has. */
    public static <T, E extends Throwable> @Nullable T runAs(@Nullable Caller caller, Work<T, E> work) throws E {
        if (caller == null) {
            return work.call();
        }
        CallContext outer = current();
        return new CallContext(caller, outer.attempt, outer.lock).run(work);
    }

    public CallContext with(RunningAttempt inner) {
        return new CallContext(caller, inner, lock);
    }

    public CallContext with(RunningLock inner) {
        return new CallContext(caller, attempt, inner);
    }

    public <T, E extends Throwable> @Nullable T run(Work<T, E> work) throws E {
        Runnable leave = enter();
        try {
            return work.call();
        } finally {
            leave.run();
        }
    }

    /** Makes this the thread's context, and returns what restores the earlier one. Prefer {@link #run}. */
    public Runnable enter() {
        CallContext before = CURRENT.get();
        CURRENT.set(this);
        return () -> CURRENT.set(before);
    }

    /** Returns the watchers that the locks and attempts in this context have for a transaction that is about to begin. */
    public List<TransactionWatcher> watchersOfNewTransaction() {
        List<TransactionWatcher> watchers = new ArrayList<>(0);
        for (RunningLock each = lock; each != null; each = each.outer()) {
            watchers.add(each.watchInnerTransaction());
        }
        for (RunningAttempt each = attempt; each != null; each = each.outer()) {
            watchers.addAll(each.watchInnerTransaction());
        }
        return watchers;
    }
}
