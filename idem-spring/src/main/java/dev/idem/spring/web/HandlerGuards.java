package dev.idem.spring.web;

import dev.idem.spring.advice.Adapter;
import dev.idem.spring.advice.Callers;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.spring.advice.ReturnTypes;
import dev.idem.spring.advice.ServiceAdapter;
import dev.idem.spring.advice.Site;
import dev.idem.spring.http.HandlerRules;
import dev.idem.spring.http.HttpSettings;
import dev.idem.spring.http.TokenDesk;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.core.MethodClassKey;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpEntity;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.ModelAndView;

/** Guards the methods that Spring MVC calls. */
public final class HandlerGuards implements Adapter {

    private final HttpSettings settings;
    private final Callers callers;
    private final TokenDesk tokens;
    private final ServiceAdapter services;
    private final Map<MethodClassKey, HandlerRules> handlers = new ConcurrentHashMap<>();

    public HandlerGuards(HttpSettings settings, Callers callers, TokenDesk tokens, ServiceAdapter services) {
        this.settings = settings;
        this.callers = callers;
        this.tokens = tokens;
        this.services = services;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        Site site = spec.site();
        if (!site.isRequestHandler()) {
            return null;
        }
        requireBody(site);
        tokens.serve(spec);
        handlers.put(new MethodClassKey(site.method(), site.type()), new HandlerRules(spec, settings, callers));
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

    @Nullable
    HandlerRules rulesFor(HandlerMethod handler) {
        return handlers.get(
                new MethodClassKey(BridgeMethodResolver.findBridgedMethod(handler.getMethod()), handler.getBeanType()));
    }

    private static void requireBody(Site site) {
        ResolvableType result = site.returnType();
        boolean entity = HttpEntity.class.isAssignableFrom(result.toClass());
        ReturnTypes.requireFinished(site, entity ? result.as(HttpEntity.class).getGeneric(0) : result);
        boolean body = entity
                || result.toClass() == void.class
                || site.annotations().isPresent(ResponseBody.class)
                || AnnotatedElementUtils.hasAnnotation(site.type(), ResponseBody.class);
        if (!body || ModelAndView.class.isAssignableFrom(result.toClass())) {
            throw site.refuse("it returns a view.", "Return a body, or guard the service that it calls.");
        }
    }
}
