package dev.idem.spring.internal.aop;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.reactor.ReactiveTransactionAdvice;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * The two interceptors directly outside and inside a method's transaction advice. A method with no such advice has only the
 * outer one, directly around itself.
 */
record Checkpoints(@Nullable DeclaredTransaction transaction, Supplier<Engine> engine) {

    private static final ThreadLocal<@Nullable MethodInterceptor> INSIDE = new ThreadLocal<>();

    /** Goes on from the outer checkpoint into a blocking transaction, and gives the call to an interceptor there. */
    static @Nullable Object enterTransaction(MethodInvocation outside, MethodInterceptor inside) throws Throwable {
        MethodInterceptor before = INSIDE.get();
        INSIDE.set(inside);
        try {
            return outside.proceed();
        } finally {
            INSIDE.set(before);
        }
    }

    @Nullable
    Object outer(MethodInvocation invocation) throws Throwable {
        MethodInterceptor guard = CallScope.checkpointOf(invocation);
        if (guard != null) {
            return guard.invoke(invocation);
        }
        return isReactive()
                ? ReactiveTransactionAdvice.enter(
                        invocation, engine.get().workers(), (unused, inside) -> inside.proceed())
                : enterTransaction(invocation, MethodInvocation::proceed);
    }

    @Nullable
    Object inner(MethodInvocation invocation) throws Throwable {
        if (isReactive()) {
            return ReactiveTransactionAdvice.inside(invocation);
        }
        MethodInterceptor inside = INSIDE.get();
        INSIDE.set(null);
        return inside == null ? invocation.proceed() : inside.invoke(invocation);
    }

    private boolean isReactive() {
        return transaction != null && transaction.isReactive();
    }
}
