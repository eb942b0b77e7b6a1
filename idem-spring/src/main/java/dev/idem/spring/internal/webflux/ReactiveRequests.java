package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.coroutine.HandlerContexts;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.type.KotlinTypes;
import io.micrometer.context.ContextRegistry;
import io.micrometer.context.ThreadLocalAccessor;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.CoreSubscriber;
import reactor.core.Scannable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.ContextView;

/**
 * Finds the request for code that has no subscriber's context to look into, such as a blocking service. A thread has it
 * while {@link CallerFilter} leads to the handler, and while it runs a task of one of Reactor's schedulers.
 *
 * <p>The hook on the schedulers sees the tasks of unguarded handlers too, and must: any of them may call a guarded service
 * after {@code publishOn}, and without its caller one user would get another's result. Reactor has no narrower hook. A task
 * that serves no request is left as it is.
 */
public final class ReactiveRequests implements Callers.Requests, AutoCloseable {

    private static final ThreadLocal<@Nullable Mono<CallerResolver.Request>> CURRENT = new ThreadLocal<>();
    private static final Mono<CallerResolver.Request> NONE = Mono.empty();
    private static final Mono<CallerResolver.Request> HIDDEN = Mono.error(Callers::hidden);

    private final String hook = "idem-" + UUID.randomUUID();

    ReactiveRequests() {
        Schedulers.onScheduleHook(hook, task -> {
            CoreSubscriber<?> subscriber = subscriberOf(task);
            Mono<CallerResolver.Request> request = subscriber != null ? of(subscriber) : here();
            return request.equals(NONE) ? task : () -> within(request, task);
        });
        if (ClassUtils.isPresent(
                "io.micrometer.context.ContextRegistry", getClass().getClassLoader())) {
            Propagation.register();
        }
    }

    /** Returns the subscriber for which one of Reactor's operators has scheduled the task, or null for any other task. */
    static @Nullable CoreSubscriber<?> subscriberOf(Runnable task) {
        return Scannable.from(task).scanUnsafe(Scannable.Attr.ACTUAL) instanceof CoreSubscriber<?> subscriber
                ? subscriber
                : null;
    }

    static void within(CoreSubscriber<?> subscriber, Runnable task) {
        within(of(subscriber), task);
    }

    /** Shows a subscriber's request to this thread, and returns what hides it again. */
    public static Runnable show(ContextView subscriber) {
        return enter(requireNonNull(subscriber.getOrDefault(Monos.REQUEST, NONE)));
    }

    /** Has each thread on which a coroutine of the exchange resumes show the subscriber's request. */
    static void showToCoroutines(ServerWebExchange exchange, CoreSubscriber<?> subscriber) {
        if (KotlinTypes.COROUTINES) {
            Mono<CallerResolver.Request> request = of(subscriber);
            HandlerContexts.addTo(exchange.getAttributes(), () -> enter(request));
        }
    }

    @Override
    public CallerResolver.@Nullable Request current() {
        if (isHidden()) {
            return null;
        }
        CompletableFuture<CallerResolver.Request> request = here().toFuture();
        if (!request.isDone() && Schedulers.isInNonBlockingThread()) {
            // Waiting here could deadlock, since the principal may have to arrive through this event loop.
            throw Callers.hidden();
        }
        return request.join();
    }

    @Override
    public boolean isHidden() {
        return here().equals(HIDDEN);
    }

    @Override
    public void close() {
        Schedulers.resetOnScheduleHook(hook);
    }

    private static Mono<CallerResolver.Request> of(CoreSubscriber<?> subscriber) {
        return requireNonNull(subscriber.currentContext().getOrDefault(Monos.REQUEST, NONE));
    }

    /** A server's event loop may be serving anyone. Reactor's own threads run only tasks that the hook has seen. */
    private static Mono<CallerResolver.Request> here() {
        Mono<CallerResolver.Request> request = CURRENT.get();
        if (request != null) {
            return request;
        }
        boolean reactorsOwn =
                Thread.currentThread().getClass().getPackageName().equals(Schedulers.class.getPackageName());
        return Schedulers.isInNonBlockingThread() && !reactorsOwn ? HIDDEN : NONE;
    }

    private static void within(Mono<CallerResolver.Request> request, Runnable task) {
        Runnable leave = enter(request);
        try {
            task.run();
        } finally {
            leave.run();
        }
    }

    private static Runnable enter(Mono<CallerResolver.Request> request) {
        Mono<CallerResolver.Request> before = CURRENT.get();
        CURRENT.set(request);
        return () -> CURRENT.set(before);
    }

    /** Reactor's automatic context propagation hides a task's subscriber, and so has to carry the request itself. */
    private static final class Propagation implements ThreadLocalAccessor<Mono<CallerResolver.Request>> {
        static void register() {
            ContextRegistry.getInstance().registerThreadLocalAccessor(new Propagation());
        }

        @Override
        public Object key() {
            return Monos.REQUEST;
        }

        /** Only a real request is captured. Without one, the caller is found from the security context. */
        @Override
        public @Nullable Mono<CallerResolver.Request> getValue() {
            Mono<CallerResolver.Request> request = here();
            return request.equals(NONE) || request.equals(HIDDEN) ? null : request;
        }

        @Override
        public void setValue(Mono<CallerResolver.Request> request) {
            CURRENT.set(request);
        }

        @Override
        public void setValue() {
            CURRENT.set(NONE);
        }

        @Override
        public void restore() {
            CURRENT.remove();
        }
    }
}
