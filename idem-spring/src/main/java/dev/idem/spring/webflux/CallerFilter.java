package dev.idem.spring.webflux;

import dev.idem.spring.advice.Monos;
import org.springframework.core.Ordered;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** Lets a guarded service's Mono find out whose request it serves. It comes last, when the principal is known. */
public final class CallerFilter implements WebFilter, Ordered {

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        return chain.filter(exchange)
                .contextWrite(context -> context.put(Monos.REQUEST, Mono.defer(() -> ReactiveView.of(exchange))));
    }
}
