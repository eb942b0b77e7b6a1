package dev.idem.spring.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.method.AsyncReturnKind;
import jakarta.servlet.DispatcherType;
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
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.context.request.async.WebAsyncUtils;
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
final class ServletHandlerAdapter implements HandlerAdapter, Ordered {
    /** Has one of Spring's adapters produce a handler's response. */
    interface HandlerCall {
        @Nullable
        ModelAndView handle(HttpServletRequest request, HttpServletResponse response) throws Exception;
    }

    /** Holds an exchange from one dispatch to the next. */
    private static final String SUSPENDED = ServletHandlerAdapter.class.getName();

    private final GuardedHandlers handlers;
    private final BufferLimits limits;
    private final ViewRenderingInterceptor views;
    private final Supplier<RequestMappingHandlerAdapter> delegate;
    private final Supplier<List<HandlerExceptionResolver>> resolvers;

    ServletHandlerAdapter(
            GuardedHandlers handlers, BufferLimits limits, ViewRenderingInterceptor views, BeanFactory beans) {
        this.limits = limits;
        this.handlers = handlers;
        this.views = views;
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
        return handler instanceof HandlerMethod method && handlers.rulesFor(method) != null;
    }

    @Override
    public @Nullable ModelAndView handle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws Exception {
        if (request.getDispatcherType() == DispatcherType.ASYNC
                && WebAsyncUtils.getAsyncManager(request).hasConcurrentResult()) {
            return request.getAttribute(SUSPENDED) instanceof GuardedServletExchange exchange && exchange.awaitsResult()
                    ? new Dispatch(this, exchange, request, response, handler, callOf(handler)).run(true)
                    : delegate.get().handle(request, response, handler);
        }
        HandlerRules rules = requireNonNull(handlers.rulesFor((HandlerMethod) handler));
        IncomingServletRequest incoming = new IncomingServletRequest(request);
        if (skips(rules, incoming)) {
            Object outerState = request.getAttribute(GuardedServletExchange.ATTRIBUTE);
            request.setAttribute(GuardedServletExchange.ATTRIBUTE, rules.spec().guarded());
            try {
                return delegate.get().handle(request, response, handler);
            } finally {
                request.setAttribute(GuardedServletExchange.ATTRIBUTE, outerState);
            }
        }
        GuardedServletExchange exchange = open(
                rules,
                incoming,
                response,
                (bufferedRequest, bufferedResponse) -> new ServletEarlyRenderer(
                        (HandlerMethod) handler, delegate.get(), views, bufferedRequest, bufferedResponse));
        return respond(exchange, request, response, handler, callOf(handler));
    }

    /** Returns whether the request is known to have no key, and to need none. */
    static boolean skips(HandlerRules rules, IncomingServletRequest incoming) {
        // Looking for a token in a form now would make the container parse it, before the handler can set its charset.
        return !(rules.takesTokens() && incoming.isPostedForm()) && rules.skips(incoming);
    }

    /** Puts buffers in place of the request and the response. The exchange must then be given to {@link #respond}. */
    GuardedServletExchange open(
            HandlerRules rules,
            IncomingServletRequest incoming,
            HttpServletResponse response,
            GuardedServletExchange.Renderers renderers)
            throws IOException {
        Buffers buffers = new Buffers(limits, Runnable::run);
        try {
            return new GuardedServletExchange(rules, incoming, response, renderers, buffers);
        } catch (IOException | RuntimeException | Error e) {
            buffers.close();
            throw e;
        }
    }

    /** Makes the call with the exchange's buffers, ends the attempt with what that renders, and sends it. */
    @Nullable
    ModelAndView respond(
            GuardedServletExchange exchange,
            HttpServletRequest request,
            HttpServletResponse response,
            Object handler,
            HandlerCall call)
            throws Exception {
        return new Dispatch(this, exchange, request, response, handler, call).run(false);
    }

    private HandlerCall callOf(Object handler) {
        return (request, response) -> delegate.get().handle(request, response, handler);
    }

    @Override
    @SuppressWarnings("deprecation") // Spring 6 still demands it.
    public long getLastModified(HttpServletRequest request, Object handler) {
        return -1;
    }

