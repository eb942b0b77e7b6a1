package dev.idem.spring.internal.reactor;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.caller.Callers;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * Moves work that may block off Reactor's event loops. Some methods declare Object for a Mono, so that their callers
 * load without Reactor.
 */
public final class Monos {

    /** The key under which a subscriber's context has a Mono of the HTTP request that it serves. */
    public static final Object REQUEST = CallerResolver.Request.class;

    private Monos() {}

    /** Runs work that may block. Once it has been subscribed to, it is neither skipped nor interrupted. */
    public static <T> Mono<T> offload(Engine engine, Work<T, Throwable> work) {
        return offload(task -> execute(engine, task), work);
    }

    public static <T> Mono<T> offload(Executor threads, Work<T, Throwable> work) {
        return Mono.create(sink -> threads.execute(Schedulers.onSchedule(() -> {
            T result;
            try {
                result = work.call();
            } catch (Throwable thrown) {
                sink.error(thrown);
                return;
            }
            sink.success(result);
        })));
    }

    /** Runs work that returns a stage, on another thread if this one is an event loop. */
    public static @Nullable Object stageOffEventLoop(Engine engine, Work<?, Throwable> work) throws Throwable {
        Caller named = CallContext.current().caller();
        Callers.Binding bound = Callers.bound();
        Work<Task.Async, Throwable> start =
                () -> Task.Async.of(CallContext.runAs(named, () -> bound == null ? work.call() : bound.run(work)));
        return Schedulers.isInNonBlockingThread()
                ? offload(engine, start).toFuture().thenCompose(Task.Async::end)
                : work.call();
    }

    public static boolean isOnEventLoop() {
        return Schedulers.isInNonBlockingThread();
    }

    public static void execute(Engine engine, Runnable task) {
        try {
            engine.callThreads().execute(task);
        } catch (RejectedExecutionException e) {
            throw new IdemException.StoreUnavailable("Too many calls are waiting for the store", e);
        }
    }

    /** Returns a Mono of work that is under way, which cancelling does not stop. */
    public static Object of(CompletableFuture<?> outcome) {
        return Mono.fromFuture(outcome, true);
    }

    /** Returns a Mono for which each subscription is one try: it begins the try, makes its Mono, and reports the end. */
    public static Object eachSubscription(
            Supplier<RunningAttempt.Try> begin, Function<RunningAttempt.Try, Object> mono) {
        return Mono.defer(() -> {
            RunningAttempt.Try current = begin.get();
            return cast(mono.apply(current))
                    .doOnSuccess(result -> current.ended(null))
                    .doOnError(current::ended)
                    .doOnCancel(() -> current.ended(new CancellationException("The method's Mono was cancelled")));
        });
    }

    /** Returns the Mono that a call gives, with whatever the call throws as its failure. */
    public static Mono<?> orError(Work<?, Throwable> call) {
        try {
            return cast(call.call());
        } catch (Throwable thrown) {
            return Mono.error(thrown);
        }
    }

    public static Object require(@Nullable Object mono) {
        return requireNonNull(mono, "A guarded or locked method returned null in place of a Mono");
    }

    static Mono<?> cast(@Nullable Object mono) {
        return (Mono<?>) require(mono);
    }
}
