package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.HandlerResultHandler;
import org.springframework.web.reactive.result.view.ViewResolutionResultHandler;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Renders results as the dispatcher would. */
final class ResultRenderer {
    private final Supplier<List<HandlerResultHandler>> renderers;

    ResultRenderer(BeanFactory beans) {
        this.renderers = SingletonSupplier.of(() -> beans.getBeanProvider(HandlerResultHandler.class)
                .orderedStream()
                .toList());
    }

    void prepare() {
        requireNonNull(renderers.get());
    }

    Mono<Void> render(ServerWebExchange exchange, HandlerResult result) {
        return Mono.defer(() -> rendererOf(result).handleResult(exchange, result));
    }

    /** Gives a failure to the exception handlers of the result's controller, and passes it on if none takes it. */
    Mono<Void> renderError(ServerWebExchange exchange, @Nullable HandlerResult result, Throwable thrown) {
        DispatchExceptionHandler handlers = result == null ? null : result.getExceptionHandler();
        return handlers == null
                ? Mono.error(thrown)
                : Mono.defer(() -> handlers.handleError(exchange, thrown)).flatMap(answer -> render(exchange, answer));
    }

    boolean isPage(HandlerResult result) {
        return rendererOf(result) instanceof ViewResolutionResultHandler;
    }

    private HandlerResultHandler rendererOf(HandlerResult result) {
        for (HandlerResultHandler renderer : renderers.get()) {
            if (renderer.supports(result)) {
                return renderer;
            }
        }
        throw new IllegalStateException("Nothing renders a " + result.getReturnType());
    }
}
