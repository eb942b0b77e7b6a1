package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.KEY_NOT_DECLARED;
import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.LockRequest;
import dev.idem.spi.Outcome;
import dev.idem.spi.RunningLock;
import dev.idem.spi.Task;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.Durations;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.KeyExpression;
import dev.idem.spring.internal.method.RefusalMessage;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.method.TenantRule;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.BeanFactory;

/** The advice of {@link DistributedLock}, around whatever guard the method has. */
public final class LockAdvice implements MethodInterceptor {
    /** The name of the user attribute that marks an invocation as a scheduler's, which has no caller to tell of a busy lock. */
    public static final String SCHEDULED = LockAdvice.class.getName() + ".scheduled";

    private static final Logger LOG = System.getLogger(LockAdvice.class.getName());

    private final Engine engine;
    private final KeyExpression key;
    private final TenantRule tenant;
    private final boolean global;
    private final String name;
    private final Duration waitFor;
    private final Duration maxRunTime;
    private final RefusalMessage message;
    private final AsyncReturnKind asyncKind;
    private final MethodInterceptor inner;

    LockAdvice(
            BeanFactory beans,
            Engine engine,
            GuardedMethod guarded,
            DistributedLock lock,
            UnaryOperator<String> placeholders,
            MethodInterceptor inner) {
        this.engine = engine;
        this.inner = inner;
        if (lock.key().isBlank()) {
            throw guarded.refuse(
                    KEY_NOT_DECLARED,
                    "its lock has no key.",
                    "Give @DistributedLock a key, such as key = \"#orderNo\".");
        }
        // Unlike a guard's key this may be a constant, which is one lock for all calls.
        this.key = new KeyExpression(beans, guarded, "key", lock.key(), Set.of("caller"));
        Idempotent guard = guarded.find(Idempotent.class);
        boolean inherits = guard != null && lock.tenant().isBlank() && !lock.global();
        this.tenant = new TenantRule(
                beans,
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
        this.message = new RefusalMessage(beans, guarded, lock.message(), placeholders);
        this.asyncKind = AsyncReturnKind.of(guarded.returnType());
        if (asyncKind != AsyncReturnKind.STAGE && asyncKind != AsyncReturnKind.MONO) {
            ReturnTypes.requireFinished(guarded, guarded.returnType());
        }
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (asyncKind == AsyncReturnKind.MONO) {
            return MonoSubscription.advise(engine, invocation, (subscription, each) ->
                    (CompletableFuture<?>) requireNonNull(locked(each, () -> subscribe(subscription, each))));
        }
        return locked(invocation, () -> {
            Object result = inner.invoke(invocation);
            return asyncKind == AsyncReturnKind.STAGE ? Task.Async.of(result) : result;
        });
    }

    private Task.Async subscribe(MonoSubscription subscription, MethodInvocation invocation) throws Throwable {
        RunningLock lock = requireNonNull(CallContext.current().lock());
        WatchedTransaction callers = subscription.callersTransaction();
        if (callers != null) {
            callers.watch(lock.watchCallersTransaction());
        }
        return Task.Async.of(subscription.within(lock).subscribe(inner.invoke(invocation)));
    }

    private @Nullable Object locked(MethodInvocation invocation, Work<?, Throwable> work) throws Throwable {
        Caller caller = engine.currentCaller();
        Map<String, @Nullable Object> extras = Collections.singletonMap("caller", caller.id());
        List<String> keys = textsOf(key.ofEach(invocation.getArguments(), extras));
        Caller inTenant = tenant.callerInTenant(name, caller, invocation.getArguments(), extras);

        String owner = (inTenant != null ? inTenant : caller).tenant();
        boolean scheduled = ((ProxyMethodInvocation) invocation).getUserAttribute(SCHEDULED) != null;
        LockRequest request = new LockRequest(
                name,
                keys,
                owner,
                // A job works for no tenant, unless the application gives it one.
                global || (scheduled && owner == null),
                waitFor,
                maxRunTime,
                endsWithCommit(CallScope.transactionOf(invocation)));
        return CallContext.runAs(inTenant, () -> {
            Outcome outcome = engine.lock(request, work);
            if (outcome instanceof Outcome.Refused refused) {
                if (scheduled && refused.refusal() instanceof IdemException.Locked) {
                    LOG.log(Level.DEBUG, () -> "A job skips a run, since the lock " + name + " is busy");
                    return asyncKind == AsyncReturnKind.NONE ? null : CompletableFuture.completedFuture(null);
                }
                message.addTo(refused.refusal());
            }
            return outcome.<Throwable>getOrFuture();
        });
    }

    private boolean endsWithCommit(@Nullable DeclaredTransaction transaction) {
        return transaction != null
                && transaction.alwaysWrites()
                && (asyncKind == AsyncReturnKind.NONE || transaction.isReactive());
    }

    private List<String> textsOf(List<KeyExpression.Key> keys) {
        if (keys.isEmpty()) {
            throw engine.countRefusal(name, new IdemException.KeyMissing(key.text()));
        }
        List<String> texts = new ArrayList<>(keys.size());
        for (KeyExpression.Key each : keys) {
            texts.add(each.text());
            if (each.differsInFormat1() && engine.holdsFormat1Locks()) {
                texts.add(each.format1Text());
            }
        }
        return texts;
    }
}
