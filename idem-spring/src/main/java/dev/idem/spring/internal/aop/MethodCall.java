package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.internal.support.Futures;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Outcome;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.store.TransactionalStore;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.CannotCreateTransactionException;

/**
 * The rest of a guarded call, from the place in its advice where its key is claimed. That place is the gate, or else the
 * outer checkpoint if the record can commit with the method's rows. See {@link AdviceChain}.
 */
public final class MethodCall {
    /** An adapter's code that gives the call to the engine. Retry advice further out may run it several times. */
    public interface Guard {
        @Nullable
        Object run(MethodCall method) throws Throwable;
    }

    final GuardSpec spec;
    private final CallScope scope;
    private final ProxyMethodInvocation start;
    private final @Nullable Caller innerCaller;
    private final boolean atOuterCheckpoint;

    /** The invocation at the inner checkpoint, while the key is being claimed or held inside the transaction. */
    private @Nullable ProxyMethodInvocation inTransaction;

    private boolean workHasBegun;
    private boolean recoveryHasBegun;

    private MethodCall(
            GuardSpec spec,
            CallScope scope,
            MethodInvocation start,
            @Nullable Caller innerCaller,
            boolean atOuterCheckpoint) {
        this.spec = spec;
        this.scope = scope;
        this.start = (ProxyMethodInvocation) start;
        this.innerCaller = innerCaller;
        this.atOuterCheckpoint = atOuterCheckpoint;
    }

    /**
     * Runs the guard, at its place, for a call that has reached the gate.
     *
     * @param innerCaller the caller for guarded and locked calls further in, if the annotation names a tenant
     */
    public static @Nullable Object guard(
            GuardSpec spec, MethodInvocation invocation, Call call, @Nullable Caller innerCaller, Guard guard)
            throws Throwable {
        boolean claimsInTransaction = spec.asyncKind() == AsyncReturnKind.NONE
                && CallScope.transactionOf(invocation) != null
                && spec.engine().storeOf(call.kind()) instanceof TransactionalStore;
        MethodInterceptor runGuard = here -> CallScope.within(
                here, scope -> new MethodCall(spec, scope, here, innerCaller, claimsInTransaction).run(guard));
        if (!claimsInTransaction) {
            return runGuard.invoke(invocation);
        }
        return CallScope.within(invocation, scope -> {
            scope.bypass.reset();
            try {
                return CallScope.proceedToOuterCheckpoint(
                        ((ProxyMethodInvocation) invocation).invocableClone(), runGuard);
            } finally {
                scope.bypass.rethrowEarlyAnswer();
            }
        });
    }

    /** Calls a method whose key is optional and absent. */
    public static @Nullable Object unguarded(MethodInvocation invocation) throws Throwable {
        return CallScope.proceedToOuterCheckpoint(invocation, null);
    }

    /** Makes one try of an attempt that stays open until all the method's advice has returned. */
    public Outcome runInScope(List<Call> calls, Task task) {
        return scope.attemptScope(spec.engine()).run(calls, task);
    }

    /** Returns whether transaction advice applies to the method. */
    public boolean hasTransaction() {
        return CallScope.transactionOf(start) != null;
    }

    public @Nullable Object[] arguments() {
        return start.getArguments();
    }

    /**
     * Calls the method. A stage or a Mono is returned as a {@link Task.Async}.
     *
     * @param subscription what subscribes to the method's Mono, or null if it returns none
     */
    public @Nullable Object proceed(@Nullable Object[] arguments, @Nullable MonoSubscription subscription)
            throws Throwable {
        workHasBegun = true;
        ProxyMethodInvocation inside = inTransaction;
        return CallContext.runAs(
                innerCaller,
                () -> inside != null
                        ? inside.invocableClone(arguments).proceed()
                        : proceedReportingTries(start.invocableClone(arguments), subscription));
    }

    public Optional<?> recover(@Nullable Object[] arguments) throws Throwable {
        recoveryHasBegun = true;
        return requireNonNull(CallContext.runAs(innerCaller, () -> spec.recover(start.invocableClone(arguments))));
    }

    MethodTransaction.@Nullable Advice transactionAdvice() {
        return !atOuterCheckpoint
                ? null
                : new MethodTransaction.Advice() {
                    @Override
                    public @Nullable Object around(MethodTransaction.Body body) throws Throwable {
                        return aroundTransaction(body);
                    }

                    @Override
                    public boolean suspendsCallers() {
                        return requireNonNull(CallScope.transactionOf(start)).suspendsCallers();
                    }
                };
    }

    private @Nullable Object run(Guard guard) throws Throwable {
        scope.bypass.reset();
        try {
            Object result = guard.run(this);
            if (!workHasBegun) {
                scope.bypass.noteReplay();
                if (result instanceof CompletableFuture<?> future && future.isCompletedExceptionally()) {
                    addMessageTo(Futures.failureOf(future));
                }
            }
            return result;
        } catch (RuntimeException e) {
            if (!workHasBegun) {
                scope.bypass.noteFailureBeforeWork(e);
                addMessageTo(e);
            }
            throw e;
        }
    }

    /** A refusal that comes once the recover method has run is that of a call further in, and keeps its own message. */
    private void addMessageTo(@Nullable Throwable failureBeforeWork) {
        if (!recoveryHasBegun) {
            spec.message().addTo(failureBeforeWork);
        }
    }

    private @Nullable Object aroundTransaction(MethodTransaction.Body body) throws Throwable {
        try {
            return CallScope.proceedToInnerCheckpoint(start.invocableClone(), inside -> {
                inTransaction = (ProxyMethodInvocation) inside;
                return body.run(DeclaredTransaction.current());
            });
        } catch (CannotCreateTransactionException e) {
            throw inTransaction == null ? DeclaredTransaction.storeUnavailable(e) : e;
        } finally {
            inTransaction = null;
        }
    }

    private @Nullable Object proceedReportingTries(MethodInvocation invocation, @Nullable MonoSubscription subscription)
            throws Throwable {
        RunningAttempt attempt = requireNonNull(CallContext.current().attempt());
        TryReporter reporter = new TryReporter(
                spec,
                attempt,
                CallScope.transactionOf(start),
                subscription == null ? null : subscription.callersTransaction());
        Object result = atOuterCheckpoint
                ? reporter.invoke(invocation)
                : CallScope.proceedToOuterCheckpoint(invocation, reporter);
        if (subscription != null) {
            return Task.Async.of(subscription.within(attempt).subscribe(result));
        }
        return spec.asyncKind() == AsyncReturnKind.STAGE ? Task.Async.of(result) : result;
    }
}
