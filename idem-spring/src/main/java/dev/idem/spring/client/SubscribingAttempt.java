package dev.idem.spring.client;

import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Finds the attempt that a {@code WebClient} request belongs to. When blocking work calls {@code block()}, operators
 * such as {@code retry} and {@code concatMap} make their later requests on Reactor's threads, where no attempt is
 * running. So a hook puts the attempt of the thread that subscribes into the subscriber's context.
 */
final class SubscribingAttempt {
    private SubscribingAttempt() {}

    /** Installs the hook for the whole JVM. A second call replaces the first hook. */
    static void captureOnSubscribe() {
        Hooks.onLastOperator(SubscribingAttempt.class.getName(), SubscribingAttempt::capture);
    }

    /** Returns the attempt on this thread, or else that of the guarded {@code Mono}, or else that of the subscriber. */
    static @Nullable RunningAttempt find(ContextView context) {
        RunningAttempt onThisThread = CallContext.current().attempt();
        return onThisThread != null
                ? onThisThread
                : context.getOrDefault(RunningAttempt.class, context.getOrDefault(SubscribingAttempt.class, null));
    }

    private static Publisher<Object> capture(Publisher<Object> chain) {
        RunningAttempt attempt = CallContext.current().attempt();
        if (attempt == null) {
            return chain;
        }
        Context captured = Context.of(SubscribingAttempt.class, attempt);
        if (chain instanceof Mono<Object> mono) {
            return mono.contextWrite(captured);
        }
        return chain instanceof Flux<Object> flux ? flux.contextWrite(captured) : chain;
    }
}
