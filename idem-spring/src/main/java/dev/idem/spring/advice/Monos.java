package dev.idem.spring.advice;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Engine;
import dev.idem.engine.Execution;
import dev.idem.engine.Fate;
import dev.idem.engine.Pending;
import dev.idem.engine.Task;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.tx.MethodTransaction;
import dev.idem.spring.tx.ReactiveTransactionEnd;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** Runs advice for one subscription to a method's Mono: off the event loop, and to its end even if it is cancelled. */
public final class Monos {
    /** The key under which a subscriber's context has a Mono of the HTTP request that it serves. */
    public static final Object REQUEST = CallerResolver.Request.class;

    /** Advice that may block until the work has begun. */
    public interface Start {
        CompletableFuture<?> run(Monos subscription, MethodInvocation invocation) throws Throwable;
    }

    private final Context context;
    private final @Nullable CompletableFuture<Fate> callersTransaction;

    private Monos(ContextView context, @Nullable CompletableFuture<Fate> callersTransaction) {
        this.context = Context.of(context);
        this.callersTransaction = callersTransaction;
    }

    /** Returns a Mono. Its type is not declared, so that callers load without Reactor. */
    public static Object advise(Engine engine, MethodInvocation invocation, Start start) {
        // An event loop serves no one in particular, and a resolver may block.
        Caller here = Schedulers.isInNonBlockingThread() ? null : Callers.within(null, null, engine::currentCaller);
        return Mono.deferContextual(context -> {
            Monos subscription = new Monos(context, ReactiveTransactionEnd.of(context));
            return requestOf(context)
                    .singleOptional()
                    .flatMap(request -> offload(
                            engine,
                            () -> Callers.within(
                                    request.orElse(null),
                                    here,
                                    () -> start.run(
                                            subscription, ((ProxyMethodInvocation) invocation).invocableClone()))))
                    .flatMap(outcome -> Mono.fromFuture(outcome, true));
        });
    }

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

    public static void execute(Engine engine, Runnable task) {
        try {
            engine.arrivals().execute(task);
        } catch (RejectedExecutionException e) {
            throw new IdemException.StoreUnavailable("Too many calls are waiting for the store", e);
        }
    }

    /** For a caller that is not reactive itself, whose thread has the context. */
    public static Monos onThisThread() {
        return new Monos(Context.empty(), null);
    }

    /** Returns this subscription as the work sees it, without one entry of its context. */
    public Monos without(Object key) {
        return new Monos(context.delete(key), callersTransaction);
    }

    /** Returns the end of the subscriber's reactive transaction, or null if it has none. */
    @Nullable
    CompletableFuture<Fate> callersTransaction() {
        return callersTransaction;
    }

    /** Returns the task of calling the method and subscribing to its Mono. */
    public Task<Throwable> task(GuardSpec spec, MethodInvocation invocation) {
        MethodTransaction own = spec.transaction();
        return spec.task(invocation, () -> {
            Execution execution = requireNonNull(Execution.current());
            if (callersTransaction != null && (own == null || (own.isReactive() && own.joinsCallers()))) {
                execution.follow(callersTransaction);
            }
            Object mono = own != null && own.isReactive()
                    ? inTransaction(own, execution, () -> spec.proceed(invocation))
                    : spec.proceed(invocation);
            return Pending.of(subscribe(mono(mono).contextWrite(Context.of(Execution.class, execution))));
        });
    }

    CompletableFuture<?> subscribe(@Nullable Object mono) {
        return mono(mono).contextWrite(context).contextCapture().toFuture();
    }

    /** Calls the method with no guard. */
    public CompletableFuture<?> proceed(MethodInvocation invocation) throws Throwable {
        return subscribe(EventLoops.proceed(invocation));
    }

    /** Returns a Mono of work that is under way, which cancelling does not stop. */
    public static Object of(CompletableFuture<?> outcome) {
        return Mono.fromFuture(outcome, true);
    }

    /** Only a failure that left the method and came through unchanged is known to have been rolled back. */
    private static Mono<?> inTransaction(MethodTransaction own, Execution execution, Work<?, Throwable> method)
            throws Throwable {
        AtomicReference<@Nullable Throwable> thrown = new AtomicReference<>();
        return mono(own.around(() -> {
                    try {
                        return mono(method.call()).doOnError(thrown::set);
                    } catch (Exception e) {
                        thrown.set(e);
                        throw e;
                    }
                }))
                .doOnError(failure -> {
                    if (failure.equals(thrown.get()) && own.isUndoneBy(failure)) {
                        execution.sawRollback();
                    }
                });
    }

    private static Mono<?> mono(@Nullable Object returned) {
        return (Mono<?>) requireNonNull(returned, "A guarded method returned null in place of a Mono");
    }

    private static Mono<CallerResolver.Request> requestOf(ContextView context) {
        if (context.hasKey(REQUEST)) {
            return context.get(REQUEST);
        }
        return Callers.SECURITY ? Security.request() : Mono.empty();
    }

    /** A class of its own, so that it is loaded only with Spring Security. */
    private static final class Security {
        static Mono<CallerResolver.Request> request() {
            return ReactiveSecurityContextHolder.getContext()
                    .mapNotNull(context -> Callers.signedIn(context.getAuthentication()))
                    .map(Callers.OutsideHttp::new);
        }
    }
}
