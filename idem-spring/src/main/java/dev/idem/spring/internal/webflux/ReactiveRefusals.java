package dev.idem.spring.internal.webflux;

import dev.idem.IdemException;
import dev.idem.internal.support.Causes;
import dev.idem.spring.internal.http.ExceptionHandlers;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.Problems;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.context.i18n.LocaleContextHolder;
import org.springframework.core.Ordered;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.BindingContext;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.InvocableHandlerMethod;
import org.springframework.web.reactive.result.method.annotation.ModelMethodArgumentResolver;
import org.springframework.web.reactive.result.method.annotation.PrincipalMethodArgumentResolver;
import org.springframework.web.reactive.result.method.annotation.ServerWebExchangeMethodArgumentResolver;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Answers refusals before a catch-all exception handler can, unless the application has one written for them. */
@ControllerAdvice
@Order(Ordered.HIGHEST_PRECEDENCE)
final class ReactiveRefusals implements SmartInitializingSingleton {
    final ExceptionHandlers applicationHandlers;
    final ResultRenderer results;

    private final HttpSettings settings;

    ReactiveRefusals(ApplicationContext context, HttpSettings settings) {
        this.settings = settings;
        this.applicationHandlers = new ExceptionHandlers(context, ReactiveRefusals.class);
        this.results = new ResultRenderer(context);
    }

    /** Does at start-up what would otherwise hold up an event loop. */
    @Override
    public void afterSingletonsInstantiated() {
        applicationHandlers.prepare();
        results.prepare();
    }

    /** Replays an error past the application's exception handlers, since none of them took it on the first request. */
    @ExceptionHandler
    Mono<Void> passOn(StoredError replay, ServerWebExchange exchange) {
        return Mono.error(replay);
    }

    /** Spring also brings an exception whose cause is a refusal here, and that is the application's to answer. */
    @ExceptionHandler(IdemException.class)
    Mono<Void> answer(Throwable thrown, ServerWebExchange exchange) {
        Object handler = exchange.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE);
        return answer(
                thrown, exchange, handler instanceof HandlerMethod method ? method.createWithResolvedBean() : null);
    }

    /** Keeps a refusal that comes through a handler's Mono or future from its controller's catch-all. */
    void answerRefusalsFirst(HandlerResult result, HandlerMethod handler) {
        DispatchExceptionHandler springHandler = result.getExceptionHandler();
        if (springHandler != null) {
            result.setExceptionHandler((DispatchExceptionHandler) (exchange, thrown) -> thrown instanceof IdemException
                    ? answer(thrown, exchange, handler).then(Mono.empty())
                    : springHandler.handleError(exchange, thrown));
        }
    }

    Mono<Void> answer(Throwable thrown, ServerWebExchange exchange, @Nullable HandlerMethod handler) {
        exchange.getAttributes().remove(HandlerMapping.PRODUCIBLE_MEDIA_TYPES_ATTRIBUTE);
        HandlerMethod custom = applicationHandlers.find(handler, thrown);
        if (thrown instanceof IdemException refusal) {
            if (custom == null) {
                String language = exchange.getRequest().getHeaders().getFirst(HttpHeaders.ACCEPT_LANGUAGE);
                return BufferedResponse.send(
                        Problems.of(refusal, language, localeOf(exchange), settings), exchange.getResponse());
            }
            refusal.retryAfter()
                    .ifPresent(wait ->
                            exchange.getResponse().getHeaders().set(HttpHeaders.RETRY_AFTER, Problems.seconds(wait)));
        }
        return custom == null ? Mono.error(thrown) : invoke(custom, thrown, exchange, handler);
    }

    private static Locale localeOf(ServerWebExchange exchange) {
        try {
            return LocaleContextHolder.getLocale(exchange.getLocaleContext());
        } catch (IndexOutOfBoundsException malformed) {
            // The JDK throws this for an Accept-Language such as "-", and Spring lets it through.
            return Locale.getDefault();
        }
    }

    private Mono<Void> invoke(
            HandlerMethod custom, Throwable thrown, ServerWebExchange exchange, @Nullable HandlerMethod handler) {
        ReactiveAdapterRegistry types = ReactiveAdapterRegistry.getSharedInstance();
        InvocableHandlerMethod method = new InvocableHandlerMethod(custom);
        method.setArgumentResolvers(List.of(
                new ServerWebExchangeMethodArgumentResolver(types),
                new PrincipalMethodArgumentResolver(types),
                new ModelMethodArgumentResolver(types)));
        Object[] given = Stream.concat(Causes.of(thrown, Object.class), Stream.ofNullable(handler))
                .toArray();
        return method.invoke(exchange, new BindingContext(), given).flatMap(result -> results.render(exchange, result));
    }

    /** The replay of a failure that the server's own error handling answered. */
    static final class StoredError extends ResponseStatusException {
        StoredError(HttpStatusCode status, @Nullable String reason) {
            super(status, reason);
        }
    }
}