    /** One pass of a request through the dispatcher. An async request makes several, which share its exchange. */
    private record Dispatch(
            ServletHandlerAdapter adapter,
            GuardedServletExchange exchange,
            HttpServletRequest request,
            HttpServletResponse response,
            Object handler,
            HandlerCall call) {

        @Nullable
        ModelAndView run(boolean resumed) throws Exception {
            // A guarded handler further out may have forwarded the request, and its advice looks for its exchange
            // again.
            Object outerState = request.getAttribute(GuardedServletExchange.ATTRIBUTE);
            request.setAttribute(GuardedServletExchange.ATTRIBUTE, exchange);
            RequestAttributes outer = RequestContextHolder.currentRequestAttributes();
            RequestContextHolder.setRequestAttributes(new BufferedAttributes(exchange, outer));
            boolean staysOpen = false;
            try {
                ModelAndView page = callHandler(resumed);
                // A suspend handler is called within an async request, so its replay is sent on the next dispatch.
                boolean replayWaits = request.isAsyncStarted()
                        && exchange.attempt.spec().guarded().isSuspending();
                if (!replayWaits && exchange.replayTo(response)) {
                    return null;
                }
                if (request.isAsyncStarted()) {
                    staysOpen = suspend();
                } else if (page == null) {
                    exchange.finish();
                } else {
                    ViewRenderingInterceptor.await(request, exchange);
                    staysOpen = true;
                }
                return page;
            } finally {
                RequestContextHolder.setRequestAttributes(outer);
                request.setAttribute(GuardedServletExchange.ATTRIBUTE, outerState);
                if (!staysOpen) {
                    exchange.close();
                }
            }
        }

        private @Nullable ModelAndView callHandler(boolean resumed) throws Exception {
            try {
                return resumed && exchange.resume()
                        ? null
                        : call.handle(resumed ? request : exchange.request, exchange.response);
            } catch (Exception | Error thrown) {
                if (exchange.attempt.replay() != null || (thrown instanceof ResponseReady && exchange.isRendered())) {
                    return null;
                }
                exchange.throwIfBodyWasRefused();
                if (exchange.attempt.isOpen()) {
                    runExceptionHandlers(thrown);
                }
                throw thrown;
            }
        }

        private boolean suspend() throws IOException {
            if (exchange.attempt.spec().asyncKind() == AsyncReturnKind.NONE) {
                // The handler hid an async result behind its declared type, so there is no whole response to store.
                exchange.letGo();
                return false;
            }
            request.setAttribute(SUSPENDED, exchange);
            requireNonNull(WebAsyncUtils.getAsyncManager(request).getAsyncWebRequest())
                    .addCompletionHandler(exchange::close);
            return true;
        }

        /** Runs the exception handlers here, because their response is part of the record. */
        private void runExceptionHandlers(Throwable thrown) throws Exception {
            exchange.prepareForError();
            request.removeAttribute(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE);
            Exception failure = thrown instanceof Exception e
                    ? e
                    : new ServletException("Handler dispatch failed: " + thrown, thrown);
            ModelAndView resolved = adapter.resolvers.get().stream()
                    .map(resolver -> resolver.resolveException(exchange.request, exchange.response, handler, failure))
                    .filter(Objects::nonNull)
                    .findFirst()
                    .orElse(null);
            if (resolved == null) {
                exchange.attempt.fail(thrown, exchange.response.head().headers());
                return;
            }
            if (!resolved.isEmpty()) {
                adapter.views.render(resolved, exchange.request, exchange.response);
            }
            exchange.finish();
            // The exception is thrown again, and the DispatcherServlet would then clear a response that is not
            // committed.
            response.flushBuffer();
            request.setAttribute(RefusalResolver.RESOLVED, resolved);
        }
    }

    /**
     * Gives the buffers to code that takes the request or response from RequestContextHolder. Scoped beans stay in the
     * outer attributes.
     */
    private static final class BufferedAttributes extends ServletRequestAttributes {
        private final RequestAttributes outer;

        BufferedAttributes(GuardedServletExchange exchange, RequestAttributes outer) {
            super(exchange.request, exchange.response);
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
