package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.http.EarlyRenderer;
import dev.idem.spring.internal.http.StoredResponse;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.ui.Model;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.BindingContext;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.view.RedirectView;
import org.springframework.web.reactive.result.view.Rendering;
import org.springframework.web.reactive.result.view.UrlBasedViewResolver;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * Renders the body of a blocking handler on that handler's thread. Of a redirect it makes only a copy, since the real one
 * is rendered with a model that only Spring has.
 */
final class ReactiveEarlyRenderer implements EarlyRenderer {

    private final ResultRenderer results;
    private final ServerWebExchange exchange;
    private final Handler handler;
    private final BufferedResponse response;
    private volatile ContextView context = Context.empty();
    private volatile boolean hasRenderedBody;

    ReactiveEarlyRenderer(
            ResultRenderer results, ServerWebExchange exchange, HandlerMethod handler, BufferedResponse response) {
        this.results = results;
        this.exchange = exchange;
        this.handler = new Handler(handler);
        this.response = response;
    }

    Object controller() {
        return handler.getBean();
    }

    void renderIn(ContextView subscribers) {
        context = subscribers;
    }

    boolean hasRenderedBody() {
        return hasRenderedBody;
    }

    @Override
    public @Nullable StoredResponse render(@Nullable Object result, @Nullable Object[] arguments) {
        HttpStatusCode status = handler.declaredStatus();
        if (status != null) {
            response.setStatusCode(status);
        }
        BindingContext binding = new BindingContext();
        boolean handled = status != null;
        for (Object argument : arguments) {
            handled |= argument instanceof ServerHttpResponse || argument instanceof ServerWebExchange;
            if (argument instanceof Model model) {
                binding.getModel().addAllAttributes(model.asMap());
            }
        }
        if (result == null && handled) {
            return response.head();
        }
        HandlerResult returned = new HandlerResult(handler, result, handler.getReturnType(), binding);
        if (results.isPage(returned)) {
            return isRedirect(result) ? copyOfRedirect(returned) : null;
        }
        results.render(exchange, returned).contextWrite(context).block();
        hasRenderedBody = true;
        return response.head();
    }

    @Override
    public void discard() {
        hasRenderedBody = false;
        response.reset();
    }

    private @Nullable StoredResponse copyOfRedirect(HandlerResult returned) {
        BufferedResponse copy = response.copy();
        return results.render(exchange.mutate().response(copy).build(), returned)
                .then(Mono.fromSupplier(copy::head))
                // The redirect's URL may need an attribute that only the real model has.
                .onErrorComplete()
                .contextWrite(context)
                .block();
    }

    private static boolean isRedirect(@Nullable Object result) {
        Object view = result instanceof Rendering page ? page.view() : result;
        return view instanceof RedirectView
                || (view instanceof String name && name.startsWith(UrlBasedViewResolver.REDIRECT_URL_PREFIX));
    }

    /** Only a subclass may ask a handler for its {@code @ResponseStatus}. */
    private static final class Handler extends HandlerMethod {

        Handler(HandlerMethod handler) {
            super(handler);
        }

        @Nullable
        HttpStatusCode declaredStatus() {
            return getResponseStatus();
        }
    }
}
