package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.buffer.ReactiveSpools;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.http.ResponseBody;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.reactor.Monos;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.ResponseCookie;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.ServerHttpResponseDecorator;
import org.springframework.transaction.reactive.TransactionContext;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Holds a response back until its record is stored, and stays whole even if its client has gone. Once the {@link
 * ResponseBody} is streaming, its bytes go to the real response.
 */
final class BufferedResponse extends ServerHttpResponseDecorator {
    private final Map<String, List<String>> firstHeaders;
    private final @Nullable HttpStatusCode firstStatus;
    private final MultiValueMap<String, ResponseCookie> cookies = new LinkedMultiValueMap<>(0);
    private final RequestAttempt attempt;
    private final ResponseBody body;
    private final CompletableFuture<?> cancelled;
    private HttpHeaders headers;
    private @Nullable HttpStatusCode status;
    private volatile boolean complete;

    /** Why a body broke off after a part of it was sent. Only cutting the connection can still tell the client. */
    private volatile @Nullable Throwable brokenOff;

    /** The future completes if the client goes. */
    BufferedResponse(ServerHttpResponse real, RequestAttempt attempt, CompletableFuture<?> cancelled) {
        super(real);
        this.attempt = attempt;
        this.body = attempt.body();
        this.cancelled = cancelled;
        this.firstHeaders = copy(real.getHeaders());
        this.firstStatus = real.getStatusCode();
        this.headers = asAtFirst();
        this.status = firstStatus;
    }

    /** Writes a response that no handler made on this request. */
    static Mono<Void> send(StoredResponse stored, ServerHttpResponse to) {
        for (StoredResponse.Header header : stored.headers()) {
            if (header.replaces()) {
                to.getHeaders().set(header.name(), header.value());
            } else {
                to.getHeaders().add(header.name(), header.value());
            }
        }
        HttpStatusCode status = HttpStatusCode.valueOf(stored.status());
        if (stored.sentAsError()) {
            return Mono.error(new ReactiveRefusals.StoredError(status, stored.errorMessage()));
        }
        to.setStatusCode(status);

        if (stored.body().length == 0 || to.isCommitted()) {
            return Mono.empty();
        }
        to.getHeaders().setContentLength(stored.body().length);
        return to.writeWith(Mono.just(to.bufferFactory().wrap(stored.body())));
    }

    /** Writes a whole body. */
    static Mono<Void> send(Spool whole, ServerHttpResponse to) {
        if (whole.size() == 0 || to.isCommitted()) {
            return Mono.empty();
        }
        to.getHeaders().setContentLength(whole.size());
        Flux<DataBuffer> bytes = ReactiveSpools.read(whole, to.bufferFactory());
        // The server sends a Mono's buffer with the head, in one write.
        return to.writeWith(whole.isSmall() ? bytes.single() : bytes);
    }

    /** Returns the response without its body. */
    StoredResponse head() {
        return new StoredResponse(
                status == null ? 200 : status.value(),
                StoredResponse.changes(firstHeaders, copy(headers)),
                new byte[0],
                false);
    }

    /** Returns a response with the same head, whose changes do not reach this one. */
    BufferedResponse copy() {
        BufferedResponse copy = new BufferedResponse(getDelegate(), attempt, cancelled);
        headers.forEach((name, values) -> copy.headers.put(name, new ArrayList<>(values)));
        copy.status = status;
        return copy;
    }

    /** Takes back all that the handler set, and keeps what was there before it. A response that is streaming stays. */
    void reset() {
        if (body.isStreaming()) {
            return;
        }
        headers = asAtFirst();
        status = firstStatus;
        cookies.clear();
        body.clear();
        complete = false;
    }

    /** Gives the real response the headers and cookies, and leaves it open. */
    void releaseHead() {
        ServerHttpResponse real = getDelegate();
        if (!real.isCommitted()) {
            headers.forEach(real.getHeaders()::put);
            real.getCookies().addAll(cookies);
            real.setStatusCode(status);
        }
    }

    Mono<Void> release() {
        releaseHead();
        if (!body.isStreaming()) {
            return send(body.held(), getDelegate());
        }
        Throwable failure = brokenOff;
        return failure == null ? Mono.empty() : Mono.error(failure);
    }

