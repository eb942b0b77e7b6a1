package dev.idem.spring.client;

import dev.idem.IdemException;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.store.Digest;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.http.client.reactive.ClientHttpRequestDecorator;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Digests the body that a {@code WebClient} writes, so that {@link DownstreamKeys} can tell a retry from another
 * request. A first request is streamed. One that may be refused is held back until it has been compared.
 */
final class DigestingRequest extends ClientHttpRequestDecorator {
    private final DownstreamKeys.Request derived;
    private final Object source;
    private final Buffers buffers;

    private DigestingRequest(
            ClientHttpRequest delegate, DownstreamKeys.Request derived, Object source, Buffers buffers) {
        super(delegate);
        this.derived = derived;
        this.source = source;
        this.buffers = buffers;
    }

    /** Makes one try. Its body is kept until the response has come, since some connectors read it after writeWith has ended. */
    static Mono<ClientResponse> exchange(ClientRequest request, DownstreamKeys.Request derived, ExchangeFunction next) {
        return Mono.using(
                () -> new Buffers(BufferLimits.OF_CLIENTS, ReactiveSpools.FILE_THREADS),
                buffers -> next.exchange(ClientRequest.from(request)
                        .body((output, writers) -> request.body()
                                .insert(new DigestingRequest(output, derived, request.body(), buffers), writers))
                        .build()),
                Buffers::close);
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> body) {
        Flux<DataBuffer> digested = digested(body);
        if (!derived.comparesBodyFrom(source)) {
            return super.writeWith(digested);
        }

        // No part of the clients' budget has to be kept for responses, so this takes the spool that may use all of it.
        Spool spool = buffers.responseSpool();
        return ReactiveSpools.fill(spool, digested)
                // A refusal would tell the caller of the guarded work that this work had no effect.
                .onErrorMap(
                        IdemException.class,
                        noRoom ->
                                new IllegalStateException("A retry's body cannot be held back: " + noRoom.getMessage()))
                .then(Mono.defer(() -> super.writeWith(ReactiveSpools.read(spool, bufferFactory()))));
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
            // The last buffer is sent after the digest is noted, so that no receiver has a whole body that is not known
            // here.
            AtomicReference<@Nullable DataBuffer> last = new AtomicReference<>();
            return Flux.<DataBuffer>from(body)
                    .doOnNext(buffer -> {
                        try (DataBuffer.ByteBufferIterator parts = buffer.readableByteBuffers()) {
                            parts.forEachRemaining(digest::update);
                        }
                    })
                    .<DataBuffer>mapNotNull(last::getAndSet)
                    .doOnComplete(() -> derived.noteBody(Digest.read(ByteBuffer.wrap(digest.digest())), source))
                    .concatWith(Mono.fromSupplier(() -> last.getAndSet(null)))
                    .doFinally(signal -> DataBufferUtils.release(last.getAndSet(null)));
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
