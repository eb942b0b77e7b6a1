package dev.idem.spring.internal.aop;

import dev.idem.engine.Engine;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.MethodTransaction;
import dev.idem.internal.attempt.Pending;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.reactor.ReactiveTransactionAdvice;
import dev.idem.spring.internal.tx.CurrentMethodTransaction;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Stands at the outer checkpoint for an attempt that has claimed its key further out, and tells it of each try that the
 * advice in between makes. Without it, a fallback's result would pass for the method's.
 */
final class TryObserver implements MethodInterceptor {

    private final Engine engine;
    private final Execution execution;
    private final AsyncReturnKind asyncKind;
    private final @Nullable DeclaredTransaction transaction;

    /** The reactive transaction of a Mono's subscriber. */
    private final @Nullable WatchedTransaction subscribers;

    /** What to tell if the latest try fails. It is null once that try has ended. */
    private final AtomicReference<@Nullable Consumer<Throwable>> running = new AtomicReference<>();

    TryObserver(
            Engine engine,
            Execution execution,
            AsyncReturnKind asyncKind,
            @Nullable DeclaredTransaction transaction,
            @Nullable WatchedTransaction subscribers) {
        this.engine = engine;
        this.execution = execution;
        this.asyncKind = asyncKind;
        this.transaction = transaction;
        this.subscribers = subscribers;
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (transaction != null && transaction.isReactive()) {
            return Monos.observe(
                    ReactiveTransactionAdvice.enter(invocation, engine.workers(), this::runInReactiveTransaction),
                    () -> beginTry(true));
        }
        Consumer<@Nullable Throwable> ended = beginTry(transaction != null);
        Runnable leave = execution.enter();
        try {
            Object result = transaction == null
                    ? runMethod(null, invocation)
                    : Checkpoints.enterTransaction(
                            invocation, inside -> runMethod(new CurrentMethodTransaction(), inside));
            return observe(result, ended);
        } catch (Throwable thrown) {
            ended.accept(thrown);
            throw thrown;
        } finally {
            leave.run();
        }
    }

    /** Notes that the advice has given its result. If the method has not, that result is a fallback's. */
    void adviceHasAnswered() {
        Consumer<Throwable> failed = running.getAndSet(null);
        if (failed != null) {
            failed.accept(new CancellationException("Advice has answered in the method's place"));
        }
    }

    private @Nullable Object observe(@Nullable Object result, Consumer<@Nullable Throwable> ended) {
        if (asyncKind == AsyncReturnKind.MONO) {
            // A retry subscribes to the same Mono again.
            AtomicBoolean first = new AtomicBoolean(true);
            return Monos.observe(result, () -> first.getAndSet(false) ? ended : beginTry(false));
        }
        if (asyncKind == AsyncReturnKind.STAGE) {
            return Pending.of(result, ended).end();
        }
        ended.accept(null);
        return result;
    }

    /** Returns what is told of the try's end: null for a success, or else its failure. */
    private Consumer<@Nullable Throwable> beginTry(boolean ownTransactionFirst) {
        requireOpen();
        Consumer<Throwable> failed = execution.beginTry(ownTransactionFirst);
        running.set(failed);
        if (subscribers != null && transaction == null) {
            subscribers.watch(execution.watchReactive(false));
        }
        return failure -> {
            if (running.compareAndSet(failed, null) && failure != null) {
                failed.accept(failure);
            }
        };
    }

    private @Nullable Object runInReactiveTransaction(@Nullable WatchedTransaction own, MethodInvocation inside)
            throws Throwable {
        if (own != null) {
            own.watch(execution.watchReactive(true));
        }
        Runnable leave = execution.enter();
        try {
            return runMethod(null, inside);
        } finally {
            leave.run();
        }
    }

    private @Nullable Object runMethod(@Nullable MethodTransaction own, MethodInvocation invocation) throws Throwable {
        return execution.runMethod(own, () -> {
            requireOpen();
            return invocation.proceed();
        });
    }

    /** Advice that timed out may still have the call in a queue, when the key has been freed because it never began. */
    private void requireOpen() {
        if (execution.hasEnded()) {
            throw new CancellationException("The guarded call has ended before its method began");
        }
    }
}
