package dev.idem.spring.internal.http;

import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.caller.ServedRequest;
import org.springframework.http.HttpHeaders;

/** A request, whichever server it came through. */
public interface IncomingRequest extends ServedRequest {

    String method();

    /** Returns the pattern of the handler's mapping, such as <code>/orders/{id}</code>. */
    String route();

    /** Returns the path as it was sent, without the query. */
    String path();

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
}
