package dev.idem.spring.advice;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Engine;
import dev.idem.engine.Fate;
import dev.idem.engine.LockScope;
import dev.idem.spring.DistributedLock;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** The advice of {@link DistributedLock}, around whatever guard the method has. */
final class LockAdvice implements MethodInterceptor {

    private final Engine engine;
    private final MethodExpression key;
    private final String name;
    private final Duration waitFor;
    private final Deferral deferral;
    private final MethodInterceptor inner;

    LockAdvice(
            Engine engine,
            Site site,
            DistributedLock lock,
            UnaryOperator<String> placeholders,
            MethodInterceptor inner) {
        this.engine = engine;
        this.inner = inner;
        if (lock.key().isBlank()) {
            throw site.refuse("its lock has no key.", "Write one such as #orderNo.");
        }
        // Unlike a guard's key this may be a constant, which is one lock for all calls.
        this.key = new MethodExpression(site, "key", lock.key(), Set.of("caller"));
        this.name = lock.name().isBlank() ? site.signature() : site.read(() -> placeholders.apply(lock.name()));
        this.waitFor = lock.waitFor().isBlank()
                ? Duration.ZERO
                : site.read(() -> Durations.parse("waitFor", placeholders.apply(lock.waitFor())));
        this.deferral = Deferral.of(site.returnType());
        if (deferral != Deferral.STAGE && deferral != Deferral.MONO) {
            ReturnTypes.requireFinished(site, site.returnType());
        }
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (deferral == Deferral.MONO) {
            return Monos.advise(engine, invocation, this::subscribe);
        }
        Work<?, Throwable> work = () -> inner.invoke(invocation);
        return deferral == Deferral.STAGE
                ? LockScope.callAsync(engine, name, keys(invocation), waitFor, work)
                : LockScope.call(engine, name, keys(invocation), waitFor, work);
    }

    private CompletableFuture<?> subscribe(Monos subscription, MethodInvocation invocation) throws Throwable {
        CompletableFuture<Fate> transaction = subscription.callersTransaction();
        AtomicReference<CompletableFuture<?>> outcome = new AtomicReference<>();
        CompletableFuture<?> released = LockScope.callAsync(engine, name, keys(invocation), waitFor, () -> {
            CompletableFuture<?> work = subscription.subscribe(inner.invoke(invocation));
            outcome.set(work);
            return transaction == null ? work : CompletableFuture.allOf(work, transaction);
        });
        // The caller's transaction ends only after it has the result, and the lock only after that.
        return transaction == null ? released : requireNonNull(outcome.get());
    }

    private List<String> keys(MethodInvocation invocation) {
        Object value = key.value(
                invocation.getArguments(),
                Collections.singletonMap("caller", engine.currentCaller().id()));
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
