package dev.idem.spring.client;

import dev.idem.spi.CallContext;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Gives each POST and PATCH of a {@code RestClient} or {@code RestTemplate} one key, and retries it under that key after
 * a connection failure, {@code in-progress}, {@code locked} or a 503. Inside guarded work the key is derived from the
 * attempt. Add it only to clients whose servers honour the key, and add it last: on a retry, Spring 6 skips the
 * interceptors after it. It is thread safe.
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
                settings,
                CallContext.current().attempt(),
                request.getMethod(),
                request.getURI(),
                request.getHeaders(),
                ByteBuffer.wrap(body));
        retries.addKeyTo(request.getHeaders());
        try {
            while (true) {
                Duration pause;
                ClientHttpResponse response = null;
                try {
                    response = execution.execute(request, body);
                    int status = response.getStatusCode().value();
                    byte[] head = status == 409 ? response.getBody().readNBytes(RetryState.PEEK) : new byte[0];
                    pause = retries.afterResponse(status, response.getHeaders(), head);
                    if (pause == null) {
                        return head.length == 0 ? response : new Peeked(response, head);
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

    /** A response whose first bytes have been put back. */
    private static final class Peeked implements ClientHttpResponse {
        private final ClientHttpResponse response;
        private final InputStream body;

        Peeked(ClientHttpResponse response, byte[] head) throws IOException {
            this.response = response;
            InputStream first = new ByteArrayInputStream(head);
            this.body = head.length < RetryState.PEEK ? first : new SequenceInputStream(first, response.getBody());
        }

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
        public InputStream getBody() {
            return body;
        }

        @Override
        public void close() {
            response.close();
        }
    }
}
