package dev.idem.spring.client;

import dev.idem.spi.CallContext;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.content.Digester;
import java.io.ByteArrayInputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.SequenceInputStream;
import java.time.Duration;
import org.springframework.core.io.InputStreamSource;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Gives each POST and PATCH of a {@code RestClient} or {@code RestTemplate} one key, and retries it under that key after
 * a connection failure, {@code in-progress}, {@code locked} or a 503. Inside guarded work the key is derived from the
 * attempt, and a second request to one path is refused with an {@link IllegalStateException}, unless it has a key of its
 * own or repeats one that failed. Add it only to clients whose servers honour the key, and add it last: on a retry,
 * Spring 6 skips the interceptors after it. It is thread safe.
 */
public final class IdempotencyInterceptor implements ClientHttpRequestInterceptor {
    private final RetrySettings settings;

    /** Uses {@link RetrySettings#DEFAULTS}. */
    public IdempotencyInterceptor() {
        this(RetrySettings.DEFAULTS);
    }

    public IdempotencyInterceptor(RetrySettings settings) {
        this.settings = settings;
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        if (!RetryState.needKey(request.getMethod())) {
            return execution.execute(request, body);
        }
        RetryState retries = new RetryState(
                settings, CallContext.current().attempt(), request.getMethod(), request.getURI(), request.getHeaders());
        DownstreamKeys.Request derived = retries.derived();
        try {
            if (derived != null) {
                derived.noteBody(new Digester().bytes(body).finish(), null);
            }
            retries.addKeyTo(request.getHeaders());
            while (true) {
                Duration pause;
                ClientHttpResponse response = null;
                try {
                    response = execution.execute(request, body);
                    int status = response.getStatusCode().value();
                    byte[] head = status == 409 ? response.getBody().readNBytes(RetryState.PEEK) : new byte[0];
                    pause = retries.afterResponse(status, response.getHeaders(), head);
                    if (pause == null) {
                        return derived != null && retries.succeeded()
                                ? reopeningOnFailure(response, derived)
                                : withHeadPutBack(response, head);
                    }
                    response.close();
                } catch (IOException e) {
                    if (response != null) {
                        response.close();
                    }
                    pause = retries.afterFailure();
                    if (pause == null || Thread.currentThread().isInterrupted()) {
                        throw e;
                    }
                }
                Thread.sleep(pause.toMillis());
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted between two tries of a request");
        } finally {
            retries.end();
        }
    }

    private static ClientHttpResponse withHeadPutBack(ClientHttpResponse response, byte[] head) throws IOException {
        if (head.length == 0) {
            return response;
        }
        InputStream first = new ByteArrayInputStream(head);
        InputStream body = head.length < RetryState.PEEK ? first : new SequenceInputStream(first, response.getBody());
        return new WithBody(response, () -> body);
    }

    /** A success whose body breaks off is no answer, so the application may send its request again. */
    private static ClientHttpResponse reopeningOnFailure(ClientHttpResponse response, DownstreamKeys.Request request) {
        return new WithBody(response, () -> new FilterInputStream(response.getBody()) {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return readNBytes(one, 0, 1) == 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] into, int offset, int length) throws IOException {
                try {
                    return in.read(into, offset, length);
                } catch (IOException | RuntimeException e) {
                    request.leaveOpen();
                    throw e;
                }
            }
        });
    }

    private record WithBody(ClientHttpResponse response, InputStreamSource body) implements ClientHttpResponse {
        @Override
        public HttpStatusCode getStatusCode() throws IOException {
            return response.getStatusCode();
        }

        @Override
        public String getStatusText() throws IOException {
            return response.getStatusText();
        }

        @Override
        public HttpHeaders getHeaders() {
            return response.getHeaders();
        }

        @Override
        public InputStream getBody() throws IOException {
            return body.getInputStream();
        }

        @Override
        public void close() {
            response.close();
        }
    }
}
