package dev.idem.spring.client;

import dev.idem.Work;
import dev.idem.spi.CallContext;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningAttempt;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import feign.Client;
import feign.Request;
import feign.Response;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpResponse;

/**
 * One call of a Feign client's method. Feign runs its request interceptors again for each of its retries, and they may
 * change the request or its key, so the first request decides the key for all.
 */
final class FeignCall {

    private static final ThreadLocal<@Nullable FeignCall> CURRENT = new ThreadLocal<>();

    /** They are taken on the caller's thread, since its attempt may be in another step by the time that a request is sent. */
    private final @Nullable DownstreamKeys keys;

    private volatile @Nullable RetryState retries;

    private FeignCall(@Nullable DownstreamKeys keys) {
        this.keys = keys;
    }

    /** A client's default method may run on a circuit breaker's thread. The calls that it makes have its attempt's keys. */
    static FeignCall begin() {
        FeignCall outer = current();
        RunningAttempt attempt = CallContext.current().attempt();
        return new FeignCall(attempt == null && outer != null ? outer.keys : OutgoingCall.keysOf(attempt));
    }

    static @Nullable FeignCall current() {
        return CURRENT.get();
    }

    @Nullable
    Object run(Work<?, Throwable> methodHandler) throws Throwable {
        FeignCall outer = CURRENT.get();
        CURRENT.set(this);
        try {
            return methodHandler.call();
        } finally {
            CURRENT.set(outer);
        }
    }

    Response send(RetrySettings settings, Client client, Request request, Request.Options options) throws IOException {
        RetryState earlier = retries;
        RetryState state = earlier != null
                ? earlier
                : new RetryState(
                        settings,
                        keys,
                        HttpMethod.valueOf(request.httpMethod().name()),
                        URI.create(request.url()),
                        headersOf(request.headers()));
        try {
            if (earlier == null) {
                state.noteBody(Objects.requireNonNullElse(request.body(), new byte[0]));
                retries = state;
            } else {
                state.resume();
            }
            Request keyed = withHeader(request, settings.header(), state.key());
            AtomicReference<Response> last = new AtomicReference<>();
            ClientHttpResponse answer = BlockingTries.send(state, () -> {
                last.set(client.execute(keyed, options));
                return new Answer(Objects.requireNonNull(last.get()));
            });
            return withBodyOf(answer, Objects.requireNonNull(last.get()));
        } finally {
            state.end();
        }
    }

    /** Leaves the request's template as it is, so that no later request can inherit the key from it. */
    private static Request withHeader(Request request, String name, String value) {
        Map<String, Collection<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        headers.putAll(request.headers());
        headers.put(name, List.of(value));
        return Request.create(
                request.httpMethod(),
                request.url(),
                headers,
                request.body(),
                request.charset(),
                request.requestTemplate());
    }

    private static Response withBodyOf(ClientHttpResponse answer, Response response) throws IOException {
        Response.Body body = response.body();
        if (answer instanceof Answer || body == null || body.isRepeatable()) {
            return response;
        }
        InputStream stream = new FilterInputStream(answer.getBody()) {
            @Override
            public void close() {
                response.close();
            }
        };
        return response.toBuilder().body(stream, body.length()).build();
    }

    private static HttpHeaders headersOf(Map<String, Collection<String>> feigns) {
        HttpHeaders headers = new HttpHeaders();
        feigns.forEach((name, values) -> values.forEach(value -> headers.add(name, value)));
        return headers;
    }

    /** Feign's response, as {@link BlockingTries} reads it. */
    private static final class Answer implements ClientHttpResponse {
        private final Response response;

        /** Some of Feign's clients give the stream only once. */
        private @Nullable InputStream stream;

        Answer(Response response) {
            this.response = response;
        }

        @Override
        public HttpStatusCode getStatusCode() {
            return HttpStatusCode.valueOf(response.status());
        }

        @Override
        public String getStatusText() {
            return Objects.requireNonNullElse(response.reason(), "");
        }

        @Override
        public HttpHeaders getHeaders() {
            return headersOf(response.headers());
        }

        @Override
        public InputStream getBody() throws IOException {
            if (stream == null) {
                stream = response.body() == null
                        ? InputStream.nullInputStream()
                        : response.body().asInputStream();
            }
            return stream;
        }

        @Override
        public void close() {
            response.close();
        }
    }
}
