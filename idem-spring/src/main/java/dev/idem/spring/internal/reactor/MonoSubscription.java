package dev.idem.spring.internal.reactor;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.Work;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.RunningLock;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.tx.ReactiveTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * One subscription to a guarded or locked method's Mono. Its advice runs off the event loop, and its work runs to its end
 * even if the subscriber cancels, unless that work is a part of the subscriber's transaction.
 */
public final class MonoSubscription {

    /** Advice that may block until the work has begun. */
    public interface Advice {
        CompletableFuture<?> run(MonoSubscription subscription, MethodInvocation invocation) throws Throwable;
    }

    private final Context context;
    private final @Nullable WatchedTransaction callersTransaction;

    /** Fails when the subscriber cancels. */
    private final CompletableFuture<Object> cancelled;

    private MonoSubscription(
            Context context, @Nullable WatchedTransaction callersTransaction, CompletableFuture<Object> cancelled) {
        this.context = context;
        this.callersTransaction = callersTransaction;
        this.cancelled = cancelled;
    }

    /** Returns a Mono. Its type is not declared, so that callers load without Reactor. */
    public static Object advise(Engine engine, MethodInvocation invocation, Advice advice) {
        Caller named = CallContext.current().caller();
        Callers.Binding bound = Callers.bound();
        // On an event loop the caller is found later, from the subscriber's context, since a resolver may block.
        Callers.Binding here = Schedulers.isInNonBlockingThread()
                ? bound
                : new Callers.Binding(
                        bound == null ? null : bound.request(), Callers.withinThisThread(engine::currentCaller));
        return Mono.deferContextual(context -> {
            MonoSubscription subscription = new MonoSubscription(
                    Context.of(context), ReactiveTransaction.of(context, engine), new CompletableFuture<>());
            Caller caller = named != null
                    ? named
                    : context.getOrDefault(Caller.class, CallContext.current().caller());
            CallContext outer = new CallContext(caller, context.getOrDefault(RunningAttempt.class, null), null);
            Work<CompletableFuture<?>, Throwable> start = () ->
                    outer.run(() -> advice.run(subscription, ((ProxyMethodInvocation) invocation).invocableClone()));
            Callers.Binding known = context.getOrDefault(Callers.Binding.class, here);
            Work<CompletableFuture<?>, Throwable> withoutRequest =
                    () -> known != null ? known.run(start) : Callers.withinThisThread(start);
            return requestOf(context)
                    .<Work<CompletableFuture<?>, Throwable>>map(request -> () -> Callers.withinRequest(request, start))
                    .defaultIfEmpty(withoutRequest)
                    .flatMap(work -> keepingLocks(
                            engine,
                            context,
                            Monos.offload(engine, work).flatMap(outcome -> Mono.fromFuture(outcome, true))))
                    .doOnCancel(() -> subscription.cancelled.completeExceptionally(
                            new IllegalStateException("The subscriber has cancelled")));
        });
    }

    /** A locked caller that cancels this call, as at a timeout, does not stop it. So its locks are held until the call ends. */
    private static Mono<?> keepingLocks(Engine engine, ContextView context, Mono<?> call) {
        List<RunningLock> locks = locksIn(context);
        if (locks.isEmpty()) {
            return call;
        }
        List<Runnable> ends =
                locks.stream().map(lock -> lock.keepHeld(engine.workers())).toList();
        return Mono.fromFuture(
                call.doOnTerminate(() -> ends.forEach(Runnable::run)).toFuture(), true);
    }

    /** Returns a subscription for Spring MVC, which has no subscriber's context and keeps its own on the thread. */
    public static MonoSubscription onThisThread() {
        return new MonoSubscription(Context.empty(), null, new CompletableFuture<>());
    }

    /** Returns this subscription as the work sees it, without one entry of its context. */
    public MonoSubscription without(Object key) {
        return new MonoSubscription(context.delete(key), callersTransaction, cancelled);
    }

    /** Returns this subscription for work that runs as an attempt, which HTTP clients find in the context. */
    public MonoSubscription within(RunningAttempt attempt) {
        return with(RunningAttempt.class, attempt);
    }

    /** The same for work under a lock, which reactive transactions further in check before they commit. */
    public MonoSubscription within(RunningLock lock) {
        return with(
                RunningLock.class,
                Stream.concat(locksIn(context).stream(), Stream.of(lock)).toList());
    }

    static List<RunningLock> locksIn(ContextView context) {
        return requireNonNull(context.getOrDefault(RunningLock.class, List.of()));
    }

    private MonoSubscription with(Object key, Object value) {
        return new MonoSubscription(context.put(key, value), callersTransaction, cancelled);
    }

    /** Returns what the subscriber's context has under a type, or null. */
    public <T> @Nullable T inContext(Class<T> type) {
        return context.getOrDefault(type, null);
    }

    /** Returns the subscriber's reactive transaction, or null if it has none. */
    public @Nullable WatchedTransaction callersTransaction() {
        return callersTransaction;
    }

    /** Subscribes in the subscriber's place. Calls further in have the caller that this thread has been given. */
    public CompletableFuture<?> subscribe(@Nullable Object mono) {
        Mono<?> work = Monos.cast(mono);
        WorkContext inside = new WorkContext();
        if (callersTransaction != null) {
            // A cancellation rolls that transaction back, and a statement that came after it would commit by itself.
            work = Mono.firstWithSignal(Mono.fromFuture(cancelled, true), work)
                    .onErrorResume(failure -> inside.whenStopped().then(Mono.error(failure)));
        }
        Caller named = CallContext.current().caller();
        Context ofWork = context.put(WorkContext.class, inside);
        return work.contextWrite(named == null ? ofWork : ofWork.put(Caller.class, named))
                .contextCapture()
                .toFuture();
    }

    private static Mono<CallerResolver.Request> requestOf(ContextView context) {
        if (context.hasKey(Monos.REQUEST)) {
            return context.get(Monos.REQUEST);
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
