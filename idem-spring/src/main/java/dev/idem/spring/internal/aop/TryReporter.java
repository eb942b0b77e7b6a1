package dev.idem.spring.internal.aop;

import dev.idem.Work;
import dev.idem.internal.support.Futures;
import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.reactor.ReactiveTransactionAdvice;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import java.util.concurrent.atomic.AtomicBoolean;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Waits at the outer checkpoint for an attempt that has claimed its key further out, and tells it of each try that the
 * advice in between makes. Without it, a fallback's result would pass for the method's.
 *
 * @param callersTransaction the reactive transaction of the subscriber to the method's Mono
 */
record TryReporter(
        GuardSpec spec,
        RunningAttempt attempt,
        @Nullable DeclaredTransaction transaction,
        @Nullable WatchedTransaction callersTransaction)
        implements MethodInterceptor {
    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (transaction != null && transaction.isReactive()) {
            return Monos.eachSubscription(() -> beginTry(true), each -> inReactiveTransaction(each, invocation));
        }
        RunningAttempt.Try first = beginTry(transaction != null);
        MethodInterceptor inTransaction = inside -> first.runMethod(DeclaredTransaction.current(), inside::proceed);
        Work<?, Throwable> method = () -> transaction == null
                ? first.runMethod(null, invocation::proceed)
                : CallScope.proceedToInnerCheckpoint(invocation, inTransaction);
        try {
            // The advice in between may have moved the call to another thread.
            return reportEnd(first, CallContext.current().with(attempt).run(method));
        } catch (Throwable thrown) {
            first.ended(thrown);
            throw thrown;
        }
    }

    private @Nullable Object reportEnd(RunningAttempt.Try first, @Nullable Object result) {
        if (spec.asyncKind() == AsyncReturnKind.MONO) {
            // A retry subscribes to the same Mono again, and each further subscription is a try of its own.
            Object mono = Monos.require(result);
            AtomicBoolean subscribed = new AtomicBoolean();
            return Monos.eachSubscription(() -> subscribed.getAndSet(true) ? beginTry(false) : first, each -> mono);
        }
        if (spec.asyncKind() == AsyncReturnKind.STAGE) {
            return Futures.follow(Task.Async.of(result).end(), first::ended);
        }
        first.ended(null);
        return result;
    }

    private RunningAttempt.Try beginTry(boolean ownTransactionFirst) {
        RunningAttempt.Try next = attempt.beginTry(ownTransactionFirst);
        if (callersTransaction != null && transaction == null) {
            callersTransaction.watch(next.watchReactiveTransaction(false));
        }
        return next;
    }

    private Object inReactiveTransaction(RunningAttempt.Try current, MethodInvocation invocation) {
        return ReactiveTransactionAdvice.enter(invocation, spec.engine(), (own, inside) -> {
            if (own != null) {
                own.watch(current.watchReactiveTransaction(true));
            }
            return CallContext.current().with(attempt).run(() -> current.runMethod(null, inside::proceed));
        });
    }
}
