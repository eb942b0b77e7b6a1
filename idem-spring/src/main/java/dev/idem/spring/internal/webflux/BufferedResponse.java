package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.http.StoredResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.ResponseCookie;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.http.server.reactive.ServerHttpResponseDecorator;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Holds a response back until its record is stored. It stays whole even if its client has gone. */
final class BufferedResponse extends ServerHttpResponseDecorator {
    private final Map<String, List<String>> firstHeaders;
    private final @Nullable HttpStatusCode firstStatus;
    private final MultiValueMap<String, ResponseCookie> cookies = new LinkedMultiValueMap<>(0);
    private HttpHeaders headers;
    private @Nullable HttpStatusCode status;
    private byte @Nullable [] body;

    BufferedResponse(ServerHttpResponse real) {
        super(real);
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
        return write(stored.body(), to);
    }

    static byte[] drain(DataBuffer buffer) {
        byte[] bytes = new byte[buffer.readableByteCount()];
        DataBufferUtils.release(buffer.read(bytes));
        return bytes;
    }

    StoredResponse snapshot() {
        return new StoredResponse(
                status == null ? 200 : status.value(),
                StoredResponse.changes(firstHeaders, copy(headers)),
                body == null ? new byte[0] : body,
                false);
    }

    /** Returns a response with the same head, whose changes do not reach this one. */
    BufferedResponse copy() {
        BufferedResponse copy = new BufferedResponse(getDelegate());
        headers.forEach((name, values) -> copy.headers.put(name, new ArrayList<>(values)));
        copy.status = status;
        return copy;
    }

    /** Takes back all that the handler set, and keeps what was there before it. */
    void reset() {
        headers = asAtFirst();
        status = firstStatus;
        cookies.clear();
        body = null;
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
        return write(body == null ? new byte[0] : body, getDelegate());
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
        return body != null;
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> content) {
        return DataBufferUtils.join(content).doOnNext(all -> body = drain(all)).then(setComplete());
    }

    @Override
    public Mono<Void> writeAndFlushWith(Publisher<? extends Publisher<? extends DataBuffer>> content) {
        return writeWith(Flux.from(content).concatMap(part -> part));
    }

    @Override
    public Mono<Void> setComplete() {
        return Mono.fromRunnable(() -> body = body == null ? new byte[0] : body);
    }

    private static Mono<Void> write(byte[] bytes, ServerHttpResponse to) {
        if (bytes.length == 0 || to.isCommitted()) {
            return Mono.empty();
        }
        to.getHeaders().setContentLength(bytes.length);
        return to.writeWith(Mono.just(to.bufferFactory().wrap(bytes)));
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
