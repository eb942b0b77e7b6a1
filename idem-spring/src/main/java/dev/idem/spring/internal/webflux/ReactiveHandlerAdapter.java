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
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.CoreSubscriber;
import reactor.core.Disposable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** Stands before Spring's own handler adapter, for guarded and locked handlers only, and renders their results itself. */
final class ReactiveHandlerAdapter implements HandlerAdapter, Ordered, SmartInitializingSingleton {
    private final Engine engine;
    private final GuardedHandlers handlers;
    private final ReactiveMethodAdapter guards;
    private final ReactiveRefusals refusals;
    private final ApplicationContext context;
    private final Supplier<RequestMappingHandlerAdapter> delegate = SingletonSupplier.of(this::copyOfSpringAdapter);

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
        this.context = context;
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
    @Override
    public void afterSingletonsInstantiated() {
        if (guards.hasGuardedMethods() && context.getBeanNamesForType(RequestMappingHandlerAdapter.class).length > 0) {
            requireNonNull(delegate.get());
        }
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        HandlerMethod method = (HandlerMethod) handler;
        HandlerRules rules = handlers.rulesFor(method);
        return IncomingReactiveRequest.of(exchange)
                .flatMap(incoming -> rules == null ? Mono.just(incoming) : readForm(incoming, rules))
                .flatMap(incoming -> rules == null || rules.skips(incoming)
                        ? runUnguarded(incoming, method)
                        : guard(incoming, method, rules))
                .then(Mono.empty());
    }

    /** If a kept form cannot be parsed, it has no fields here and is digested as bytes. A handler that asks gets the error. */
    private static Mono<IncomingReactiveRequest> readForm(IncomingReactiveRequest incoming, HandlerRules rules) {
        if (!incoming.isForm()) {
            return incoming.withForm();
        }
        return KeptFormRequest.keep(rules.maxBodySize())
                .flatMap(kept -> incoming.withForm().onErrorReturn(incoming))
                .switchIfEmpty(Mono.defer(incoming::withForm));
    }

    private Mono<Void> runUnguarded(IncomingReactiveRequest incoming, HandlerMethod handler) {
        ServerWebExchange exchange = incoming.exchange();
        GuardedReactiveExchange guardedExchange =
                new GuardedReactiveExchange(engine, requireNonNull(guards.guardedMethodOf(handler)), incoming, null);
        Mono<Void> rendered = call(guardedExchange, exchange, handler)
                .flatMap(result -> refusals.results
                        .render(exchange, result)
                        .onErrorResume(thrown -> refusals.results.renderError(exchange, result, thrown)));
        return untilAnswered(guardedExchange, incoming, rendered)
                .flatMap(refusal -> refusals.answer(refusal, exchange, handler));
    }

    private Mono<Void> guard(IncomingReactiveRequest incoming, HandlerMethod handler, HandlerRules rules) {
        BufferedRequest request = new BufferedRequest(incoming, rules);
        BufferedResponse response = new BufferedResponse(incoming.exchange().getResponse());
        ServerWebExchange exchange =
                incoming.exchange().mutate().request(request).response(response).build();
        RequestAttempt attempt = new RequestAttempt(rules);
        ReactiveEarlyRenderer renderer = new ReactiveEarlyRenderer(refusals.results, exchange, handler, response);
        var parts = new GuardedReactiveExchange.GuardedRequest(attempt, request, renderer);
        var guardedExchange = new GuardedReactiveExchange(engine, rules.spec().guarded(), incoming, parts);
        GuardedResponseWriter writer = new GuardedResponseWriter(
                refusals.results, exchange, handler, response, attempt, renderer, guardedExchange);

        Mono<Void> rendered = Mono.defer(() -> writer.write(call(guardedExchange, exchange, handler)));
        Mono<Throwable> whole = untilAnswered(guardedExchange, incoming, rendered)
                .doFinally(signal -> {
                    request.close(engine.workers());
                    guardedExchange.leave();
                });
        return request.read(engine, rules.maxBodySize())
                // A client that hangs up cancels the request, but neither the work nor the storing of its response.
                .then(Mono.deferContextual(subscriber ->
                                Mono.fromFuture(whole.contextWrite(subscriber).toFuture(), true))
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
                .contextWrite(subscriber -> subscriber
                        .put(GuardedReactiveExchange.class, guardedExchange)
                        .put(Monos.REQUEST, Mono.just(incoming)));
    }

    private RequestMappingHandlerAdapter copyOfSpringAdapter() {
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        BeanUtils.copyProperties(CatchAllHandlerAdapter.springAdapter(context), copy);
        copy.setApplicationContext(context);
        // A private field, because there is no public way: the setter takes only an executor, whose tasks are wrapped
        // so that they hide their request. A test on each Spring line fails if the field changes. Only this copy is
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

    /**
     * Calls a handler that returns no Mono on a thread that may block. Its advice has no context to look into, so this finds
     * the request in that of the task's subscriber.
     */
    private record HandlerScheduler(Engine engine) implements Scheduler {

        @Override
        public Disposable schedule(Runnable task) {
            CoreSubscriber<?> subscriber = ReactiveRequests.subscriberOf(task);
            if (subscriber == null) {
                throw new IllegalStateException(
                        "Idem does not know this version of Reactor. Let the handler return a Mono.");
            }
            GuardedReactiveExchange guardedExchange =
                    subscriber.currentContext().get(GuardedReactiveExchange.class);
            Monos.execute(
                    engine, Schedulers.onSchedule(() -> guardedExchange.serve(task, subscriber.currentContext())));
            // Work that has begun is never interrupted.
            return () -> {};
        }

        /** Spring uses a worker only to subscribe, which needs no other thread. */
        @Override
        public Worker createWorker() {
            return Schedulers.immediate().createWorker();
        }
    }
}
