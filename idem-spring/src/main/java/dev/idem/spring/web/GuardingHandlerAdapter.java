package dev.idem.spring.web;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Engine;
import dev.idem.spring.http.HandlerRules;
import dev.idem.spring.http.HttpSettings;
import dev.idem.spring.http.Problems;
import dev.idem.spring.http.StoredResponse;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatusCode;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerAdapter;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/**
 * Stands before Spring's own handler adapter, for guarded handlers only. Unlike a filter it knows the handler before it
 * buffers anything, no other filter can get inside it, and what it throws reaches the application's exception handlers.
 */
public final class GuardingHandlerAdapter implements HandlerAdapter, Ordered {

    private final Engine engine;
    private final HandlerGuards guards;
    private final HttpSettings settings;
    private final Supplier<HandlerAdapter> delegate;
    private final Supplier<List<HandlerExceptionResolver>> resolvers;

    public GuardingHandlerAdapter(Engine engine, HandlerGuards guards, HttpSettings settings, BeanFactory beans) {
        this.engine = engine;
        this.guards = guards;
        this.settings = settings;
        this.delegate = SingletonSupplier.of(() -> beans.getBeanProvider(RequestMappingHandlerAdapter.class)
                .orderedStream()
                .findFirst()
                .orElseThrow());
        this.resolvers = SingletonSupplier.of(() -> beans.getBeanProvider(HandlerExceptionResolver.class)
                .orderedStream()
                .toList());
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerMethod method && guards.rulesFor(method) != null;
    }

    @Override
    public @Nullable ModelAndView handle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws Exception {
        HandlerRules rules = requireNonNull(guards.rulesFor((HandlerMethod) handler));
        ServletView view = new ServletView(request);
        if (rules.skips(view)) {
            request.setAttribute(Exchange.ATTRIBUTE, rules.spec().site());
            return delegate.get().handle(request, response, handler);
        }
        Exchange exchange = new Exchange(engine, rules, view, response, settings.maxBodySize());
        request.setAttribute(Exchange.ATTRIBUTE, exchange);
        RequestAttributes outer = RequestContextHolder.currentRequestAttributes();
        RequestContextHolder.setRequestAttributes(new BufferedAttributes(exchange, outer));
        try (exchange) {
            return guard(exchange, request, response, handler);
        } finally {
            RequestContextHolder.setRequestAttributes(outer);
            request.removeAttribute(Exchange.ATTRIBUTE);
        }
    }

    @Override
    @SuppressWarnings("deprecation") // Spring 6 still demands it.
    public long getLastModified(HttpServletRequest request, Object handler) {
        return -1;
    }

    private @Nullable ModelAndView guard(
            Exchange exchange, HttpServletRequest request, HttpServletResponse response, Object handler)
            throws Exception {
        ModelAndView view;
        try {
            view = delegate.get().handle(exchange.request(), exchange.response(), handler);
        } catch (Exception | Error thrown) {
            if (exchange.replayTo(response)) {
                return null;
            }
            if (exchange.hasAttempt()) {
                answer(exchange, request, response, handler, thrown);
            }
            throw thrown;
        }
        if (exchange.replayTo(response)) {
            return null;
        }
        exchange.finish(view == null);
        exchange.response().release();
        return view;
    }

    /** Runs the exception handlers here, because their response is part of the record. */
    private void answer(
            Exchange exchange,
            HttpServletRequest request,
            HttpServletResponse response,
            Object handler,
            Throwable thrown)
            throws IOException {
        exchange.abort();
        request.removeAttribute(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE);
        Exception failure =
                thrown instanceof Exception e ? e : new ServletException("Handler dispatch failed: " + thrown, thrown);
        ModelAndView resolved = resolvers.get().stream()
                .map(resolver -> resolver.resolveException(exchange.request(), exchange.response(), handler, failure))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
        StoredResponse answer = exchange.response().snapshot();
        try {
            if (resolved == null) {
                int status = Problems.statusOf(thrown);
                exchange.fail(new StoredResponse(status, answer.headers(), new byte[0], true), status);
                return;
            }
            HttpStatusCode status = resolved.getStatus();
            exchange.fail(resolved.isEmpty() ? answer : null, status != null ? status.value() : answer.status());
        } catch (RuntimeException commitFailed) {
            exchange.response().reset();
            throw commitFailed;
        }
        if (resolved.isEmpty()) {
            exchange.response().release();
            // The dispatcher clears a response that is not yet committed.
            response.flushBuffer();
        }
        request.setAttribute(RefusalResolver.RESOLVED, resolved);
    }

    /** Gives the buffers to code that takes the request or response from the holder. Scoped beans stay where they are. */
    private static final class BufferedAttributes extends ServletRequestAttributes {

        private final RequestAttributes outer;

        BufferedAttributes(Exchange exchange, RequestAttributes outer) {
            super(exchange.request(), exchange.response());
            this.outer = outer;
        }

        @Override
        public @Nullable Object getAttribute(String name, int scope) {
            return outer.getAttribute(name, scope);
        }

        @Override
        public void registerDestructionCallback(String name, Runnable callback, int scope) {
            outer.registerDestructionCallback(name, callback, scope);
        }
    }
}
