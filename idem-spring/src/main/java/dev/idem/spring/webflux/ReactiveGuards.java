package dev.idem.spring.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Engine;
import dev.idem.spring.advice.Adapter;
import dev.idem.spring.advice.Deferral;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.spring.advice.Monos;
import dev.idem.spring.advice.ReturnTypes;
import dev.idem.spring.advice.ServiceAdapter;
import dev.idem.spring.advice.Site;
import dev.idem.spring.http.GuardedHandlers;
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
    private final Map<MethodClassKey, Site> sites = new ConcurrentHashMap<>();

    public ReactiveGuards(Engine engine, GuardedHandlers handlers, ServiceAdapter services) {
        this.engine = engine;
        this.handlers = handlers;
        this.services = services;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        Site site = spec.site();
        if (!site.isRequestHandler()) {
            return null;
        }
        if (spec.deferral() == Deferral.SERVLET) {
            ReturnTypes.requireFinished(site, site.returnType());
        }
        handlers.add(spec);
        // Other code may call the method too, and is then a service's caller.
        MethodInterceptor asService = services.adviceFor(spec);
        if (spec.deferral() == Deferral.MONO) {
            return invocation -> onVisit(
                    site,
                    visit -> visit == null
                            ? asService.invoke(invocation)
                            : Monos.advise(engine, invocation, visit::advise));
        }
        return invocation -> {
            Visit visit = Visit.awaiting(site);
            return visit == null ? asService.invoke(invocation) : visit.advise(invocation);
        };
    }

    /** Takes a replay or a refusal out of the call, once its lock is released. */
    @Override
    public MethodInterceptor around(Site site, MethodInterceptor advice) {
        if (!site.isRequestHandler()) {
            return advice;
        }
        sites.put(new MethodClassKey(site.method(), site.type()), site);
        if (Deferral.of(site.returnType()) == Deferral.MONO) {
            return invocation -> onVisit(site, visit -> {
                Mono<?> outcome = (Mono<?>) requireNonNull(advice.invoke(invocation));
                return visit == null ? outcome : outcome.onErrorResume(visit::cutShortBy, thrown -> Mono.never());
            });
        }
        Class<?> type = site.returnType().toClass();
        Object nothing = type.isPrimitive() && type != void.class ? Array.get(Array.newInstance(type, 1), 0) : null;
        return invocation -> {
            Visit visit = Visit.awaiting(site);
            try {
                return advice.invoke(invocation);
            } catch (RuntimeException e) {
                if (visit != null && visit.cutShortBy(e)) {
                    return nothing;
                }
                throw e;
            }
        };
    }

    boolean hasSites() {
        return !sites.isEmpty();
    }

    @Nullable
    Site siteOf(HandlerMethod handler) {
        return sites.get(GuardedHandlers.keyOf(handler));
    }

    private interface MonoAdvice {
        @Nullable
        Object apply(@Nullable Visit visit) throws Throwable;
    }

    /** Method security puts the call off until its Mono is subscribed to, so only the context knows its request. */
    private static Mono<?> onVisit(Site site, MonoAdvice advice) {
        return Mono.deferContextual(context -> {
            Visit visit = context.<Visit>getOrEmpty(Visit.class)
                    .filter(each -> each.site.equals(site))
                    .orElse(null);
            try {
                return (Mono<?>) requireNonNull(advice.apply(visit));
            } catch (Throwable thrown) {
                return Mono.error(thrown);
            }
        });
    }
}
