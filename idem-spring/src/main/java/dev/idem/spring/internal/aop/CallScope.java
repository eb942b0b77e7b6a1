package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.AttemptScope;
import dev.idem.spi.Engine;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;

/**
 * What the parts of Idem's advice share during one call of a guarded method. It keeps the attempt open until all advice
 * that might call the method again has returned. {@link AdviceChain} shows where the gate and the checkpoints stand.
 *
 * <p>Design note. Other advice, such as a time limiter, may move the call to other threads, even to several at once. Each
 * thread then has a scope of its own, which only that thread touches. The little that must reach them all is {@link
 * Shared}, and travels with the invocation.
 */
public final class CallScope {
    /** Work that is given the scope in which it runs. */
    interface ScopedWork {
        @Nullable
        Object run(CallScope scope) throws Throwable;
    }

    private static final String SHARED = CallScope.class.getName();
    private static final ThreadLocal<@Nullable CallScope> CURRENT = new ThreadLocal<>();

    private static final class Shared {
        final AdviceChain.Layout layout;
        volatile @Nullable MethodInterceptor atOuterCheckpoint;

        Shared(AdviceChain.Layout layout) {
            this.layout = layout;
        }
    }

    final RepeatBypass bypass = new RepeatBypass();
    private final Shared shared;
    private @Nullable MethodInterceptor atOuterCheckpoint;
    private @Nullable MethodInterceptor atInnerCheckpoint;
    private @Nullable AttemptScope attemptScope;

    private CallScope(Shared shared) {
        this.shared = shared;
    }

    /** Marks an invocation that has reached the first of Idem's advice, and returns it. */
    static MethodInvocation begin(MethodInvocation invocation, AdviceChain.Layout layout) {
        ProxyMethodInvocation call = (ProxyMethodInvocation) invocation;
        if (call.getUserAttribute(SHARED) == null) {
            call.setUserAttribute(SHARED, new Shared(layout));
        }
        return invocation;
    }

    /** Returns whether nothing between the method's transaction and the caller of this bean can change the result. */
    public static boolean resultIsFinal(MethodInvocation invocation, Object bean) {
        @SuppressWarnings("ReferenceEquality") // Two proxies of one target can be equal.
        boolean outermost = ((ProxyMethodInvocation) invocation).getProxy() == bean;
        return outermost && sharedOf(invocation).layout.resultIsFinal();
    }

    /** Returns null if no transaction advice applies to the method. */
    static @Nullable DeclaredTransaction transactionOf(MethodInvocation invocation) {
        return sharedOf(invocation).layout.transaction();
    }

    /** Adds the name of the called bean to an operation, if another bean has the same method. It is part of stored ids. */
    public static String withTwinName(String operation, MethodInvocation invocation) {
        String twin = sharedOf(invocation).layout.twinName().get();
        return twin == null ? operation : operation + " @" + twin;
    }

    /** Runs work in the call's scope. If this thread has none yet, it makes one, which ends its attempt after the work. */
    static @Nullable Object within(MethodInvocation invocation, ScopedWork work) throws Throwable {
        CallScope outer = CURRENT.get();
        Shared shared = sharedOf(invocation);
        if (outer != null && outer.shared.equals(shared)) {
            return work.run(outer);
        }
        CallScope scope = new CallScope(shared);
        CURRENT.set(scope);
        try {
            return work.run(scope);
        } finally {
            CURRENT.set(outer);
            scope.endAttempt();
        }
    }

    static @Nullable CallScope find(MethodInvocation invocation) {
        CallScope scope = CURRENT.get();
        return scope != null && scope.shared.equals(sharedOf(invocation)) ? scope : null;
    }

    /** Ends the call's attempt now, so that the next pass through its advice is a repeat and not a retry. */
    public static void endAttempt(MethodInvocation invocation) {
        CallScope scope = find(invocation);
        if (scope != null) {
            scope.endAttempt();
        }
    }

    /** Goes on through the advice further in. An interceptor, if one is given, gets the call at the outer checkpoint. */
    static @Nullable Object proceedToOuterCheckpoint(MethodInvocation invocation, @Nullable MethodInterceptor next)
            throws Throwable {
        return within(invocation, scope -> {
            MethodInterceptor before = scope.atOuterCheckpoint;
            scope.atOuterCheckpoint = next;
            scope.shared.atOuterCheckpoint = next;
            try {
                // The call may have changed threads, and AspectJ advice further in looks the invocation up on its
                // thread.
                return ExposeInvocationInterceptor.INSTANCE.invoke(invocation);
            } finally {
                scope.atOuterCheckpoint = before;
            }
        });
    }

    /** Goes on from the outer checkpoint into a blocking transaction. The interceptor gets the call at the inner one. */
    static @Nullable Object proceedToInnerCheckpoint(MethodInvocation invocation, MethodInterceptor next)
            throws Throwable {
        return within(invocation, scope -> {
            scope.atInnerCheckpoint = next;
            try {
                return invocation.proceed();
            } finally {
                scope.atInnerCheckpoint = null;
            }
        });
    }

    static @Nullable MethodInterceptor waitingAtOuterCheckpoint(MethodInvocation invocation) {
        CallScope scope = find(invocation);
        return scope != null ? scope.atOuterCheckpoint : sharedOf(invocation).atOuterCheckpoint;
    }

    static @Nullable MethodInterceptor waitingAtInnerCheckpoint(MethodInvocation invocation) {
        CallScope scope = find(invocation);
        return scope == null ? null : scope.atInnerCheckpoint;
    }

    AttemptScope attemptScope(Engine engine) {
        attemptScope = attemptScope != null ? attemptScope : engine.openScope();
        return attemptScope;
    }

    private void endAttempt() {
        AttemptScope ending = attemptScope;
        attemptScope = null;
        if (ending != null) {
            ending.close();
        }
    }

    private static Shared sharedOf(MethodInvocation invocation) {
        return (Shared) requireNonNull(((ProxyMethodInvocation) invocation).getUserAttribute(SHARED));
    }
}
