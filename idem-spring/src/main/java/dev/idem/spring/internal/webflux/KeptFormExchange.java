package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.http.FormFields;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.MediaType;
import org.springframework.http.codec.HttpMessageReader;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.MultiValueMap;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebExchangeDecorator;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * An exchange whose form can be read as fields and as the bytes that were sent. Spring's own exchange uses up the bytes when
 * the guard asks for the fields, and a handler may need them to check a signature or to choose the charset.
 */
final class KeptFormExchange extends ServerWebExchangeDecorator {

    private static final ResolvableType FIELDS =
            ResolvableType.forClassWithGenerics(MultiValueMap.class, String.class, String.class);

    final byte[] bytes;
    private final ServerHttpRequest request;
    private final Mono<MultiValueMap<String, String>> fields;

    @SuppressWarnings("unchecked") // The reader has said that it reads this type.
    private KeptFormExchange(ServerWebExchange exchange, byte[] bytes, List<HttpMessageReader<?>> readers) {
        super(exchange);
        this.bytes = bytes;
        this.request = new ServerHttpRequestDecorator(exchange.getRequest()) {
            @Override
            public Flux<DataBuffer> getBody() {
                return Flux.defer(() -> Flux.just(DefaultDataBufferFactory.sharedInstance.wrap(bytes)));
            }
        };
        this.fields = Flux.fromIterable(readers)
                .filter(reader -> reader.canRead(FIELDS, MediaType.APPLICATION_FORM_URLENCODED))
                .next()
                .flatMap(reader -> (Mono<MultiValueMap<String, String>>) reader.readMono(FIELDS, request, Map.of()))
                .cache();
    }

    /** Completes empty if the handler has no way to the bytes, or if a filter has read the form or changes its fields. */
    static Mono<KeptFormExchange> read(
            ServerWebExchange exchange, HandlerMethod handler, List<HttpMessageReader<?>> readers, int limit) {
        boolean reachesBytes = Stream.of(handler.getMethod().getParameterTypes())
                .anyMatch(type -> type == ServerWebExchange.class || type == ServerHttpRequest.class);
        if (!reachesBytes
                || exchange.getRequest().getHeaders().getContentLength() > FormFields.MAX_FORM_BYTES
                || hasReplacedFields(exchange)) {
            return Mono.empty();
        }
        return DataBufferUtils.join(exchange.getRequest().getBody(), limit)
                .map(BufferedResponse::drain)
                .filter(bytes -> bytes.length > 0)
                .map(bytes -> new KeptFormExchange(exchange, bytes, readers));
    }

    @Override
    public ServerHttpRequest getRequest() {
        return request;
    }

    @Override
    public Mono<MultiValueMap<String, String>> getFormData() {
        return fields;
    }

    /** Returns whether a filter's decorator gives other fields than the server's, such as escaped ones. */
    private static boolean hasReplacedFields(ServerWebExchange exchange) {
        if (!(exchange instanceof ServerWebExchangeDecorator decorator)) {
            return false;
        }
        ServerWebExchange inner = decorator.getDelegate();
        boolean passesThemOn = decorator instanceof CallerFilter.Followed
                || decorator.getFormData().equals(inner.getFormData());
        return !passesThemOn || hasReplacedFields(inner);
    }
}
