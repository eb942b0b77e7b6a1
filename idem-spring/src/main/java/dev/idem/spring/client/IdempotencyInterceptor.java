package dev.idem.spring.client;

import dev.idem.spi.CallContext;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import java.io.IOException;
import org.springframework.http.HttpRequest;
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
        DownstreamKeys keys = OutgoingCall.keysOf(CallContext.current().attempt());
        RetryState retries =
                new RetryState(settings, keys, request.getMethod(), request.getURI(), request.getHeaders());
        try {
            retries.noteBody(body);
            retries.addKeyTo(request.getHeaders());
            return BlockingTries.send(retries, () -> execution.execute(request, body));
        } finally {
            retries.end();
        }
    }
}
