package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.Engine;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.reactor.Monos;
import java.util.Optional;
import java.util.function.Supplier;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Stands before Spring's own handler adapter, for guarded and locked handlers only, and renders their results itself. */
final class ReactiveHandlerAdapter implements HandlerAdapter, Ordered {
    private final Engine engine;
    private final GuardedHandlers handlers;
    private final ReactiveMethodAdapter guards;
    private final ReactiveRefusals refusals;
    private final ResultRenderer results;
    private final Supplier<HandlerAdapter> delegate;

    ReactiveHandlerAdapter(
            Engine engine,
            GuardedHandlers handlers,
            ReactiveMethodAdapter guards,
            ReactiveRefusals refusals,
            ApplicationContext context) {
        this.engine = engine;
        this.handlers = handlers;
        this.guards = guards;
        this.refusals = refusals;
        this.results = refusals.results;
        this.delegate = SingletonSupplier.of(() -> copyOfSpringAdapter(context));
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerMethod method && guards.guardedMethodOf(method) != null;
    }

    /** Does at start-up what would otherwise hold up an event loop. */
    void prepare() {
        if (guards.hasGuardedMethods()) {
            requireNonNull(delegate.get());
        }
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        HandlerMethod method = (HandlerMethod) handler;
        HandlerRules rules = handlers.rulesFor(method);
        return IncomingReactiveRequest.of(exchange)
                .flatMap(incoming -> rules == null ? Mono.just(incoming) : incoming.withForm())
                .flatMap(incoming -> rules == null || rules.skips(incoming)
                        ? runUnguarded(incoming, method)
                        : guard(incoming, method, rules))
                .then(Mono.empty());
    }

    private Mono<Void> runUnguarded(IncomingReactiveRequest incoming, HandlerMethod handler) {
        ServerWebExchange exchange = incoming.exchange();
        GuardedReactiveExchange guardedExchange =
                new GuardedReactiveExchange(engine, requireNonNull(guards.guardedMethodOf(handler)), incoming, null);
        Mono<Void> rendered = call(guardedExchange, exchange, handler)
                .flatMap(result -> results.render(exchange, result)
                        .onErrorResume(thrown -> results.renderError(exchange, result, thrown)));
        return untilAnswered(guardedExchange, incoming, rendered)
                .flatMap(refusal -> refusals.answer(refusal, exchange, handler));
    }

    private Mono<Void> guard(IncomingReactiveRequest incoming, HandlerMethod handler, HandlerRules rules) {
        BufferedRequest request = new BufferedRequest(incoming, rules);
        BufferedResponse response = new BufferedResponse(incoming.exchange().getResponse());
        ServerWebExchange exchange =
                incoming.exchange().mutate().request(request).response(response).build();
        RequestAttempt attempt = new RequestAttempt(rules);
        ReactiveEarlyRenderer renderer = new ReactiveEarlyRenderer(results, exchange, handler, response);
        GuardedReactiveExchange guardedExchange = new GuardedReactiveExchange(
                engine,
                rules.spec().guarded(),
                incoming,
                new GuardedReactiveExchange.GuardedRequest(attempt, request, renderer));
        GuardedResponseWriter writer =
                new GuardedResponseWriter(results, exchange, handler, response, attempt, renderer, guardedExchange);

        Mono<Throwable> whole = untilAnswered(
                        guardedExchange,
                        incoming,
                        Mono.defer(() -> writer.write(call(guardedExchange, exchange, handler))))
                .doFinally(signal -> {
                    request.close(engine.workers());
                    guardedExchange.leave();
                });
        return request.read(engine, handlers.settings().maxBodySize())
                // A client that hangs up cancels the request, but neither the work nor the storing of its response.
                .then(Mono.deferContextual(context ->
                                Mono.fromFuture(whole.contextWrite(context).toFuture(), true))
                        .doOnError(thrown -> response.releaseHead())
                        .singleOptional())
                .onErrorResume(
                        IdemException.TooLarge.class,
                        refusal -> Mono.just(Optional.of(rules.refused(incoming, refusal))))
                .flatMap(earlyAnswer -> {
                    StoredResponse replay = attempt.replay();
                    if (replay != null) {
                        response.getDelegate().getHeaders().set(HttpSettings.REPLAYED, "true");
                        return BufferedResponse.send(replay, response.getDelegate());
                    }
                    return earlyAnswer.isPresent()
                            ? refusals.answer(earlyAnswer.get(), incoming.exchange(), handler)
                            : response.release();
                });
    }

    private Mono<HandlerResult> call(
            GuardedReactiveExchange guardedExchange, ServerWebExchange exchange, HandlerMethod handler) {
        return delegate.get()
                .handle(exchange, handler)
                .filter(result -> !guardedExchange.earlyAnswer.isDone())
                .doOnNext(result -> refusals.answerRefusalsFirst(result, handler));
    }

    /** Emits the early answer if one comes, and completes empty once the response is rendered otherwise. */
    private static Mono<Throwable> untilAnswered(
            GuardedReactiveExchange guardedExchange, IncomingReactiveRequest incoming, Mono<Void> rendered) {
        return Mono.firstWithSignal(
                        Mono.fromFuture(guardedExchange.earlyAnswer, true),
                        rendered.then(Mono.fromSupplier(() -> guardedExchange.earlyAnswer.getNow(null))))
                .contextWrite(context -> context.put(GuardedReactiveExchange.class, guardedExchange)
                        .put(Monos.REQUEST, Mono.just(incoming)));
    }

    private HandlerAdapter copyOfSpringAdapter(ApplicationContext context) {
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        BeanUtils.copyProperties(CatchAllHandlerAdapter.springAdapter(context), copy);
        copy.setApplicationContext(context);
        // A private field, because there is no public way: the setter takes only an executor, whose tasks are wrapped
        // so
        // that they hide their request. A test on each Spring line fails if the field changes. Only this copy is
        // touched.
        new DirectFieldAccessor(copy).setPropertyValue("scheduler", new HandlerScheduler(engine));
        copy.setBlockingMethodPredicate(handler -> handler.getMethod().getReturnType() != Mono.class);
        try {
            copy.afterPropertiesSet();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
        return copy;
    }
}
