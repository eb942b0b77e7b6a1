package dev.idem.spring.internal.reactor;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.RunningLock;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spring.internal.caller.Callers;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/**
 * What the work of one {@link MonoSubscription} finds in its Reactor context. A coroutine needs it, because it runs plain code
 * that looks into thread-locals, and because it goes on for a while after its Mono has been cancelled.
 */
public final class WorkContext {

    private final Callers.@Nullable Binding caller = Callers.bound();

    /** The end of the work's coroutine, once one has started. */
    private volatile @Nullable CompletableFuture<Boolean> stopped;

    WorkContext() {}

    /** Returns null if the Mono is not the work of a guarded or locked call. */
    public static @Nullable WorkContext in(ContextView context) {
        return context.getOrDefault(WorkContext.class, null);
    }

    /** Returns the named caller, the attempt and the locks in a subscriber's context, in the form that a thread has them. */
    public static CallContext callIn(ContextView context) {
        RunningLock innermost = null;
        for (RunningLock lock : MonoSubscription.locksIn(context)) {
            innermost = new NotReentrant(lock, innermost);
        }
        return new CallContext(
                context.getOrDefault(Caller.class, null), context.getOrDefault(RunningAttempt.class, null), innermost);
    }

    /** Returns the Mono with this thread's attempt and locks in its context, such as those of a blocking caller. */
    public static Mono<?> insideThisThreadsCall(Mono<?> mono) {
        CallContext call = CallContext.current();
        List<RunningLock> locks = new ArrayList<>(0);
        for (RunningLock each = call.lock(); each != null; each = each.outer()) {
            locks.add(0, each);
        }
        Mono<?> locked = locks.isEmpty() ? mono : mono.contextWrite(context -> context.put(RunningLock.class, locks));
        return call.attempt() == null
                ? locked
                : locked.contextWrite(context -> context.put(RunningAttempt.class, requireNonNull(call.attempt())));
    }

    /** Returns the request and the caller for which the work was subscribed to, or null if that thread had none bound. */
    public Callers.@Nullable Binding caller() {
        return caller;
    }

    /**
     * Notes that a coroutine runs. Calls while one is known to run do nothing, since they come from it or from its children.
     *
     * @param onEnd has its argument run when that coroutine and its children have ended
     */
    public void noteStart(Consumer<Runnable> onEnd) {
        CompletableFuture<Boolean> known = stopped;
        if (known == null || known.isDone()) {
            CompletableFuture<Boolean> end = new CompletableFuture<>();
            stopped = end;
            onEnd.accept(() -> end.complete(true));
        }
    }

    /** Completes when no coroutine of the work runs. */
    Mono<Boolean> whenStopped() {
        CompletableFuture<Boolean> known = stopped;
        return known == null ? Mono.empty() : Mono.fromFuture(known, true);
    }

    /** Hides the engine's own lock, which nested calls would re-enter. Several children of a coroutine could do so at once. */
    private record NotReentrant(RunningLock lock, @Nullable RunningLock outer) implements RunningLock {
        @Override
        public long fencingNumber() {
            return lock.fencingNumber();
        }

        @Override
        public boolean isHeld() {
            return lock.isHeld();
        }

        @Override
        public TransactionWatcher watchInnerTransaction() {
            return lock.watchInnerTransaction();
        }

        @Override
        public TransactionWatcher watchCallersTransaction() {
            return lock.watchCallersTransaction();
        }

        @Override
        public Runnable keepHeld(Executor releaser) {
            return lock.keepHeld(releaser);
        }
    }
}
