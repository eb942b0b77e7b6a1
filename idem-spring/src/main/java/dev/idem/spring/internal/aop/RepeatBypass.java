package dev.idem.spring.internal.aop;

import dev.idem.IdemException;
import dev.idem.Work;
import java.util.concurrent.CancellationException;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Carries the answer to a repeat past advice that would take it for the method's own. A retry would repeat a refusal, a
 * circuit breaker would count it and answer with its fallback, and a cache would put an old result over a newer one.
 */
final class RepeatBypass {

    /** A refusal, or the {@link ResponseReady} of a replayed request. */
    private @Nullable RuntimeException earlyAnswer;

    private boolean replayed;

    /** The answer, while the advice in between is shown something else. */
    private @Nullable Work<?, Throwable> hidden;

    void reset() {
        earlyAnswer = null;
        replayed = false;
    }

    void noteReplay() {
        replayed = true;
    }

    /** A store that is down is a failure like any other, which retries and fallbacks are there for. */
    void noteFailureBeforeWork(RuntimeException failure) {
        if (failure instanceof ResponseReady
                || (failure instanceof IdemException && !(failure instanceof IdemException.StoreUnavailable))) {
            earlyAnswer = failure;
        }
    }

    /** Throws the early answer again, whatever advice has made of it. */
    void rethrowEarlyAnswer() {
        if (earlyAnswer != null) {
            throw earlyAnswer;
        }
    }

    /** Stands directly inside advice that reacts to failures, and shows it a refusal as a null result. */
    static @Nullable Object hideRefusal(MethodInvocation invocation) throws Throwable {
        RepeatBypass bypass = of(invocation);
        try {
            return bypass.hidden != null ? null : invocation.proceed();
        } catch (RuntimeException e) {
            if (!e.equals(bypass.earlyAnswer)) {
                throw e;
            }
            bypass.hidden = () -> {
                throw e;
            };
            return null;
        }
    }

    /** Stands directly inside cache advice, and shows it a replay as a failure, which it does not store. */
    static @Nullable Object hideReplay(MethodInvocation invocation) throws Throwable {
        RepeatBypass bypass = of(invocation);
        Object result = invocation.proceed();
        if (!bypass.replayed) {
            return result;
        }
        bypass.hidden = () -> result;
        throw new CancellationException("A replay is not cached");
    }

    /** Stands directly outside either kind of advice. */
    static @Nullable Object restore(MethodInvocation invocation) throws Throwable {
        RepeatBypass bypass = of(invocation);
        Object result = null;
        try {
            result = invocation.proceed();
        } catch (Throwable thrown) {
            if (bypass.hidden == null) {
                throw thrown;
            }
        }
        Work<?, Throwable> answer = bypass.hidden;
        bypass.hidden = null;
        return answer == null ? result : answer.call();
    }

    /** On a thread to which other advice has moved the call, nothing is known of the answer and nothing is hidden. */
    private static RepeatBypass of(MethodInvocation invocation) {
        CallScope scope = CallScope.find(invocation);
        return scope == null ? new RepeatBypass() : scope.bypass;
    }
}
