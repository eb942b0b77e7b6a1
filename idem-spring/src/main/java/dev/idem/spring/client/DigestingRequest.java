package dev.idem.spring.client;

import dev.idem.spi.DownstreamKeys;
import dev.idem.store.Digest;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import org.reactivestreams.Publisher;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.http.client.reactive.ClientHttpRequestDecorator;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Digests the body that a {@code WebClient} writes, so that {@link DownstreamKeys} can tell a retry from another
 * request. A first request is streamed. One that may be refused is held in memory until it has been compared.
 */
final class DigestingRequest extends ClientHttpRequestDecorator {
    private final DownstreamKeys.Request derived;
    private final Object source;

    DigestingRequest(ClientHttpRequest delegate, DownstreamKeys.Request derived, Object source) {
        super(delegate);
        this.derived = derived;
        this.source = source;
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> body) {
        Flux<DataBuffer> digested = digested(body);
        if (!derived.comparesBodyFrom(source)) {
            return super.writeWith(digested);
        }
        return digested.collectList()
                .flatMap(buffers -> super.writeWith(Flux.fromIterable(buffers)))
                .doOnDiscard(DataBuffer.class, DataBufferUtils::release);
    }

    @Override
    public Mono<Void> writeAndFlushWith(Publisher<? extends Publisher<? extends DataBuffer>> body) {
        return writeWith(Flux.concat(body));
    }

    @Override
    public Mono<Void> setComplete() {
        return digested(Flux.empty()).then(Mono.defer(super::setComplete));
    }

    private Flux<DataBuffer> digested(Publisher<? extends DataBuffer> body) {
        return Flux.defer(() -> {
            MessageDigest digest = sha256();
            return Flux.<DataBuffer>from(body)
                    .doOnNext(buffer -> {
                        try (DataBuffer.ByteBufferIterator parts = buffer.readableByteBuffers()) {
                            parts.forEachRemaining(digest::update);
                        }
                    })
                    .doOnComplete(() -> derived.noteBody(Digest.read(ByteBuffer.wrap(digest.digest())), source));
        });
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
