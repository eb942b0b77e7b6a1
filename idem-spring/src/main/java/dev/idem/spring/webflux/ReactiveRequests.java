package dev.idem.spring.webflux;

import dev.idem.spring.CallerResolver;
import dev.idem.spring.advice.Callers;
import dev.idem.spring.advice.Monos;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import reactor.core.CoreSubscriber;
import reactor.core.Scannable;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Finds the request for code that has no subscriber's context to look into, such as a blocking service. A thread has it
 * while {@link CallerFilter} leads to the handler, and while it runs a task of one of Reactor's schedulers.
 */
public final class ReactiveRequests implements Callers.Requests, AutoCloseable {

    private static final ThreadLocal<@Nullable ContextView> CURRENT = new ThreadLocal<>();
    private static final ContextView HIDDEN = Context.of(ReactiveRequests.class, true);

    private final String hook = "idem-" + UUID.randomUUID();

    public ReactiveRequests() {
        Schedulers.onScheduleHook(hook, task -> {
            ContextView context =
                    Scannable.from(task).scanUnsafe(Scannable.Attr.ACTUAL) instanceof CoreSubscriber<?> subscriber
                            ? subscriber.currentContext()
                            : here();
            return () -> within(context, task);
        });
    }

    static void within(ContextView context, Runnable task) {
        ContextView before = CURRENT.get();
        CURRENT.set(context);
        try {
            task.run();
        } finally {
            CURRENT.set(before);
        }
    }

    @Override
    public CallerResolver.@Nullable Request current() {
        ContextView context = here();
        if (!context.hasKey(Monos.REQUEST)) {
            return null;
        }
        CompletableFuture<CallerResolver.Request> request = context.<Mono<CallerResolver.Request>>get(Monos.REQUEST)
                .contextWrite(context)
                .toFuture();
        if (!request.isDone() && Schedulers.isInNonBlockingThread()) {
            // The principal may have to come through this very event loop.
            throw Callers.hidden();
        }
        return request.join();
    }

    @Override
    public boolean isHidden() {
        return here().hasKey(ReactiveRequests.class);
    }

    @Override
    public void close() {
        Schedulers.resetOnScheduleHook(hook);
    }

    private static ContextView here() {
        return Objects.requireNonNullElse(CURRENT.get(), Schedulers.isInNonBlockingThread() ? HIDDEN : Context.empty());
    }
}
