package dev.idem.spring.internal.coroutine;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.reactor.WorkContext;
import java.util.function.Function;
import java.util.function.Supplier;
import kotlin.coroutines.CoroutineContext;
import kotlin.coroutines.EmptyCoroutineContext;
import kotlinx.coroutines.flow.Flow;
import kotlinx.coroutines.flow.FlowKt;
import kotlinx.coroutines.reactive.ReactiveFlowKt;
import kotlinx.coroutines.reactor.ReactorFlowKt;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.ReactiveTypeDescriptor;
import reactor.core.publisher.Flux;
import reactor.util.context.ContextView;

/** Gives a coroutine the request of the subscriber for which Spring starts it, so that its blocking calls know their caller. */
public final class SubscribedCoroutines {

    private final Function<ContextView, Runnable> showRequest;

    /** The function shows a WebFlux subscriber's request to the thread that calls it, and returns what hides it again. */
    public SubscribedCoroutines(Function<ContextView, Runnable> showRequest) {
        this.showRequest = showRequest;
    }

    /** Has the registry collect each Flow with its subscriber's request. Otherwise this is the adapter that Spring has. */
    public void adaptFlowsOf(ReactiveAdapterRegistry registry) {
        registry.registerReactiveTypeOverride(
                ReactiveTypeDescriptor.multiValue(Flow.class, FlowKt::emptyFlow),
                flow -> Flux.deferContextual(subscriber -> ReactorFlowKt.asFlux(
                        (Flow<?>) flow, HandlerContexts.springsOwn().plus(contextFor(subscriber, () -> null)))),
                ReactiveFlowKt::asFlow);
    }

    /** Returns what is to be added to the coroutine's context. The supplier is asked if the subscriber has no request. */
    CoroutineContext contextFor(ContextView subscriber, Supplier<Callers.@Nullable Binding> otherwise) {
        if (subscriber.hasKey(Monos.REQUEST)) {
            return new ThreadState(WorkContext.callIn(subscriber), null, unused -> showRequest.apply(subscriber));
        }
        Callers.Binding binding =
                subscriber.hasKey(Callers.Binding.class) ? subscriber.get(Callers.Binding.class) : otherwise.get();
        return binding == null
                ? EmptyCoroutineContext.INSTANCE
                : new ThreadState(WorkContext.callIn(subscriber), binding);
    }
}