    @Override
    public HttpHeaders getHeaders() {
        return headers;
    }

    @Override
    public @Nullable HttpStatusCode getStatusCode() {
        return status;
    }

    @Override
    public boolean setStatusCode(@Nullable HttpStatusCode code) {
        if (!isCommitted()) {
            status = code;
        }
        return !isCommitted();
    }

    @Override
    public boolean setRawStatusCode(@Nullable Integer code) {
        return setStatusCode(code == null ? null : HttpStatusCode.valueOf(code));
    }

    @Override
    public MultiValueMap<String, ResponseCookie> getCookies() {
        return cookies;
    }

    @Override
    public void addCookie(ResponseCookie cookie) {
        cookies.add(cookie.getName(), cookie);
    }

    @Override
    public boolean isCommitted() {
        return complete || body.isStreaming();
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> content) {
        return Mono.deferContextual(context -> {
            // This is asked now, since the buffers may come on threads that are not the transaction's.
            boolean inTransaction = attempt.isInTransaction() || context.hasKey(TransactionContext.class);
            // As on a real response, only the first write counts.
            if (isCommitted()) {
                return Flux.from(content).doOnNext(DataBufferUtils::release).then();
            }
            return Flux.from(content)
                    // An error must wait for the buffer that is being written, or that would end up in the error's
                    // response.
                    .concatMapDelayError(buffer -> holdBack(buffer, inTransaction), false, 0)
                    .switchOnFirst((first, toStream) -> first.hasValue() ? stream(toStream) : toStream.then())
                    .doOnDiscard(DataBuffer.class, DataBufferUtils::release)
                    .doOnError(failure -> dropUnfinishedBody())
                    .doOnCancel(this::dropUnfinishedBody)
                    .then(setComplete());
        });
    }

    @Override
    public Mono<Void> writeAndFlushWith(Publisher<? extends Publisher<? extends DataBuffer>> content) {
        return writeWith(Flux.from(content).concatMap(part -> part));
    }

    @Override
    public Mono<Void> setComplete() {

        return Mono.fromRunnable(() -> complete = true);
    }

    /** Completes empty if the buffer has been held back, and emits it if it is to be streamed. */
    private Mono<DataBuffer> holdBack(DataBuffer buffer, boolean inTransaction) {
        if (body.isStreaming()) {
            return Mono.just(buffer);
        }
        if (body.reserveInMemory(buffer.readableByteCount())) {
            ReactiveSpools.append(body.held(), buffer);
            return Mono.empty();
        }
        Spool held = body.held();
        return Monos.offload(ReactiveSpools.FILE_THREADS, () -> {
            try {
                if (!body.reserve(buffer.readableByteCount(), () -> inTransaction)) {
                    attempt.beforeStreaming(head());
                    return buffer;
                }
            } catch (RuntimeException | Error e) {
                DataBufferUtils.release(buffer);
                throw e;
            }
            ReactiveSpools.append(held, buffer);
            return null;
        });
    }

    private void dropUnfinishedBody() {
        if (!complete) {
            body.clear();
        }
    }

    private Mono<Void> stream(Flux<DataBuffer> rest) {
        releaseHead();
        Flux<DataBuffer> held =
                ReactiveSpools.read(body.held(), bufferFactory()).doOnComplete(body::clear);
        // The request's cancellation does not reach the work, so this write would otherwise wait for ever.
        Mono<Void> clientGoes = Mono.fromFuture(cancelled, true)
                .then(Mono.error(() -> new IOException("Broken pipe: the client has gone")));
        return getDelegate()
                .writeWith(held.concatWith(rest))
                .doOnError(failure -> brokenOff = failure)
                .or(clientGoes);
    }

    private HttpHeaders asAtFirst() {
        HttpHeaders fresh = new HttpHeaders();
        firstHeaders.forEach(fresh::addAll);
        return fresh;
    }

    private static Map<String, List<String>> copy(HttpHeaders headers) {
        Map<String, List<String>> copy = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        headers.forEach((name, values) -> copy.put(name, List.copyOf(values)));
        return copy;
    }
}
