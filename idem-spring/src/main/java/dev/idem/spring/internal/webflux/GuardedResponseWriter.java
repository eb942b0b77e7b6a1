package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.http.RequestAttempt;
import org.jspecify.annotations.Nullable;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Renders one guarded request's result or failure into its buffer, and ends its attempt with that. */
final class GuardedResponseWriter {
    private final ResultRenderer results;
    private final ServerWebExchange exchange;
    /** Null for a handler function, as its early renderer is. */
    private final @Nullable HandlerMethod handler;

    private final BufferedResponse response;
    private final RequestAttempt attempt;
    private final @Nullable ReactiveEarlyRenderer early;
    private final GuardedReactiveExchange guardedExchange;
    private @Nullable HandlerResult result;

    GuardedResponseWriter(
            ResultRenderer results,
            ServerWebExchange exchange,
            @Nullable HandlerMethod handler,
            BufferedResponse response,
            RequestAttempt attempt,
            @Nullable ReactiveEarlyRenderer early,
            GuardedReactiveExchange guardedExchange) {
        this.results = results;
        this.exchange = exchange;
        this.handler = handler;
        this.response = response;
        this.attempt = attempt;
        this.early = early;
        this.guardedExchange = guardedExchange;
    }

    Mono<Void> write(Mono<HandlerResult> call) {
        return call.flatMap(this::render)
                .onErrorResume(thrown -> whileOpen(
                                () -> attempt.fail(thrown, response.head().headers()))
                        .then(Mono.error(thrown)))
                .then(whileOpen(this::finish).onErrorResume(notStored -> {
                    response.reset();
                    return results.renderError(exchange, result, notStored);
                }));
    }

    private Mono<Void> render(HandlerResult given) {
        result = given;
        // If the handler threw, Spring has already called an exception handler, and this is that one's result.
        boolean own = !(given.getHandler() instanceof HandlerMethod method)
                || (handler != null && handler.getMethod().equals(method.getMethod()));
        if (own && early != null && early.hasRenderedBody()) {
            return Mono.empty();
        }
        return (own ? Mono.<Void>empty() : prepareForError())
                .then(Mono.defer(() -> {
                    if (results.isPage(given)) {
                        attempt.expectPage();
                    }
                    return results.render(exchange, given);
                }))
                .onErrorResume(thrown -> prepareForError().then(results.renderError(exchange, given, thrown)));
    }

    private Mono<Void> prepareForError() {
        return whileOpen(() -> {
            // What the handler wrote before it threw is no longer true.
            if (attempt.expectError() || response.isCommitted()) {
                response.reset();
            }
        });
    }

    private void finish() {
        attempt.finish(response.head());
    }

    private Mono<Void> whileOpen(Runnable action) {
        return Mono.defer(() -> attempt.isOpen() ? guardedExchange.offload(action) : Mono.empty());
    }
}
