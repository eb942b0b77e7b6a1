package dev.idem.spring.internal.buffer;

import dev.idem.spring.internal.reactor.Monos;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.concurrent.Executor;
import org.reactivestreams.Publisher;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferFactory;
import org.springframework.core.io.buffer.DataBufferUtils;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Fills and reads a {@link Spool} without blocking an event loop. No thread waits for the other side of a connection. */
public final class ReactiveSpools {
    /** Unlike the scheduler itself, this interrupts no task on a cancellation. An interrupt would close the spool's file. */
    public static final Executor FILE_THREADS =
            task -> Schedulers.boundedElastic().schedule(task);

    /**
     * More than one window of HTTP/2 holds. If Reactor Netty is asked for one buffer at a time from another thread, a stream
     * can stall for good.
     */
    private static final int BUFFERS_AHEAD = 16;

    private ReactiveSpools() {}

    /** Appends and releases all the buffers. */
    public static Mono<Void> fill(Spool spool, Publisher<? extends DataBuffer> body) {
        return Flux.from(body)
                .concatMap(
                        buffer -> {
                            if (!spool.reserveInMemory(buffer.readableByteCount())) {
                                return Monos.<Void>offload(FILE_THREADS, () -> {
                                    append(spool, buffer);
                                    return null;
                                });
                            }
                            append(spool, buffer);
                            return Mono.<Void>empty();
                        },
                        BUFFERS_AHEAD)
                .doOnDiscard(DataBuffer.class, DataBufferUtils::release)
                .then();
    }

    /** Appends and releases a buffer. It blocks unless the spool has reserved memory for it. */
    public static void append(Spool spool, DataBuffer buffer) {
        try {
            spool.append(buffer.asInputStream(), buffer.readableByteCount());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            DataBufferUtils.release(buffer);
        }
    }

    /** Returns the bytes that the spool has when it is subscribed to. */
    public static Flux<DataBuffer> read(Spool spool, DataBufferFactory factory) {
        return Flux.defer(() -> {
            ByteBuffer whole = spool.inMemory();
            if (whole != null) {
                return whole.hasRemaining() ? Flux.just(factory.wrap(whole)) : Flux.<DataBuffer>empty();
            }
            // Reactor Netty asks for 128 buffers at once, so each is small.
            return DataBufferUtils.readInputStream(spool::open, factory, Spool.SMALL / 2)
                    .subscribeOn(Schedulers.fromExecutor(FILE_THREADS, true));
        });
    }
}
