package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.StoredResponse;
import jakarta.servlet.http.HttpServletResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** Tells the headers that a handler has set on the container's response from those that filters had set before it. */
final class ResponseHead {
    private final HttpServletResponse real;
    private final int firstStatus;
    private final Map<String, List<String>> firstHeaders;
    private @Nullable String language;

    ResponseHead(HttpServletResponse real) {
        this.real = real;
        this.firstStatus = real.getStatus();
        this.firstHeaders = headers();
    }

    List<StoredResponse.Header> changes() {
        return StoredResponse.changes(firstHeaders, headers());
    }

    /** Returns what {@link #changes} would, once a view has redirected. */
    List<StoredResponse.Header> changesWithRedirect(String location, Locale locale) {
        Map<String, List<String>> headers = headers();
        headers.put(HttpHeaders.LOCATION, List.of(location));
        headers.put(HttpHeaders.CONTENT_LANGUAGE, List.of(locale.toLanguageTag()));
        return StoredResponse.changes(firstHeaders, headers);
    }

    /** Tomcat does not list the language among the headers, so it is noted here. */
    void noteLocale(Locale locale) {
        language = locale.toLanguageTag();
    }

    /** Takes back the handler's status and headers. */
    void restore() {
        language = null;
        if (real.getStatus() != firstStatus || !headers().equals(firstHeaders)) {
            real.reset();
            real.setStatus(firstStatus);
            firstHeaders.forEach((name, values) -> {
                real.setHeader(name, values.get(0));
                values.stream().skip(1).forEach(value -> real.addHeader(name, value));
            });
        }
    }

    private Map<String, List<String>> headers() {
        Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        for (String name : real.getHeaderNames()) {
            List<String> values = new ArrayList<>(real.getHeaders(name));
            if (!values.isEmpty()) {
                headers.put(name, values);
            }
        }
        if (language != null) {
            headers.putIfAbsent(HttpHeaders.CONTENT_LANGUAGE, List.of(language));
        }
        // Tomcat does not list the content type among the headers.
        if (real.getContentType() != null) {
            headers.put(HttpHeaders.CONTENT_TYPE, List.of(real.getContentType()));
        }
        return headers;
    }
}
