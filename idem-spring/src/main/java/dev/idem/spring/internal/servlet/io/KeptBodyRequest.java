package dev.idem.spring.internal.servlet.io;

import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PushbackInputStream;
import java.io.UncheckedIOException;
import java.io.UnsupportedEncodingException;
import java.nio.charset.Charset;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.WebUtils;

/** A request whose body the guard has read. It serves that body as if no one had. */
public abstract class KeptBodyRequest extends HttpServletRequestWrapper {

    /** Jetty ignores a charset that is set after its stream has been opened, so it is noted here. */
    private @Nullable String encoding;

    private @Nullable ServletInputStream stream;
    private @Nullable BufferedReader reader;

    protected KeptBodyRequest(HttpServletRequest request) {
        super(request);
    }

    /** Returns null if the wrapped request still serves the body. */
    protected abstract @Nullable InputStream keptBody() throws IOException;

    /** Returns what {@link #keptBody} would, as a stream that may put off the reading. */
    protected @Nullable InputStream keptBodyForFirstReader() throws IOException {
        return keptBody();
    }

    /** Returns a stream with the same bytes, or null if there are none. */
    public static @Nullable InputStream unlessEmpty(InputStream bytes) throws IOException {
        PushbackInputStream whole = new PushbackInputStream(bytes);
        int first = whole.read();
        if (first < 0) {
            return null;
        }
        whole.unread(first);
        return whole;
    }

    /** Returns whether a charset has been set since the request reached the guard. */
    protected final boolean hasChosenEncoding() {
        return encoding != null;
    }

    @Override
    public @Nullable String getCharacterEncoding() {
        return encoding != null ? encoding : super.getCharacterEncoding();
    }

    @Override
    public void setCharacterEncoding(String name) throws UnsupportedEncodingException {
        super.setCharacterEncoding(name);
        encoding = name;
    }

    /** Overrides a method of Servlet 6.1. */
    public void setCharacterEncoding(Charset charset) throws UnsupportedEncodingException {
        setCharacterEncoding(charset.name());
    }

    @Override
    public ServletInputStream getInputStream() throws IOException {
        InputStream kept = stream == null ? keptBodyForFirstReader() : keptBody();
        if (kept == null) {
            return super.getInputStream();
        }
        // The guard has used up the wrapped stream. If it has bytes again, a filter lets the body be read many times.
        InputStream fromStart = stream == null ? kept : unlessEmpty(super.getInputStream());
        if (fromStart != null) {
            stream = new BlockingStream(fromStart);
            reader = null;
        }
        return Objects.requireNonNull(stream);
    }

    @Override
    public BufferedReader getReader() throws IOException {
        if (keptBody() == null) {
            return super.getReader();
        }
        InputStream bytes = getInputStream();
        if (reader == null) {
            String charset = Objects.requireNonNullElse(getCharacterEncoding(), WebUtils.DEFAULT_CHARACTER_ENCODING);
            reader = new BufferedReader(new InputStreamReader(bytes, charset));
        }
        return reader;
    }

    private static final class BlockingStream extends ServletInputStream {
        private final InputStream body;

        BlockingStream(InputStream body) {
            this.body = body;
        }

        @Override
        public int read() throws IOException {
            return body.read();
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            return body.read(into, offset, length);
        }

        @Override
        public int available() throws IOException {
            return body.available();
        }

        @Override
        public boolean isFinished() {
            try {
                return available() == 0;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public boolean isReady() {
            return true;
        }

        @Override
        public void setReadListener(ReadListener listener) {
            throw new IllegalStateException("A guarded handler cannot read its body without blocking");
        }
    }
}
