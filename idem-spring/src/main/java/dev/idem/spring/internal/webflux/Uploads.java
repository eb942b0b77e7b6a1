package dev.idem.spring.internal.webflux;

import dev.idem.IdemException;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.DiskRoom;
import dev.idem.spring.internal.buffer.Spool;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.codec.multipart.Part;
import org.springframework.util.MultiValueMap;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Keeps the files into which Spring parses a multipart body within the limits of any other body. Spring deletes them when the
 * parsing fails or the request completes, but not when the request is cancelled, so this does that.
 */
final class Uploads {
    private Uploads() {}

    /** Has the exchange parse its parts. It fails with an {@link IdemException} once they are past a limit. */
    static Mono<MultiValueMap<String, Part>> parse(ServerWebExchange exchange, Buffers buffers) {
        return KeptFormRequest.current()
                .doOnNext(request -> {
                    DiskRoom room = buffers.roomForUpload();
                    room.expect(request.getHeaders().getContentLength());
                    request.changeBody(sent -> within(room, sent));
                })
                .then(exchange.getMultipartData());
    }

    /** If the request is cancelled, deletes the parts once the buffers are closed, since the handler may read them until then. */
    static Mono<Void> deleteIfCancelled(MultiValueMap<String, Part> parts, Buffers buffers) {
        return KeptFormRequest.current()
                .doOnNext(request -> buffers.whenClosed(() -> {
                    CompletableFuture<Void> unused = request.cancellation.thenRun(() -> delete(parts));
                }))
                .then();
    }

    private static Flux<DataBuffer> within(DiskRoom room, Flux<DataBuffer> body) {
        AtomicLong received = new AtomicLong();
        return body.handle((buffer, sink) -> {
            long size = received.addAndGet(buffer.readableByteCount());
            try {
                if (size > Spool.SMALL) {
                    room.growTo(size);
                }
                sink.next(buffer);
            } catch (IdemException refusal) {
                DataBufferUtils.release(buffer);
                sink.error(refusal);
            }
        });
    }

    private static void delete(MultiValueMap<String, Part> parts) {
        // Spring may have deleted them just before the cancellation.
        parts.values().stream()
                .flatMap(List::stream)
                .forEach(part -> part.delete().onErrorComplete().subscribe());
    }
}
