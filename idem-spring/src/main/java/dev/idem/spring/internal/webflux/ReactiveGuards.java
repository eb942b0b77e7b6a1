package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.aop.Adapter;
import dev.idem.spring.internal.aop.AsyncReturnKind;
import dev.idem.spring.internal.aop.GuardSpec;
import dev.idem.spring.internal.aop.GuardedMethod;
import dev.idem.spring.internal.aop.ReturnTypes;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.http.GuardedHandlers;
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
public final class ReactiveGuards implements Adapter {
    private final Engine engine;
    private final GuardedHandlers handlers;
    private final ServiceAdapter services;
    private final Map<MethodClassKey, GuardedMethod> guardedMethods = new ConcurrentHashMap<>();

    public ReactiveGuards(Engine engine, GuardedHandlers handlers, ServiceAdapter services) {
        this.engine = engine;
        this.handlers = handlers;
        this.services = services;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (!guarded.isRequestHandler()) {
            return null;
        }
        if (spec.asyncKind() == AsyncReturnKind.SERVLET) {
            ReturnTypes.requireFinished(guarded, guarded.returnType());
        }
        handlers.add(spec);
        // Other code may call the method too, and is then a service's caller.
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

    /** Takes a replay or a refusal out of the call, once its lock is released. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        if (!guarded.isRequestHandler()) {
            return advice;
        }
        guardedMethods.put(new MethodClassKey(guarded.method(), guarded.type()), guarded);
        if (AsyncReturnKind.of(guarded.returnType()) == AsyncReturnKind.MONO) {
            return invocation -> onExchange(guarded, guardedExchange -> {
                Mono<?> outcome = (Mono<?>) requireNonNull(advice.invoke(invocation));
                return guardedExchange == null
                        ? outcome
                        : outcome.onErrorResume(guardedExchange::cutShortBy, thrown -> Mono.never());
            });
        }
        Class<?> type = guarded.returnType().toClass();
        Object nothing = type.isPrimitive() && type != void.class ? Array.get(Array.newInstance(type, 1), 0) : null;
        return invocation -> {
            GuardedReactiveExchange guardedExchange = GuardedReactiveExchange.awaiting(guarded);
            try {
                return advice.invoke(invocation);
            } catch (RuntimeException e) {
                if (guardedExchange != null && guardedExchange.cutShortBy(e)) {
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
