package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.internal.attempt.ValueAttempt;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/**
 * What the parts of Idem's advice share on one thread, during one call of a guarded method. It keeps the attempt open until
 * all advice that might call the method again has returned.
 */
public final class CallScope {

    private static final String SHARED = CallScope.class.getName();
    private static final ThreadLocal<@Nullable CallScope> CURRENT = new ThreadLocal<>();

    /** What goes with the invocation, and so also reaches a thread to which other advice moves the call. */
    private static final class Shared {

        final AdviceLayout layout;
        volatile @Nullable MethodInterceptor checkpoint;

        Shared(AdviceLayout layout) {
            this.layout = layout;
        }
    }

    final RepeatBypass bypass = new RepeatBypass();

    private final Shared shared;
    private @Nullable MethodInterceptor checkpoint;
    private @Nullable ValueAttempt attempt;

    private CallScope(Shared shared) {
        this.shared = shared;
    }

    /** Marks an invocation that has reached the first of Idem's advice, and returns it. */
    static MethodInvocation begin(MethodInvocation invocation, AdviceLayout layout) {
        ProxyMethodInvocation call = (ProxyMethodInvocation) invocation;
        if (call.getUserAttribute(SHARED) == null) {
            call.setUserAttribute(SHARED, new Shared(layout));
        }
        return invocation;
    }

    /** Returns whether no advice stands between the method's transaction and the bean that its caller holds. */
    public static boolean resultIsFinal(MethodInvocation invocation, Object bean) {
        @SuppressWarnings("ReferenceEquality") // Two proxies of one target can be equal.
        boolean outermost = ((ProxyMethodInvocation) invocation).getProxy() == bean;
        return outermost && layoutOf(invocation).resultIsFinal();
    }

    static AdviceLayout layoutOf(MethodInvocation invocation) {
        return sharedOf(invocation).layout;
    }

    /** Runs work in the call's scope. If this thread has none yet, it makes one, which ends its attempt after the work. */
    static @Nullable Object within(MethodInvocation invocation, Work<?, Throwable> work) throws Throwable {
        if (find(invocation) != null) {
            return work.call();
        }
        CallScope outer = CURRENT.get();
        CallScope scope = new CallScope(sharedOf(invocation));
        CURRENT.set(scope);
        try {
            return work.call();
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

    /** Goes on through the advice further in, and gives the call to an interceptor when it reaches the outer checkpoint. */
    static @Nullable Object proceedTo(@Nullable MethodInterceptor checkpoint, MethodInvocation invocation)
            throws Throwable {
        return within(invocation, () -> {
            CallScope scope = requireNonNull(CURRENT.get());
            MethodInterceptor before = scope.checkpoint;
            scope.checkpoint = checkpoint;
            scope.shared.checkpoint = checkpoint;
            try {
                return EventLoops.proceed(invocation);
            } finally {
                scope.checkpoint = before;
            }
        });
    }

    /** Returns what awaits the call at the outer checkpoint, or null if the call is not guarded. */
    static @Nullable MethodInterceptor checkpointOf(MethodInvocation invocation) {
        CallScope scope = find(invocation);
        return scope != null ? scope.checkpoint : sharedOf(invocation).checkpoint;
    }

    /** Returns the open attempt if this is a retry of its calls, or else ends it and opens the next. */
    ValueAttempt attemptAt(List<Call> calls, Supplier<ValueAttempt> open) {
        ValueAttempt current = attempt;
        if (current == null || !current.awaitsRetryOf(calls)) {
            endAttempt();
            current = open.get();
            attempt = current;
        }
        return current;
    }

    private void endAttempt() {
        ValueAttempt ending = attempt;
        attempt = null;
        if (ending != null) {
            ending.end();
        }
    }

    private static Shared sharedOf(MethodInvocation invocation) {
        return (Shared) requireNonNull(((ProxyMethodInvocation) invocation).getUserAttribute(SHARED));
    }
}
