package dev.idem.spring.internal.servlet;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.http.ResponseBody;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.servlet.io.ServletResponses;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/**
 * Holds a response back until its record is stored. Headers go to the real one, which stays uncommitted. Once the {@link
 * ResponseBody} is streaming, everything goes to the real one.
 */
final class ResponseBuffer extends HttpServletResponseWrapper {

    private static final Pattern LENGTH = Pattern.compile("\\d{1,18}");

    private final HttpServletResponse real;
    private final ResponseHead head;
    private final RequestAttempt attempt;
    private final ResponseBody body;

    /** Async work may be writing while the request's own thread lets the response go. */
    private final ReentrantLock writing = new ReentrantLock();

    /** Set while bytes are dropped: those of a writer that is being reset, and any that come after the request has ended. */
    private volatile boolean dropping;

    private long declaredLength = -1;
    private @Nullable PrintWriter writer;
    private boolean error;
    private @Nullable String errorMessage;
    private boolean closed;

    ResponseBuffer(HttpServletResponse real, RequestAttempt attempt) {
        super(real);
        this.attempt = attempt;
        this.body = attempt.body();
        this.real = real;
        this.head = new ResponseHead(real);
    }

    /** Returns the response without the bytes of its body, all of which have then reached the {@link ResponseBody}. */
    StoredResponse head() {
        flushWriter();
        return headSoFar();
    }

    private StoredResponse headSoFar() {
        byte[] bytes = (error ? Objects.requireNonNullElse(errorMessage, "") : "").getBytes(UTF_8);
        return new StoredResponse(getStatus(), head.changes(), bytes, error);
    }

    /** Returns what {@link #head()} would, once a view has redirected. */
    StoredResponse headAsRedirect(int status, String location, Locale locale) {
        return new StoredResponse(status, head.changesWithRedirect(location, locale), new byte[0], false);
    }

    /** Lets the response go to the client. */
    void release() throws IOException {
        flushWriter();
        if (error) {
            ServletResponses.sendError(real, getStatus(), errorMessage);
        } else if (!body.isStreaming() && body.held().size() > 0) {
            ServletResponses.send(body.held(), real);
        }
    }

    /** Lets what has been written go to the client, and all that follows. */
    void passThrough() throws IOException {
        flushWriter();
        writing.lock();
        try {
            if (error) {
                release();
            } else if (!body.isStreaming()) {
                body.stream();
                sendHeldBytes();
            }
        } finally {
            writing.unlock();
        }
    }

    /** Keeps work that outlives its request from writing to a response that the container has taken back. */
    void end() {
        dropping = !body.isStreaming();
    }

    /** Resets the response, unless some of it has gone to the client. */
    void takeBack() {
        if (!body.isStreaming()) {
            reset();
        }
    }

    /** Takes back all that the handler set, and keeps what was there before it. */
    @Override
    public void reset() {
        resetBuffer();
        declaredLength = -1;
        error = false;
        closed = false;
        writer = null;
        head.restore();
    }

    @Override
    public void resetBuffer() {
        if (body.isStreaming()) {
            real.resetBuffer();
        }
        // A writer can be emptied only by a flush, which must not make the body stream.
        boolean before = dropping;
        dropping = true;
        flushWriter();
        dropping = before;
        body.clear();
    }

    @Override
    public void flushBuffer() throws IOException {
        flushWriter();
        flushIfStreaming();
    }

    @Override
    public boolean isCommitted() {
        return closed || (body.isStreaming() && real.isCommitted());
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

    @Override
    public void setLocale(Locale locale) {
        super.setLocale(locale);
        head.noteLocale(locale);
    }

    // The length is set when the body is sent. Set earlier, it would outlive a body that is taken back.

    @Override
    public void setContentLength(int length) {
        declaredLength = length;
    }

    @Override
    public void setContentLengthLong(long length) {
        declaredLength = length;
    }

    @Override
    public void setHeader(String name, @Nullable String value) {
        if (!noteLength(name, value)) {
            super.setHeader(name, value);
        }
    }

    @Override
    public void addHeader(String name, @Nullable String value) {
        if (!noteLength(name, value)) {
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
                if (!closed && !dropping) {
                    writeBody(bytes, offset, length);
                }
            }

            @Override
            public void flush() throws IOException {
                flushIfStreaming();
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

    private void writeBody(byte[] bytes, int offset, int length) throws IOException {
        writing.lock();
        try {
            boolean wasStreaming = body.isStreaming();
            if (body.reserve(length, attempt::isInTransaction)) {
                hold(bytes, offset, length);
                return;
            }
            if (!wasStreaming) {
                attempt.beforeStreaming(headSoFar());
                sendHeldBytes();
            }
            real.getOutputStream().write(bytes, offset, length);
            if (!wasStreaming) {
                // From here on no error page can take the response's place, whatever the size of the container's
                // buffer.
                real.flushBuffer();
            }
        } finally {
            writing.unlock();
        }
    }

    /** Throws no IOException, which a PrintWriter would swallow. */
    private void hold(byte[] bytes, int offset, int length) {
        try {
            body.held().append(bytes, offset, length);
        } catch (IOException e) {
            throw body.lose(e);
        }
    }

    private void sendHeldBytes() throws IOException {
        if (declaredLength >= 0) {
            real.setContentLengthLong(declaredLength);
        }
        if (body.held().size() > 0) {
            body.held().writeTo(real.getOutputStream());
            body.clear();
        }
    }

    private void flushWriter() {
        if (writer != null) {
            writer.flush();
        }
    }

    private void flushIfStreaming() throws IOException {
        if (body.isStreaming() && !dropping) {
            real.flushBuffer();
        }
    }

    /** Returns whether the header is the length, which is then noted. */
    private boolean noteLength(String name, @Nullable String value) {
        boolean isLength = HttpHeaders.CONTENT_LENGTH.equalsIgnoreCase(name);
        if (isLength) {
            declaredLength = value != null && LENGTH.matcher(value).matches() ? Long.parseLong(value) : -1;
        }
        return isLength;
    }

    private void close(int status, boolean clearBuffer) {
        if (clearBuffer) {
            resetBuffer();
        }
        setStatus(status);
        closed = true;
    }
}
