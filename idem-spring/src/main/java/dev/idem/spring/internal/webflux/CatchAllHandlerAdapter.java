package dev.idem.spring.internal.webflux;

import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Serves the controllers that have a catch-all of their own, which Spring asks before {@link ReactiveRefusals}. */
final class CatchAllHandlerAdapter implements HandlerAdapter, Ordered {

    private final ReactiveRefusals refusals;
    private final Supplier<HandlerAdapter> delegate;

    CatchAllHandlerAdapter(ReactiveRefusals refusals, BeanFactory beans) {
        this.refusals = refusals;
        this.delegate = SingletonSupplier.of(() -> springAdapter(beans));
    }

    static RequestMappingHandlerAdapter springAdapter(BeanFactory beans) {
        return beans.getBeanProvider(RequestMappingHandlerAdapter.class)
                .orderedStream()
                .findFirst()
                .orElseThrow();
    }

    /** After {@link ReactiveHandlerAdapter}. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE + 1;
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerMethod method
                && refusals.applicationHandlers.hasCatchAll(method.getBeanType());
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        return delegate.get()
                .handle(exchange, handler)
                .doOnNext(result -> refusals.answerRefusalsFirst(result, (HandlerMethod) handler));
    }
}
