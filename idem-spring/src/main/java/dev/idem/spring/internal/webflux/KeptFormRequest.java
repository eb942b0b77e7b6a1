package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.buffer.Spool;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.http.server.reactive.HttpHandler;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.StringUtils;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * A request whose form can be read as fields and as the bytes that were sent. Spring's exchange uses up the bytes when the
 * guard asks for the fields, and a handler may need them to check a signature or to choose the charset.
 *
 * <p>The exchange is built on top of this request, so Spring still parses the form, and every filter gets the same fields.
 * Unless the guard calls {@link #keep}, the body passes through as it is.
 */
final class KeptFormRequest extends ServerHttpRequestDecorator {

    private volatile @Nullable Flux<DataBuffer> kept;

    private KeptFormRequest(ServerHttpRequest request) {
        super(request);
    }

    static HttpHandler decorate(HttpHandler handler) {
        return (request, response) -> {
            String type = request.getHeaders().getFirst(HttpHeaders.CONTENT_TYPE);
            if (!StringUtils.startsWithIgnoreCase(type, MediaType.APPLICATION_FORM_URLENCODED_VALUE)) {
                return handler.handle(request, response);
            }
            KeptFormRequest form = new KeptFormRequest(request);
            // An exchange shares its attributes with a mutated request, but not with a decorator.
            return handler.handle(form.mutate().build(), response)
                    .contextWrite(context -> context.put(KeptFormRequest.class, form));
        };
    }

    /** Lets the subscriber's form be read many times from now on. Completes empty if it declares more than the limit. */
    static Mono<KeptFormRequest> keep(int limit, Buffers buffers) {
        return Mono.deferContextual(
                        context -> Mono.justOrEmpty(context.<KeptFormRequest>getOrEmpty(KeptFormRequest.class)))
                .filter(form -> form.getHeaders().getContentLength() <= limit)
                .doOnNext(form -> {
                    Spool spool = buffers.spool(limit);
                    form.kept = ReactiveSpools.fill(spool, form.getDelegate().getBody())
                            .cache()
                            .thenMany(ReactiveSpools.read(spool, DefaultDataBufferFactory.sharedInstance));
                });
    }

    @Override
    public Flux<DataBuffer> getBody() {
        return Flux.defer(() -> {
            Flux<DataBuffer> bytes = kept;
            return bytes == null ? super.getBody() : bytes;
        });
    }
}
