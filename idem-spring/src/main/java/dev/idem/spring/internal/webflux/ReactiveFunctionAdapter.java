package dev.idem.spring.internal.webflux;

import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;
import static java.util.Objects.requireNonNull;

import dev.idem.spi.Engine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.webflux.ReactiveHandlerAdapter.Guarded;
import dev.idem.spring.internal.webflux.ReactiveHandlerAdapter.Held;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.function.server.HandlerFunction;
import org.springframework.web.reactive.function.server.ServerRequest;
import org.springframework.web.reactive.function.server.support.HandlerFunctionAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/**
 * Guards the methods that a {@code RouterFunction} of WebFlux routes to. A route is a lambda, and nothing shows whether it leads
 * to a guarded method before it gets there. So the method's advice reads the request, and this adapter renders the route's
 * response for it. A route that reaches no guarded method is neither wrapped nor buffered.
 */
final class ReactiveFunctionAdapter implements HandlerAdapter, MethodAdapter, Ordered, SmartInitializingSingleton {

    private final Engine engine;
    private final GuardedHandlers handlers;
    private final BufferLimits limits;
    private final ReactiveHandlerAdapter exchanges;
    private final ResultRenderer results;
    private final HandlerAdapter delegate = new HandlerFunctionAdapter();
    private final Supplier<DispatchExceptionHandler> exceptionHandlers;

