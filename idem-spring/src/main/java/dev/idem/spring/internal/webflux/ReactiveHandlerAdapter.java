package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.engine.Engine;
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
public final class ReactiveHandlerAdapter implements HandlerAdapter, Ordered {
    private final Engine engine;
    private final GuardedHandlers handlers;
    private final ReactiveGuards guards;
    private final ReactiveRefusals refusals;
    private final Results results;
    private final Supplier<HandlerAdapter> delegate;

    public ReactiveHandlerAdapter(
            Engine engine,
            GuardedHandlers handlers,
            ReactiveGuards guards,
            ReactiveRefusals refusals,
            ApplicationContext context) {
        this.engine = engine;
        this.handlers = handlers;
        this.guards = guards;
        this.refusals = refusals;
        this.results = refusals.results;
        this.delegate = SingletonSupplier.of(() -> copyOfSprings(context));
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
    public void prepare() {
        if (guards.hasGuardedMethods()) {
            requireNonNull(delegate.get());
        }
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        HandlerMethod method = (HandlerMethod) handler;
        HandlerRules rules = handlers.rulesFor(method);
        return ReactiveView.of(exchange)
                .flatMap(view -> rules == null ? Mono.just(view) : view.withForm())
                .flatMap(view -> rules == null || rules.skips(view) ? pass(view, method) : guard(view, method, rules))
                .then(Mono.empty());
    }

    private Mono<Void> pass(ReactiveView view, HandlerMethod handler) {
        ServerWebExchange exchange = view.exchange();
        GuardedReactiveExchange guardedExchange =
                new GuardedReactiveExchange(engine, requireNonNull(guards.guardedMethodOf(handler)), view, null);
        Mono<Void> rendered = call(guardedExchange, exchange, handler)
                .flatMap(result -> results.render(exchange, result)
                        .onErrorResume(thrown -> results.renderError(exchange, result, thrown)));
        return race(guardedExchange, view, rendered).flatMap(refusal -> refusals.answer(refusal, exchange, handler));
    }

    private Mono<Void> guard(ReactiveView view, HandlerMethod handler, HandlerRules rules) {
        BufferedRequest request = new BufferedRequest(view, rules);
        BufferedResponse response = new BufferedResponse(view.exchange().getResponse());
        ServerWebExchange exchange =
                view.exchange().mutate().request(request).response(response).build();
        RequestAttempt attempt = new RequestAttempt(engine, rules);
        ReactiveEarlyRenderer renderer = new ReactiveEarlyRenderer(results, exchange, handler, response);
        GuardedReactiveExchange guardedExchange = new GuardedReactiveExchange(
                engine, rules.spec().guarded(), view, new GuardedReactiveExchange.Guarding(attempt, request, renderer));
        Rendering rendering = new Rendering(results, exchange, handler, response, attempt, renderer, guardedExchange);

        Mono<Throwable> whole = race(
                        guardedExchange, view, Mono.defer(() -> rendering.of(call(guardedExchange, exchange, handler))))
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
                        IdemException.TooLarge.class, refusal -> Mono.just(Optional.of(rules.refused(view, refusal))))
                .flatMap(shortCut -> {
                    StoredResponse replay = attempt.replay();
                    if (replay != null) {
                        response.getDelegate().getHeaders().set(HttpSettings.REPLAYED, "true");
                        return BufferedResponse.send(replay, response.getDelegate());
                    }
                    return shortCut.isPresent()
                            ? refusals.answer(shortCut.get(), view.exchange(), handler)
                            : response.release();
                });
    }

    private Mono<HandlerResult> call(
            GuardedReactiveExchange guardedExchange, ServerWebExchange exchange, HandlerMethod handler) {
        return delegate.get()
                .handle(exchange, handler)
                .filter(result -> !guardedExchange.shortCut.isDone())
                .doOnNext(result -> refusals.comeFirst(result, handler));
    }

    /** Gives what cut the request short, or nothing once it is rendered. */
    private static Mono<Throwable> race(
            GuardedReactiveExchange guardedExchange, ReactiveView view, Mono<Void> rendered) {
        return Mono.firstWithSignal(
                        Mono.fromFuture(guardedExchange.shortCut, true),
                        rendered.then(Mono.fromSupplier(() -> guardedExchange.shortCut.getNow(null))))
                .contextWrite(context -> context.put(GuardedReactiveExchange.class, guardedExchange)
                        .put(Monos.REQUEST, Mono.just(view)));
    }

    private HandlerAdapter copyOfSprings(ApplicationContext context) {
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        BeanUtils.copyProperties(RefusalAdapter.springs(context), copy);
        copy.setApplicationContext(context);
        // The setter takes only an executor, from which a task's subscriber is hidden.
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
