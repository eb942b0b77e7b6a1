package dev.idem.spring.internal.servlet;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spring.internal.http.StoredResponse;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.util.FastByteArrayOutputStream;

/** Holds a response back until its record is stored. Headers go to the real one, which stays uncommitted. */
final class ResponseBuffer extends HttpServletResponseWrapper {

    private final HttpServletResponse real;
    private final int firstStatus;
    private final Map<String, List<String>> firstHeaders;
    private final FastByteArrayOutputStream body = new FastByteArrayOutputStream(256);
    private @Nullable PrintWriter writer;
    private boolean error;
    private @Nullable String errorMessage;
    private boolean closed;
    private @Nullable String language;

    ResponseBuffer(HttpServletResponse real) {
        super(real);
        this.real = real;
        this.firstStatus = real.getStatus();
        this.firstHeaders = headers();
    }

    /** Writes a response that no handler made on this request. */
    static void send(StoredResponse stored, HttpServletResponse to) throws IOException {
        for (StoredResponse.Header header : stored.headers()) {
            if (header.replaces()) {
                to.setHeader(header.name(), header.value());
            } else {
                to.addHeader(header.name(), header.value());
            }
        }
        if (stored.sentAsError()) {
            sendError(to, stored.status(), stored.errorMessage());
            return;
        }
        to.setStatus(stored.status());
        if (stored.body().length > 0) {
            to.setContentLength(stored.body().length);
            to.getOutputStream().write(stored.body());
        }
    }

    StoredResponse snapshot() {
        flushBuffer();
        byte[] bytes = error ? Objects.requireNonNullElse(errorMessage, "").getBytes(UTF_8) : body.toByteArrayUnsafe();
        return new StoredResponse(getStatus(), StoredResponse.changes(firstHeaders, headers()), bytes, error);
    }

    /** Returns what {@link #snapshot} would, once a view has redirected. */
    StoredResponse snapshotAsRedirect(int status, String location, Locale locale) {
        Map<String, List<String>> headers = headers();
        headers.put(HttpHeaders.LOCATION, List.of(location));
        headers.put(HttpHeaders.CONTENT_LANGUAGE, List.of(locale.toLanguageTag()));
        return new StoredResponse(status, StoredResponse.changes(firstHeaders, headers), new byte[0], false);
    }

    /** Lets the response go to the client. */
    void release() throws IOException {
        flushBuffer();
        if (error) {
            sendError(real, getStatus(), errorMessage);
        } else if (body.size() > 0) {
            real.setContentLength(body.size());
            body.writeTo(real.getOutputStream());
        }
    }

    /** Takes back all that the handler set, and keeps what was there before it. */
    @Override
    public void reset() {
        resetBuffer();
        error = false;
        closed = false;
        writer = null;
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

    @Override
    public void resetBuffer() {
        flushBuffer();
        body.reset();
    }

    @Override
    public void flushBuffer() {
        if (writer != null) {
            writer.flush();
        }
    }

    @Override
    public boolean isCommitted() {
        return closed;
    }

    @Override
    public void sendError(int status) {
        sendError(status, null);
    }

    @Override
    public void sendError(int status, @Nullable String message) {
        close(status, true);
        error = true;
        errorMessage = message;
    }

    @Override
    public void sendRedirect(String location) {
        sendRedirect(location, SC_FOUND, true);
    }

    // The next three override methods of Servlet 6.1, which would otherwise go straight to the client.

    @SuppressWarnings("EffectivelyPrivate")
    public void sendRedirect(String location, int status) {
        sendRedirect(location, status, true);
    }

    @SuppressWarnings("EffectivelyPrivate")
    public void sendRedirect(String location, boolean clearBuffer) {
        sendRedirect(location, SC_FOUND, clearBuffer);
    }

    public void sendRedirect(String location, int status, boolean clearBuffer) {
        setHeader(HttpHeaders.LOCATION, location);
        close(status, clearBuffer);
    }

    /** Tomcat does not list the language among the headers, so it is noted here. */
    @Override
    public void setLocale(Locale locale) {
        super.setLocale(locale);
        language = locale.toLanguageTag();
    }

    // The length is set on release. Set earlier, it would outlive a body that is taken back.

    @Override
    public void setContentLength(int length) {}

    @Override
    public void setContentLengthLong(long length) {}

    @Override
    public void setHeader(String name, @Nullable String value) {
        if (!HttpHeaders.CONTENT_LENGTH.equalsIgnoreCase(name)) {
            super.setHeader(name, value);
        }
    }

    @Override
    public void addHeader(String name, @Nullable String value) {
        if (!HttpHeaders.CONTENT_LENGTH.equalsIgnoreCase(name)) {
            super.addHeader(name, value);
        }
    }

    @Override
    public ServletOutputStream getOutputStream() {
        return new ServletOutputStream() {
            @Override
            public void write(int b) throws IOException {
                write(new byte[] {(byte) b}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                if (!closed) {
                    body.write(bytes, offset, length);
                }
            }

            @Override
            public boolean isReady() {
                return true;
            }

            @Override
            public void setWriteListener(WriteListener listener) {
                throw new IllegalStateException("A guarded handler cannot write its response without blocking");
            }
        };
    }

    @Override
    public PrintWriter getWriter() throws IOException {
        if (writer == null) {
            String encoding = getCharacterEncoding();
            // A container's own writer names its charset in the content type.
            setCharacterEncoding(encoding);
            writer = new PrintWriter(new OutputStreamWriter(getOutputStream(), encoding));
        }
        return writer;
    }

    private void close(int status, boolean clearBuffer) {
        if (clearBuffer) {
            resetBuffer();
        }
        setStatus(status);
        closed = true;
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

    private static void sendError(HttpServletResponse to, int status, @Nullable String message) throws IOException {
        if (message == null) {
            to.sendError(status);
        } else {
            to.sendError(status, message);
        }
    }
}
