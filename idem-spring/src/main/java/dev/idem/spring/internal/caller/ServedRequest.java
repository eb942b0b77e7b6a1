package dev.idem.spring.internal.caller;

import dev.idem.spring.CallerResolver;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The request that a thread serves, whichever transport it came through. A guarded service finds its caller in it and, with
 * {@code from = HEADER} or {@code TOKEN}, its key or token.
 *
 * <p>A transport runs the application's code inside {@link Callers#withinRequest}. It does so for each request, guarded or
 * not, so making one of these must be cheap. Any thread may call the methods.
 */
public interface ServedRequest extends CallerResolver.Request {

    /**
     * Returns each value that was sent under a name, in any case of letters. The names that are asked for are those of HTTP
     * headers, such as {@code Idempotency-Key}.
     */
    List<String> headers(String name);

    /**
     * Returns what Idem keeps for this request: the same object on each call and each thread. A client's retry is another
     * request, and has a new one.
     */
    RequestState state();

    /** Returns a field of a form or multipart body, and null for any other body. */
    default @Nullable String formField(String name) {
        return null;
    }

    @Override
    default @Nullable String header(String name) {
        List<String> values = headers(name);
        return values.isEmpty() || Collections.frequency(values, values.get(0)) < values.size() ? null : values.get(0);
    }
}
