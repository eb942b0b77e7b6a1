package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.engine.Call;
import dev.idem.internal.CallerScope;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.Pending;
import dev.idem.internal.attempt.Rule;
import dev.idem.internal.attempt.Task;
import dev.idem.internal.attempt.ValueAttempt;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.tx.CurrentMethodTransaction;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.store.TransactionalStore;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.CannotCreateTransactionException;

/** The rest of a guarded call, from the place in its advice where its key is claimed. */
public final class MethodCall {

    /** Claims the key and runs the call. Retry advice further out may have this done several times. */
    public interface Guard {
        @Nullable
        Object run(MethodCall method) throws Throwable;
    }

    private final GuardSpec spec;
    private final ProxyMethodInvocation start;
    private final @Nullable Caller named;

    /** Whether the transaction advice comes next. If not, this is the gate. */
    private final boolean atTransaction;

    /** Set while the key is being claimed, or held, inside the transaction. */
    private @Nullable ProxyMethodInvocation inside;

    private boolean workHasBegun;

    private MethodCall(GuardSpec spec, MethodInvocation start, @Nullable Caller named, boolean atTransaction) {
        this.spec = spec;
        this.start = (ProxyMethodInvocation) start;
        this.named = named;
        this.atTransaction = atTransaction;
    }

    /**
     * Runs the guard for a call that has reached the gate: there, or else just before the transaction advice, if the record
     * can commit with the method's rows.
     *
     * @param named the caller for guarded and locked calls further in, if the annotation names a tenant
     */
    public static @Nullable Object guard(
            GuardSpec spec, MethodInvocation invocation, Call call, @Nullable Caller named, Guard guard)
            throws Throwable {
        boolean late = spec.asyncKind() == AsyncReturnKind.NONE
                && CallScope.layoutOf(invocation).transaction() != null
                && spec.engine().storeFor(call.kind() == Call.Kind.TOKEN) instanceof TransactionalStore;
        if (!late) {
            return new MethodCall(spec, invocation, named, false).runIn(guard);
        }
        return CallScope.within(invocation, () -> {
            RepeatBypass bypass = requireNonNull(CallScope.find(invocation)).bypass;
            bypass.reset();
            try {
                return CallScope.proceedTo(
                        checkpoint -> new MethodCall(spec, checkpoint, named, true).runIn(guard),
                        ((ProxyMethodInvocation) invocation).invocableClone());
            } finally {
                bypass.rethrowRefusal();
            }
        });
    }

    /** Calls a method whose key is optional and absent. */
    public static @Nullable Object unguarded(MethodInvocation invocation) throws Throwable {
        return CallScope.proceedTo(null, invocation);
    }

    /** Makes one try of an attempt that lasts as long as the call's scope. */
    public @Nullable Object runBlocking(List<Call> calls, Supplier<ValueAttempt> open, Task<Throwable> task)
            throws Throwable {
        return requireNonNull(CallScope.find(start)).attemptAt(calls, open).run(task);
    }

    public @Nullable Object[] arguments() {
        return start.getArguments();
    }

    /** Calls the method. For a stage it returns a {@link Pending}. */
    public @Nullable Object proceed(@Nullable Object[] arguments) throws Throwable {
        return proceed(arguments, null);
    }

    /** The same for a method that may return a Mono, which is then subscribed to and given as a {@link Pending}. */
    public @Nullable Object proceed(@Nullable Object[] arguments, @Nullable MonoSubscription subscription)
            throws Throwable {
        workHasBegun = true;
        ProxyMethodInvocation inTransaction = inside;
        return CallerScope.run(
                named,
                () -> inTransaction != null
                        ? inTransaction.invocableClone(arguments).proceed()
                        : proceedObserved(start.invocableClone(arguments), subscription));
    }

    public Optional<?> recover(@Nullable Object[] arguments) throws Throwable {
        return requireNonNull(CallerScope.run(named, () -> spec.recover(start.invocableClone(arguments))));
    }

    public Rule ruleFor(@Nullable Object result, @Nullable Object[] arguments) {
        return spec.ruleFor(result, arguments);
    }

    Task.@Nullable TransactionAdvice<Throwable> transactionAdvice() {
        return atTransaction ? this::aroundTransaction : null;
    }

    private @Nullable Object runIn(Guard guard) throws Throwable {
        return CallScope.within(start, () -> {
            RepeatBypass bypass = requireNonNull(CallScope.find(start)).bypass;
            bypass.reset();
            try {
                Object result = guard.run(this);
                if (!workHasBegun) {
                    bypass.noteReplay();
                }
                return result;
            } catch (RuntimeException e) {
                if (!workHasBegun) {
                    bypass.noteFailureBeforeWork(e);
                }
                throw e;
            }
        });
    }

    private @Nullable Object aroundTransaction(Task.Body<Throwable> body) throws Throwable {
        try {
            return Checkpoints.enterTransaction(start.invocableClone(), invocation -> {
                inside = (ProxyMethodInvocation) invocation;
                return body.run(new CurrentMethodTransaction());
            });
        } catch (CannotCreateTransactionException e) {
            throw inside == null ? DeclaredTransaction.storeUnavailable(e) : e;
        } finally {
            inside = null;
        }
    }

    private @Nullable Object proceedObserved(MethodInvocation invocation, @Nullable MonoSubscription subscription)
            throws Throwable {
        Execution execution = requireNonNull(Execution.current());
        TryObserver tries = new TryObserver(
                spec.engine(),
                execution,
                spec.asyncKind(),
                CallScope.layoutOf(start).transaction(),
                subscription == null ? null : subscription.callersTransaction());
        Object result = atTransaction ? tries.invoke(invocation) : CallScope.proceedTo(tries, invocation);
        if (subscription != null) {
            result = subscription.within(execution).subscribe(result);
        } else if (spec.asyncKind() != AsyncReturnKind.STAGE) {
            tries.adviceHasAnswered();
            return result;
        }
        return Pending.of(result, failure -> tries.adviceHasAnswered());
    }
}
