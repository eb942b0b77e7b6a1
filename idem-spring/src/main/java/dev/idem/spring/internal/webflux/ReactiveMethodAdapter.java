package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.reactor.Monos;
import java.lang.reflect.Array;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodClassKey;
import org.springframework.web.method.HandlerMethod;
import reactor.core.publisher.Mono;

/** Guards the methods that Spring WebFlux calls. */
final class ReactiveMethodAdapter implements MethodAdapter {
    private final Engine engine;
    private final GuardedHandlers handlers;
    private final ServiceAdapter services;
    private final Map<MethodClassKey, GuardedMethod> guardedMethods = new ConcurrentHashMap<>();

    ReactiveMethodAdapter(Engine engine, GuardedHandlers handlers, ServiceAdapter services) {
        this.engine = engine;
        this.handlers = handlers;
        this.services = services;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (!guarded.isControllerMethod()) {
            return null;
        }
        if (spec.asyncKind() == AsyncReturnKind.SERVLET) {
            ReturnTypes.requireFinished(guarded, guarded.returnType());
        }
        handlers.add(spec);
        // If other code calls the method, it is guarded as a service.
        MethodInterceptor asService = services.adviceFor(spec);
        if (spec.asyncKind() == AsyncReturnKind.MONO) {
            return invocation -> onExchange(
                    guarded,
                    guardedExchange -> guardedExchange == null
                            ? asService.invoke(invocation)
                            : MonoSubscription.advise(engine, invocation, guardedExchange::advise));
        }
        return invocation -> {
            GuardedReactiveExchange guardedExchange = GuardedReactiveExchange.awaiting(guarded);
            return guardedExchange == null ? asService.invoke(invocation) : guardedExchange.advise(invocation);
        };
    }

    /** Hands a replay or a refusal to the exchange in place of throwing it. This comes after any lock is released. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        if (!guarded.isControllerMethod()) {
            return advice;
        }
        guardedMethods.put(new MethodClassKey(guarded.method(), guarded.type()), guarded);
        if (AsyncReturnKind.of(guarded.returnType()) == AsyncReturnKind.MONO) {
            return invocation -> onExchange(guarded, guardedExchange -> {
                Mono<?> outcome = (Mono<?>) requireNonNull(advice.invoke(invocation));
                return guardedExchange == null
                        ? outcome
                        : outcome.onErrorResume(guardedExchange::answerEarlyWith, thrown -> Mono.never());
            });
        }
        Class<?> type = guarded.returnType().toClass();
        Object nothing = type.isPrimitive() && type != void.class ? Array.get(Array.newInstance(type, 1), 0) : null;
        return invocation -> {
            GuardedReactiveExchange guardedExchange = GuardedReactiveExchange.awaiting(guarded);
            try {
                return advice.invoke(invocation);
            } catch (RuntimeException e) {
                if (guardedExchange != null && guardedExchange.answerEarlyWith(e)) {
                    return nothing;
                }
                throw e;
            }
        };
    }

    boolean hasGuardedMethods() {
        return !guardedMethods.isEmpty();
    }

    @Nullable
    GuardedMethod guardedMethodOf(HandlerMethod handler) {
        return guardedMethods.get(GuardedHandlers.keyOf(handler));
    }

    private interface MonoAdvice {
        @Nullable
        Object apply(@Nullable GuardedReactiveExchange guardedExchange) throws Throwable;
    }

    /** Method security puts the call off until its Mono is subscribed to, so only the context knows its request. */
    private static Mono<?> onExchange(GuardedMethod guarded, MonoAdvice advice) {
        return Mono.deferContextual(context -> {
            GuardedReactiveExchange guardedExchange = context.<GuardedReactiveExchange>getOrEmpty(
                            GuardedReactiveExchange.class)
                    .filter(each -> each.guarded.equals(guarded))
                    .orElse(null);
            return Monos.orError(() -> advice.apply(guardedExchange));
        });
    }
}
