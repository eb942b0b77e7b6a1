package dev.idem.spring.internal.http;

import dev.idem.spring.CallerResolver;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A request, whichever server it came through. */
public interface IncomingRequest extends CallerResolver.Request {

    String method();

    /** Returns the pattern of the handler's mapping, such as <code>/orders/{id}</code>. */
    String route();

    /** Returns the path as it was sent, without the query. */
    String path();

    List<String> headers(String name);

    /** Returns a field of a form or multipart body, and null for any other body. */
    @Nullable
    String formField(String name);

    @Override
    default @Nullable String header(String name) {
        List<String> values = headers(name);
        return values.isEmpty() || Collections.frequency(values, values.get(0)) < values.size() ? null : values.get(0);
    }
}
