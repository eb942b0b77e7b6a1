package dev.idem.spring.internal.servlet;

import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;

/** Guards the methods that Spring MVC calls. */
record ServletMethodAdapter(GuardedHandlers handlers, ServiceAdapter services) implements MethodAdapter {

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (!guarded.isControllerMethod()) {
            return null;
        }
        handlers.add(spec);
        // If other code calls the method, it is guarded as a service.
        MethodInterceptor asService = services.adviceFor(spec);
        return invocation -> {
            Object state = stateOfRequest();
            if (state instanceof GuardedServletExchange exchange && exchange.awaits(guarded)) {
                return exchange.advise(invocation);
            }
            return guarded.equals(state) ? MethodCall.unguarded(invocation) : asService.invoke(invocation);
        };
    }

    /** Keeps Spring from rendering a response that was rendered before the commit. This comes after any lock is released. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        if (!guarded.isControllerMethod() || guarded.find(Idempotent.class) == null) {
            return advice;
        }
        // A lock moves a Mono's method to another thread, where the guard would not find its request.
        if (AsyncReturnKind.of(guarded.returnType()) == AsyncReturnKind.MONO
                && guarded.find(DistributedLock.class) != null) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "Spring MVC cannot both lock and guard a handler that returns a Mono or is a suspend function.",
                    "Put the lock on the service that it calls. In place of a Mono, it may also return mono.toFuture().");
        }
        return invocation -> {
            Object result = advice.invoke(invocation);
            if (stateOfRequest() instanceof GuardedServletExchange exchange && exchange.isRendered()) {
                throw new ResponseReady();
            }
            return result;
        };
    }

    /** Returns the request's exchange, or its handler method if it runs unguarded, or null. */
    private static @Nullable Object stateOfRequest() {
        IncomingServletRequest request = IncomingServletRequest.current();
        return request == null ? null : request.request().getAttribute(GuardedServletExchange.ATTRIBUTE);
    }
}
