package dev.idem.spring.internal.http;

import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.buffer.Spool;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** A request, whichever server it came through. */
public interface IncomingRequest extends CallerResolver.Request {

    String method();

    /** Returns the pattern of the handler's mapping, such as <code>/orders/{id}</code>. */
    String route();

    /** Returns the path as it was sent, without the query. */
    String path();

    List<String> headers(String name);

    /** Returns the length that the request declares for its body, or -1. */
    long declaredLength();

    /** Returns whether the body is of a type that has fields, in which a token may be. */
    boolean hasFields();

    /** Returns whether the body is absent, or is declared to be so small that reading it costs no more than a refusal. */
    default boolean declaresSmallBody() {
        long declared = declaredLength();
        return declared >= 0
                ? declared <= Spool.SMALL
                : headers(HttpHeaders.CONTENT_TYPE).isEmpty()
                        && headers(HttpHeaders.TRANSFER_ENCODING).isEmpty();
    }

    /** Returns a field of a form or multipart body, and null for any other body. */
    @Nullable
    String formField(String name);

    /** Returns whether a guarded handler has accepted this token from this very request, and then passed the request on. */
    default boolean hasSpent(String token) {
        return false;
    }

    @Override
    default @Nullable String header(String name) {
        List<String> values = headers(name);
        return values.isEmpty() || Collections.frequency(values, values.get(0)) < values.size() ? null : values.get(0);
    }
}
