package dev.idem.spring.internal.servlet;

import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.servlet.HandlerAdapter;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.function.HandlerFunction;
import org.springframework.web.servlet.function.ServerRequest;
import org.springframework.web.servlet.function.ServerResponse;
import org.springframework.web.servlet.function.support.HandlerFunctionAdapter;

/**
 * Guards the methods that a {@code RouterFunction} of Spring MVC routes to. A route is a lambda, and nothing shows whether it
 * leads to a guarded method before it gets there. So the method's advice opens the exchange, and this adapter renders the
 * route's response into it. A route that reaches no guarded method is neither wrapped nor buffered.
 */
final class ServletFunctionAdapter implements HandlerAdapter, MethodAdapter, Ordered {

    private static final String ROUTED = ServletFunctionAdapter.class.getName();

    private final GuardedHandlers handlers;
    private final ServletHandlerAdapter exchanges;
    private final Supplier<HandlerAdapter> delegate;

    ServletFunctionAdapter(GuardedHandlers handlers, ServletHandlerAdapter exchanges, BeanFactory beans) {
        this.handlers = handlers;
        this.exchanges = exchanges;
        this.delegate = SingletonSupplier.of(() -> beans.getBeanProvider(HandlerFunctionAdapter.class)
                .orderedStream()
                .findFirst()
                .orElseThrow());
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        int index = List.of(guarded.method().getParameterTypes()).indexOf(ServerRequest.class);
        if (index < 0 || !guarded.isHandlerFunction()) {
            return null;
        }
        if (spec.asyncKind() != AsyncReturnKind.NONE) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it is a handler function of Spring MVC with an asynchronous response.",
                    "Return the ServerResponse itself, or guard the service that it calls with from = HEADER.");
        }
        HandlerRules rules = handlers.add(spec);
        return invocation -> {
            ServerRequest given = (ServerRequest) requireNonNull(invocation.getArguments()[index]);
            if (!(given.servletRequest().getAttribute(ROUTED) instanceof Routed routed) || !routed.awaits(guarded)) {
                throw GuardedHandlers.notRouted(guarded);
            }
            return routed.advise(rules, given, invocation, index);
        };
    }

    /** Gives a replay's filters a response with its status, since they would take the exception for a failure. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        int index = List.of(guarded.method().getParameterTypes()).indexOf(ServerRequest.class);
        if (index < 0
                || guarded.returnType().toClass() != ServerResponse.class
                || guarded.find(Idempotent.class) == null) {
            return advice;
        }
        return invocation -> {
            ServerRequest given = (ServerRequest) requireNonNull(invocation.getArguments()[index]);
            try {
                return advice.invoke(invocation);
            } catch (ResponseReady replayed) {
                Routed routed = (Routed) given.servletRequest().getAttribute(ROUTED);
                int status = requireNonNull(
                                requireNonNull(routed.exchange).attempt.replay())
                        .head()
                        .status();
                return ServerResponse.status(status).build();
            }
        };
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerFunction && handlers.hasFunctions();
    }

    @Override
    public @Nullable ModelAndView handle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws Exception {
        Routed routed = new Routed((HandlerFunction<?>) handler, response);
        ModelAndView page = delegate.get().handle(request, response, routed);
        GuardedServletExchange exchange = routed.exchange;
        if (exchange == null) {
            return page;
        }
        return exchanges.respond(
                exchange,
                request,
                response,
                handler,
                (bufferedRequest, bufferedResponse) -> exchange.attempt.replay() != null
                        ? null
                        : delegate.get().handle(bufferedRequest, bufferedResponse, routed.outcome));
    }

    @Override
    @SuppressWarnings("deprecation") // Spring 6 still demands it.
    public long getLastModified(HttpServletRequest request, Object handler) {
        return -1;
    }

    /** One call of a route. If that reaches a guarded method, this keeps its outcome, and gives Spring nothing to render yet. */
    private final class Routed implements HandlerFunction<ServerResponse> {

        private final HandlerFunction<?> route;
        private final HttpServletResponse response;
        private @Nullable ServerRequest request;
        private @Nullable GuardedServletExchange exchange;
        private @Nullable ServerRequest argument;

        /** Returns or throws as the route did. */
        private HandlerFunction<?> outcome;

        Routed(HandlerFunction<?> route, HttpServletResponse response) {
            this.route = route;
            this.response = response;
            this.outcome = route;
        }

        @Override
        @SuppressWarnings("NullAway") // Spring's adapter takes null for a response that has been handled.
        public ServerResponse handle(ServerRequest routedRequest) throws Exception {
            request = routedRequest;
            HttpServletRequest sent = routedRequest.servletRequest();
            Object outer = sent.getAttribute(ROUTED);
            sent.setAttribute(ROUTED, this);
            try {
                ServerResponse result = route.handle(routedRequest);
                outcome = unused -> result;
                return exchange == null ? result : null;
            } catch (Exception | Error thrown) {
                if (exchange == null) {
                    throw thrown;
                }
                outcome = unused -> {
                    throw thrown;
                };
                return null;
            } finally {
                sent.setAttribute(ROUTED, outer);
            }
        }

        boolean awaits(GuardedMethod guarded) {
            return exchange == null || exchange.awaits(guarded);
        }

        /** Retry advice or a filter may bring the call here again, and it then has the same exchange. */
        @Nullable
        Object advise(HandlerRules rules, ServerRequest given, MethodInvocation invocation, int index)
                throws Throwable {
            if (exchange == null) {
                if (ServletHandlerAdapter.skips(rules, new IncomingServletRequest(given.servletRequest()))) {
                    return MethodCall.unguarded(invocation);
                }
                FunctionRequest read = FunctionRequest.of(given, requireNonNull(request));
                exchange =
                        exchanges.open(rules, read.compared(), response, (bufferedRequest, bufferedResponse) -> null);
                argument = read.over(exchange.request);
            }
            invocation.getArguments()[index] = requireNonNull(argument);
            return exchange.advise(invocation);
        }
    }
}
