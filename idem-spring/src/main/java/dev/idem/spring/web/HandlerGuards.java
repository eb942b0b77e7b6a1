package dev.idem.spring.web;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.advice.Adapter;
import dev.idem.spring.advice.Deferral;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.spring.advice.ServiceAdapter;
import dev.idem.spring.advice.Site;
import dev.idem.spring.http.GuardedHandlers;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;

/** Guards the methods that Spring MVC calls. */
public final class HandlerGuards implements Adapter {
    private final GuardedHandlers handlers;
    private final ServiceAdapter services;

    public HandlerGuards(GuardedHandlers handlers, ServiceAdapter services) {
        this.handlers = handlers;
        this.services = services;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        Site site = spec.site();
        if (!site.isRequestHandler()) {
            return null;
        }
        handlers.add(spec);
        // Other code may call the method too, and is then a service's caller.
        MethodInterceptor asService = services.adviceFor(spec);
        return invocation -> {
            ServletView request = ServletView.current();
            Object state = request == null ? null : request.request().getAttribute(Exchange.ATTRIBUTE);
            if (state instanceof Exchange exchange && exchange.awaits(site)) {
                return exchange.advise(invocation);
            }
            return site.equals(state) ? invocation.proceed() : asService.invoke(invocation);
        };
    }

    /** A lock moves a Mono's method to another thread, where the guard would not find its request. */
    @Override
    public MethodInterceptor around(Site site, MethodInterceptor advice) {
        if (site.isRequestHandler()
                && Deferral.of(site.returnType()) == Deferral.MONO
                && site.find(Idempotent.class) != null
                && site.find(DistributedLock.class) != null) {
            throw site.refuse(
                    "Spring MVC cannot both lock and guard a handler that returns a Mono.",
                    "Return mono.toFuture(), or put the lock on the service that it calls.");
        }
        return advice;
    }
}