    ReactiveFunctionAdapter(
            Engine engine,
            GuardedHandlers handlers,
            BufferLimits limits,
            ReactiveHandlerAdapter exchanges,
            ReactiveRefusals refusals,
            BeanFactory beans) {
        this.engine = engine;
        this.handlers = handlers;
        this.limits = limits;
        this.exchanges = exchanges;
        this.results = refusals.results;
        this.exceptionHandlers = SingletonSupplier.of(() -> CatchAllHandlerAdapter.springAdapter(beans));
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    /** Does at start-up what would otherwise hold up an event loop. */
    @Override
    public void afterSingletonsInstantiated() {
        if (handlers.hasFunctions()) {
            requireNonNull(exceptionHandlers.get());
        }
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (!isFunction(guarded)) {
            return null;
        }
        if (spec.asyncKind() != AsyncReturnKind.MONO) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it is a handler function of WebFlux that returns no Mono.",
                    "Return a Mono<ServerResponse>.");
        }
        HandlerRules rules = handlers.add(spec);
        int index = List.of(guarded.method().getParameterTypes()).indexOf(ServerRequest.class);
        return invocation -> Mono.deferContextual(context -> context.hasKey(Routed.class)
                ? context.get(Routed.class).advise(rules, ((ProxyMethodInvocation) invocation).invocableClone(), index)
                : Mono.error(GuardedHandlers.notRouted(guarded)));
    }

    /** Hands a replay to the exchange, since the route's filters would take it for a failure. Any lock has been released. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        if (!isFunction(guarded) || guarded.find(Idempotent.class) == null) {
            return advice;
        }
        return invocation -> ((Mono<?>) requireNonNull(advice.invoke(invocation)))
                .onErrorResume(
                        ResponseReady.class,
                        replayed -> Mono.deferContextual(context -> {
                            context.get(Routed.class)
                                    .admitted
                                    .join()
                                    .guardedExchange
                                    .answerEarlyWith(replayed);
                            return Mono.never();
                        }));
    }

    private static boolean isFunction(GuardedMethod guarded) {
        return guarded.isHandlerFunction()
                && List.of(guarded.method().getParameterTypes()).contains(ServerRequest.class);
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerFunction && handlers.hasFunctions();
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        // A filter that builds the request anew copies its attributes, and the copy must share the state.
        requireNonNull(IncomingReactiveRequest.stateOf(exchange));
        return Mono.using(() -> new Held(limits), held -> new Routed(held).serve(exchange, handler), Held::endRequest);
    }

    /**
     * One call of a route.
     *
     * <p>Design note. The route runs apart from the request's own subscription. A client that hangs up cancels it only while
     * {@code started} is incomplete, and a guarded method is called only once that has completed. So work that has begun always
     * ends, and has its response stored.
     */
    private final class Routed {

        private final Held held;
        private final CompletableFuture<Guarded> admitted = new CompletableFuture<>();
        private final CompletableFuture<Boolean> started = new CompletableFuture<>();
        private volatile boolean usesBuffers;

        Routed(Held held) {
            this.held = held;
        }

        Mono<HandlerResult> serve(ServerWebExchange exchange, Object route) {
            return Mono.deferContextual(context -> {
                CompletableFuture<HandlerResult> result = Mono.defer(() -> delegate.handle(exchange, route))
                        .contextWrite(inner -> inner.putAll(context).put(Routed.class, this))
                        .toFuture();
                return Mono.fromFuture(CompletableFuture.anyOf(admitted, result), true)
                        .onErrorComplete()
                        .then(Mono.defer(() -> admitted.isDone()
                                ? respond(admitted.join(), result).then(Mono.<HandlerResult>empty())
                                : leaveToSpring(exchange, result)))
                        .doOnCancel(() -> {
                            if (started.cancel(false)) {
                                result.cancel(false);
                            }
                        });
            });
        }

        /** An optional token is looked for in the form, whose buffers must then last until the response is rendered. */
        private Mono<HandlerResult> leaveToSpring(ServerWebExchange exchange, CompletableFuture<HandlerResult> result) {
            return Mono.fromFuture(result)
                    .flatMap(each -> usesBuffers
                            ? results.render(exchange, each).then(Mono.<HandlerResult>empty())
                            : Mono.just(each));
        }

        /** Runs the exception handlers here, because their response is part of the record. */
        private Mono<Void> respond(Guarded guarded, CompletableFuture<HandlerResult> result) {
            return guarded.respond(Mono.defer(() -> {
                        started.complete(true);
                        return Mono.fromFuture(result);
                    })
                    .onErrorResume(thrown -> guarded.guardedExchange.answerEarlyWith(thrown)
                            ? Mono.never()
                            : exceptionHandlers.get().handleError(guarded.exchange, thrown)));
        }

        /** A filter that retries brings the call here again, and it then has the same exchange. */
        Mono<?> advise(HandlerRules rules, MethodInvocation invocation, int index) {
            ServerRequest given = (ServerRequest) requireNonNull(invocation.getArguments()[index]);
            GuardedMethod method = rules.spec().guarded();
            Mono<Guarded> ready = admitted.isDone() ? Mono.just(admitted.join()) : admit(rules, given);
            return ready.singleOptional().flatMap(guarded -> {
                if (guarded.isEmpty()) {
                    return Monos.orError(() -> MethodCall.unguarded(invocation));
                }
                GuardedReactiveExchange guardedExchange = guarded.get().guardedExchange;
                if (!guardedExchange.guarded.equals(method)) {
                    return Mono.error(GuardedHandlers.notRouted(method));
                }
                invocation.getArguments()[index] = ServerRequest.create(guarded.get().exchange, given.messageReaders());
                return Monos.orError(() -> MonoSubscription.advise(engine, invocation, guardedExchange::advise));
            });
        }

        /** Completes empty if the key is optional and absent. */
        private Mono<Guarded> admit(HandlerRules rules, ServerRequest given) {
            return IncomingReactiveRequest.of(given.exchange())
                    .flatMap(unread -> {
                        usesBuffers = unread.hasFields();
                        return exchanges.read(unread, rules, held, () -> BodyParameter.ANY);
                    })
                    .flatMap(read -> {
                        BufferedRequest body = read.request();
                        if (body == null) {
                            return Mono.empty();
                        }
                        admitted.complete(exchanges.new Guarded(read.incoming(), body, null, rules, held));
                        return Mono.fromFuture(started, true).thenReturn(admitted.join());
                    });
        }
    }
}
