package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.buffer.Spool;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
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
 * A multipart form is wrapped too, so that {@link Uploads} can count its bytes. Unless the guard calls {@link #keep} or
 * {@link #changeBody}, the body passes through as it is.
 */
final class KeptFormRequest extends ServerHttpRequestDecorator {

    /** Completes if the server cancels the request, as it does when the client hangs up. */
    final CompletableFuture<Boolean> cancellation = new CompletableFuture<>();

    private volatile @Nullable Flux<DataBuffer> changed;

    private KeptFormRequest(ServerHttpRequest request) {
        super(request);
    }

    static HttpHandler decorate(HttpHandler handler) {
        return (request, response) -> {
            String type = request.getHeaders().getFirst(HttpHeaders.CONTENT_TYPE);
            if (!StringUtils.startsWithIgnoreCase(type, MediaType.APPLICATION_FORM_URLENCODED_VALUE)
                    && !StringUtils.startsWithIgnoreCase(type, "multipart/")) {
                return handler.handle(request, response);
            }
            KeptFormRequest form = new KeptFormRequest(request);
            // An exchange shares its attributes with a mutated request, but not with a decorator.
            return handler.handle(form.mutate().build(), response)
                    .doOnCancel(() -> form.cancellation.complete(true))
                    .contextWrite(context -> context.put(KeptFormRequest.class, form));
        };
    }

    /** Emits the subscriber's request, if it has been wrapped. */
    static Mono<KeptFormRequest> current() {
        return Mono.deferContextual(
                context -> Mono.justOrEmpty(context.<KeptFormRequest>getOrEmpty(KeptFormRequest.class)));
    }

    /** Lets the subscriber's form be read many times from now on. Completes empty if it declares more than the limit. */
    static Mono<KeptFormRequest> keep(int limit, Buffers buffers) {
        return current()
                .filter(form -> form.getHeaders().getContentLength() <= limit)
                .doOnNext(form -> {
                    Spool spool = buffers.spool(limit);
                    form.changeBody(sent -> ReactiveSpools.fill(spool, sent)
                            .cache()
                            .thenMany(ReactiveSpools.read(spool, DefaultDataBufferFactory.sharedInstance)));
                });
    }

    void changeBody(UnaryOperator<Flux<DataBuffer>> change) {
        changed = change.apply(getDelegate().getBody());
    }

    @Override
    public Flux<DataBuffer> getBody() {
        return Flux.defer(() -> {
            Flux<DataBuffer> bytes = changed;
            return bytes == null ? super.getBody() : bytes;
        });
    }
}
