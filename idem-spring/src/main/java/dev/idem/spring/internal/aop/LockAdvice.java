package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Engine;
import dev.idem.internal.CallerScope;
import dev.idem.internal.lock.LockRequest;
import dev.idem.internal.lock.LockScope;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** The advice of {@link DistributedLock}, around whatever guard the method has. */
final class LockAdvice implements MethodInterceptor {

    private final Engine engine;
    private final MethodExpression key;
    private final TenantRule tenant;
    private final boolean global;
    private final String name;
    private final Duration waitFor;
    private final Duration maxRunTime;
    private final AsyncReturnKind asyncKind;
    private final MethodInterceptor inner;

    LockAdvice(
            Engine engine,
            GuardedMethod guarded,
            DistributedLock lock,
            UnaryOperator<String> placeholders,
            MethodInterceptor inner) {
        this.engine = engine;
        this.inner = inner;
        if (lock.key().isBlank()) {
            throw guarded.refuse("its lock has no key.", "Write one such as #orderNo.");
        }
        // Unlike a guard's key this may be a constant, which is one lock for all calls.
        this.key = new MethodExpression(guarded, "key", lock.key(), Set.of("caller"));
        Idempotent guard = guarded.find(Idempotent.class);
        boolean inherits = guard != null && lock.tenant().isBlank() && !lock.global();
        this.tenant = new TenantRule(
                engine,
                guarded,
                inherits ? requireNonNull(guard).tenant() : lock.tenant(),
                lock.global(),
                Set.of("caller"));
        this.global = lock.global();
        this.name = lock.name().isBlank() ? guarded.signature() : guarded.read(() -> placeholders.apply(lock.name()));
        this.waitFor = lock.waitFor().isBlank()
                ? Duration.ZERO
                : guarded.read(() -> Durations.parse("waitFor", placeholders.apply(lock.waitFor())));
        this.maxRunTime = guarded.read(() -> Durations.maxRunTime(placeholders.apply(lock.maxRunTime())));
        this.asyncKind = AsyncReturnKind.of(guarded.returnType());
        if (asyncKind != AsyncReturnKind.STAGE && asyncKind != AsyncReturnKind.MONO) {
            ReturnTypes.requireFinished(guarded, guarded.returnType());
        }
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (asyncKind == AsyncReturnKind.MONO) {
            return MonoSubscription.advise(
                    engine,
                    invocation,
                    (subscription, each) ->
                            requireNonNull(locked(each, scope -> subscribe(scope, subscription, each))));
        }
        Work<?, Throwable> work = () -> inner.invoke(invocation);
        if (asyncKind == AsyncReturnKind.STAGE) {
            return this.<CompletableFuture<?>>locked(invocation, scope -> scope.callAsync(work, engine.workers()));
        }
        return locked(invocation, scope -> scope.call(work));
    }

    private CompletableFuture<?> subscribe(LockScope scope, MonoSubscription subscription, MethodInvocation invocation)
            throws Throwable {
        WatchedTransaction callers = subscription.callersTransaction();
        if (callers != null) {
            callers.watch(scope.holdUntilEndOfTransaction());
        }
        Work<CompletableFuture<?>, Throwable> work =
                () -> subscription.within(scope).subscribe(inner.invoke(invocation));
        return scope.callAsync(work, engine.workers());
    }

    private interface LockedWork<T> {
        @Nullable
        T run(LockScope scope) throws Throwable;
    }

    private <T> @Nullable T locked(MethodInvocation invocation, LockedWork<T> work) throws Throwable {
        Caller caller = engine.currentCaller();
        Map<String, @Nullable Object> extras = Collections.singletonMap("caller", caller.id());
        List<String> keys = keys(key.value(invocation.getArguments(), extras));
        Caller named = tenant.named(name, caller, invocation.getArguments(), extras);
        LockRequest request = new LockRequest(
                name,
                keys,
                global ? null : engine.requireTenant(name, (named != null ? named : caller).tenant()),
                waitFor,
                maxRunTime,
                endsWithCommit(CallScope.layoutOf(invocation).transaction()));
        return CallerScope.run(named, () -> work.run(engine.lock(request)));
    }

    private boolean endsWithCommit(@Nullable DeclaredTransaction transaction) {
        return transaction != null
                && transaction.alwaysWrites()
                && (asyncKind == AsyncReturnKind.NONE || transaction.isReactive());
    }

    private List<String> keys(@Nullable Object value) {
        Collection<?> values = value instanceof Collection<?> many
                ? many
                : value instanceof Object[] array ? Arrays.asList(array) : Collections.singleton(value);
        List<String> keys =
                values.stream().map(KeyText::of).filter(Objects::nonNull).toList();
        if (keys.isEmpty() || keys.size() < values.size()) {
            throw engine.refused(name, new IdemException.KeyMissing(key.text()));
        }
        return keys;
    }
}
