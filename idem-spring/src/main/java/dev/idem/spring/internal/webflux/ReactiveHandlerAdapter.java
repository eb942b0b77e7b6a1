package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.Engine;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.reactor.Monos;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.core.KotlinDetector;
import org.springframework.core.Ordered;
import org.springframework.http.server.reactive.ServerHttpResponse;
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
    private final BufferLimits limits;
    private final ReactiveMethodAdapter guards;
    private final ReactiveRefusals refusals;
    private final ApplicationContext context;
    private final Supplier<RequestMappingHandlerAdapter> delegate = SingletonSupplier.of(this::copyOfSpringAdapter);

    ReactiveHandlerAdapter(
            Engine engine,
            GuardedHandlers handlers,
            BufferLimits limits,
            ReactiveMethodAdapter guards,
            ReactiveRefusals refusals,
            ApplicationContext context) {
        this.engine = engine;
        this.handlers = handlers;
        this.limits = limits;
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
                .flatMap(incoming -> rules == null
                        ? runUnguarded(incoming, method)
                        : Mono.using(
                                () -> new Held(limits), held -> admit(incoming, method, rules, held), Held::endRequest))
                .then(Mono.empty());
    }

    private Mono<Void> admit(IncomingReactiveRequest unread, HandlerMethod handler, HandlerRules rules, Held held) {
        return read(unread, rules, held, () -> BodyParameter.of(handler, unread, delegate.get()))
                .map(read -> Mono.defer(() -> {
                    if (read.request == null) {
                        return runUnguarded(read.incoming, handler);
                    }
                    Guarded guarded = new Guarded(read.incoming, read.request, handler, rules, held);
                    return guarded.respond(Mono.defer(() -> call(guarded.guardedExchange, guarded.exchange, handler)));
                }))
                // The handler's call is emitted and not yet subscribed to, so this takes only refusals that come before
                // it.
                .onErrorResume(
                        IdemException.class, refusal -> Mono.just(refusals.answer(refusal, unread.exchange(), handler)))
                .flatMap(rest -> rest);
    }

    /** A request that is ready for its handler. Its body is null if its key is optional and absent. */
    record Read(IncomingReactiveRequest incoming, @Nullable BufferedRequest request) {}

    /** Reads as little of a body as it takes to refuse the request, or else all of it. */
    Mono<Read> read(
            IncomingReactiveRequest unread, HandlerRules rules, Held held, Supplier<BodyParameter> bodyParameter) {
        // An optional key that is absent needs no check, and no reader.
        if (!unread.hasFields() && rules.skips(unread)) {
            return Mono.just(new Read(unread, null));
        }
        Mono<BodyParameter> checked = unread.declaresSmallBody()
                ? Mono.just(BodyParameter.ANY)
                : Monos.offload(
                        engine,
                        () -> Callers.withinRequest(unread, () -> {
                            rules.checkHead(unread);
                            return bodyParameter.get();
                        }));
        return checked.flatMap(parameter -> (parameter.readable()
                                ? readForm(unread, rules, held.buffers)
                                : Mono.just(unread))
                        .flatMap(incoming -> {
                            if (parameter.readable() && rules.skips(incoming)) {
                                return Mono.just(new Read(incoming, null));
                            }
                            BufferedRequest request = new BufferedRequest(incoming, rules, held.buffers);
                            return request.read(parameter).thenReturn(new Read(incoming, request));
                        }))
                .onErrorMap(IdemException.class, refusal -> rules.refused(unread, refusal));
    }

    /** If a kept form cannot be parsed, it has no fields here and is digested as bytes. A handler that asks gets the error. */
    private static Mono<IncomingReactiveRequest> readForm(
            IncomingReactiveRequest incoming, HandlerRules rules, Buffers buffers) {
        if (!incoming.isForm()) {
            return incoming.withForm(buffers);
        }
        return KeptFormRequest.keep(rules.maxBodySize(), buffers)
                .flatMap(kept -> incoming.withForm(buffers).onErrorReturn(incoming))
                .switchIfEmpty(Mono.defer(() -> incoming.withForm(buffers)));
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

    /** One guarded request, with the buffers that stand in for its request and response. */
    final class Guarded {

        final ServerWebExchange exchange;
        final GuardedReactiveExchange guardedExchange;

        private final IncomingReactiveRequest incoming;
        private final @Nullable HandlerMethod handler;
        private final Held held;
        private final RequestAttempt attempt;
        private final BufferedResponse response;
        private final GuardedResponseWriter writer;

        /** The handler is null if it is a function. */
        Guarded(
                IncomingReactiveRequest incoming,
                BufferedRequest request,
                @Nullable HandlerMethod handler,
                HandlerRules rules,
                Held held) {
            this.incoming = incoming;
            this.handler = handler;
            this.held = held;
            this.attempt = new RequestAttempt(rules, held.buffers);
            this.response = new BufferedResponse(incoming.exchange().getResponse(), attempt, held.requestEnd);
            this.exchange = incoming.exchange()
                    .mutate()
                    .request(request)
                    .response(response)
                    .build();
            ReactiveEarlyRenderer renderer =
                    handler == null ? null : new ReactiveEarlyRenderer(refusals.results, exchange, handler, response);
            var parts = new GuardedReactiveExchange.GuardedRequest(attempt, request, renderer);
            this.guardedExchange =
                    new GuardedReactiveExchange(engine, rules.spec().guarded(), incoming, parts);
            this.writer = new GuardedResponseWriter(
                    refusals.results, exchange, handler, response, attempt, renderer, guardedExchange);
        }

        /** Subscribes to the handler's call, ends the attempt with what that renders, and sends it. */
        Mono<Void> respond(Mono<HandlerResult> call) {
            Mono<Void> rendered = Mono.defer(() -> writer.write(call));
            Mono<Throwable> whole =
                    untilAnswered(guardedExchange, incoming, rendered).doFinally(signal -> guardedExchange.leave());
            // A client that hangs up cancels the request, but neither the work nor the storing of its response.
            return Mono.deferContextual(subscriber -> Mono.fromFuture(held.start(whole.contextWrite(subscriber)), true))
                    .doOnError(thrown -> response.releaseHead())
                    .singleOptional()
                    .flatMap(earlyAnswer -> {
                        RequestAttempt.Replay replay = attempt.replay();
                        if (replay != null) {
                            ServerHttpResponse real = response.getDelegate();
                            real.getHeaders().set(HttpSettings.REPLAYED, "true");
                            Mono<Void> head = BufferedResponse.send(replay.head(), real);
                            return replay.body() == null ? head : head.then(BufferedResponse.send(replay.body(), real));
                        }
                        return earlyAnswer.isPresent()
                                ? refusals.answer(earlyAnswer.get(), incoming.exchange(), handler)
                                : response.release();
                    });
        }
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
        copy.setBlockingMethodPredicate(handler -> handler.getMethod().getReturnType() != Mono.class
                && !KotlinDetector.isSuspendingFunction(handler.getMethod()));
        try {
            copy.afterPropertiesSet();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
        return copy;
    }

    /** A request's buffers, which are closed once both the request and its work have ended. Either may end first. */
    static final class Held {
        final Buffers buffers;
        final CompletableFuture<Boolean> requestEnd = new CompletableFuture<>();
        private final AtomicInteger users = new AtomicInteger(1);

        Held(BufferLimits limits) {
            this.buffers = new Buffers(limits, ReactiveSpools.FILE_THREADS);
        }

        <T> CompletableFuture<T> start(Mono<T> work) {
            // A request that has ended has lost its body, so its handler must not run.
            if (users.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
                return new CompletableFuture<>();
            }
            return work.doFinally(signal -> leave()).toFuture();
        }

        void endRequest() {
            requestEnd.complete(true);
            leave();
        }

        private void leave() {
            if (users.decrementAndGet() == 0) {
                buffers.close();
            }
        }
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
