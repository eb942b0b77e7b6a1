package dev.idem.spring.internal.coroutine;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.CallContext;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.reactor.WorkContext;
import dev.idem.spring.internal.tx.SpringTransactions;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.function.Function;
import kotlin.Unit;
import kotlin.coroutines.Continuation;
import kotlin.coroutines.CoroutineContext;
import kotlin.coroutines.EmptyCoroutineContext;
import kotlin.coroutines.intrinsics.IntrinsicsKt;
import kotlinx.coroutines.Dispatchers;
import kotlinx.coroutines.Job;
import kotlinx.coroutines.reactor.MonoKt;
import kotlinx.coroutines.reactor.ReactorContext;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodParameter;
import reactor.core.Exceptions;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * The two ends of a suspend function's advice. At the inner end Spring makes a Mono that runs the function as a new coroutine,
 * with the context of the continuation in the last argument. At the outer end it has that continuation await the Mono. All
 * advice in between sees a method that returns a Mono.
 */
public final class SuspendingCalls {

    private SuspendingCalls() {}

    /** Returns the advice that stands before all other, and so runs in the caller's coroutine. */
    public static MethodInterceptor outermost(String function, Class<?> result) {
        boolean returnsValueClass = KotlinDetector.isInlineClass(result);
        return call -> {
            if (SpringTransactions.isWriting()) {
                // The function may resume on this thread or on any other, so a rollback may or may not undo its work.
                throw new IllegalStateException("The suspend function " + function
                        + " was called inside a blocking transaction, which Idem cannot follow into a coroutine."
                        + " Call it outside the transaction, or guard a blocking function in its place.");
            }
            Object returned = ((ProxyMethodInvocation) call).invocableClone().proceed();
            Mono<?> outcome = WorkContext.insideThisThreadsCall(
                    returned instanceof Mono<?> mono ? mono : Mono.justOrEmpty(returned));
            return returnsValueClass ? suspendUntil(outcome, call) : outcome;
        };
    }

    /** Returns the advice that stands after all other, and gives the function's coroutine its caller, attempt and locks. */
    public static MethodInterceptor innermost() {
        return call -> Mono.deferContextual(subscriber -> {
            MethodInvocation clone = ((ProxyMethodInvocation) call).invocableClone();
            WorkContext work = WorkContext.in(subscriber);
            if (work != null) {
                @Nullable Object[] arguments = clone.getArguments();
                ThreadState state = new ThreadState(WorkContext.callIn(subscriber), work.caller(), context -> {
                    work.noteStart(stopped -> onEnd(context, stopped));
                    return () -> {};
                });
                // Spring adds the subscriber's context. The continuation's would bring back what advice has taken out.
                arguments[arguments.length - 1] = new ContextOnly(
                        contextOf(arguments).minusKey(ReactorContext.Key).plus(state));
            }
            return Monos.orError(clone::proceed);
        });
    }

    /** Returns advice for an unguarded function, which adds to the context of its coroutine. It must stand before all other. */
    static MethodInterceptor adding(Function<ContextView, CoroutineContext> addition) {
        return call -> {
            MethodInvocation clone = ((ProxyMethodInvocation) call).invocableClone();
            @Nullable Object[] arguments = clone.getArguments();
            CoroutineContext context = contextOf(arguments);
            ReactorContext subscriber = context.get(ReactorContext.Key);
            arguments[arguments.length - 1] = new ContextOnly(
                    context.plus(addition.apply(subscriber == null ? Context.empty() : subscriber.getContext())));
            Object returned = clone.proceed();
            return returned instanceof Mono<?> mono
                            && KotlinDetector.isInlineClass(
                                    new MethodParameter(call.getMethod(), -1).getParameterType())
                    ? suspendUntil(mono, call)
                    : returned;
        };
    }

    /** Calls a suspend function with the arguments of the guarded call that this thread runs, and blocks until it has ended. */
    public static @Nullable Object callAndWait(@Nullable Object target, Method function, @Nullable Object[] given)
            throws Throwable {
        @Nullable Object[] arguments = Arrays.copyOf(given, function.getParameterCount());
        // The caller's dispatcher may need the very thread that waits here.
        arguments[arguments.length - 1] = new ContextOnly(contextOf(arguments)
                .plus(Dispatchers.getIO())
                .plus(new ThreadState(CallContext.current(), Callers.bound())));
        try {
            return ((Mono<?>) requireNonNull(AopUtils.invokeJoinpointUsingReflection(target, function, arguments)))
                    .block();
        } catch (RuntimeException e) {
            throw Exceptions.unwrap(e);
        }
    }

    /**
     * Gives the caller its result through its continuation, even if the result is there at once. A value class is boxed on
     * that way and may be unboxed on the direct one, where the proxies of Spring 6 cause a ClassCastException.
     */
    @SuppressWarnings("unchecked")
    private static Object suspendUntil(Mono<?> outcome, MethodInvocation call) {
        @Nullable Object[] arguments = call.getArguments();
        Continuation<Object> caller = (Continuation<Object>) requireNonNull(arguments[arguments.length - 1]);
        Object suspended = IntrinsicsKt.getCOROUTINE_SUSPENDED();
        Object result = MonoKt.awaitSingleOrNull((Mono<Object>) outcome, caller);
        if (!suspended.equals(result)) {
            IntrinsicsKt.intercepted(caller).resumeWith(result);
        }
        // The proxy awaits what this returns, and after a cancellation it would resume the caller a second time.
        arguments[arguments.length - 1] = new ContextOnly(EmptyCoroutineContext.INSTANCE);
        return suspended;
    }

    private static void onEnd(CoroutineContext coroutine, Runnable action) {
        requireNonNull(coroutine.get(Job.Key)).invokeOnCompletion(failure -> {
            action.run();
            return Unit.INSTANCE;
        });
    }

    private static CoroutineContext contextOf(@Nullable Object[] arguments) {
        return arguments[arguments.length - 1] instanceof Continuation<?> continuation
                ? continuation.getContext()
                : EmptyCoroutineContext.INSTANCE;
    }

    /** Stands in for a continuation where Spring only reads its context. */
    private record ContextOnly(CoroutineContext context) implements Continuation<Object> {
        @Override
        public CoroutineContext getContext() {
            return context;
        }

        @Override
        public void resumeWith(Object result) {
            throw new IllegalStateException("This continuation is not meant to be resumed");
        }
    }
}
