package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.reactor.Monos;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscription;
import org.springframework.core.Ordered;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.http.codec.multipart.Part;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.MultiValueMap;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebExchangeDecorator;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Operators;
import reactor.util.context.Context;

/** Lets a guarded service find out whose request it serves. It comes last, when the principal is known. */
final class CallerFilter implements WebFilter, Ordered {

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    /** The handler is called in the course of this subscription, or else when the last of the body arrives. */
    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        Mono<Void> handled = new Mono<>() {
            @Override
            public void subscribe(CoreSubscriber<? super Void> subscriber) {
                ReactiveRequests.showToCoroutines(exchange, subscriber);
                ReactiveRequests.within(
                        subscriber, () -> chain.filter(new Followed(exchange)).subscribe(subscriber));
            }
        };
        return handled.contextWrite(context -> context.put(
                Monos.REQUEST,
                Mono.defer(() -> IncomingReactiveRequest.of(exchange)).contextWrite(context)));
    }

    private static <T> Publisher<T> inContext(Publisher<T> signals) {
        return Operators.<T, T>lift((source, subscriber) -> new InContext<>(subscriber))
                .apply(signals);
    }

    static final class Followed extends ServerWebExchangeDecorator {
        private final ServerHttpRequest request;

        Followed(ServerWebExchange exchange) {
            super(exchange);
            this.request = new ServerHttpRequestDecorator(exchange.getRequest()) {
                @Override
                public Flux<DataBuffer> getBody() {
                    return Flux.from(inContext(super.getBody()));
                }
            };
        }

        @Override
        public ServerHttpRequest getRequest() {
            return request;
        }

        @Override
        public Mono<MultiValueMap<String, String>> getFormData() {
            return Mono.from(inContext(super.getFormData()));
        }

        @Override
        public Mono<MultiValueMap<String, Part>> getMultipartData() {
            return Mono.from(inContext(super.getMultipartData()));
        }
    }

    private record InContext<T>(CoreSubscriber<? super T> actual) implements CoreSubscriber<T> {
        @Override
        public Context currentContext() {
            return actual.currentContext();
        }

        @Override
        public void onSubscribe(Subscription subscription) {
            actual.onSubscribe(subscription);
        }

        @Override
        public void onNext(T item) {
            ReactiveRequests.within(actual, () -> actual.onNext(item));
        }

        @Override
        public void onError(Throwable failure) {
            actual.onError(failure);
        }

        @Override
        public void onComplete() {
            ReactiveRequests.within(actual, actual::onComplete);
        }
    }
}
