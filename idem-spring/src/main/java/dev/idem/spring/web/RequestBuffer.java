package dev.idem.spring.web;

import dev.idem.IdemException;
import dev.idem.spring.http.RequestContent;
import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.Objects;
import org.springframework.http.MediaType;
import org.springframework.web.util.WebUtils;

/** A request whose body has been read for its digest, and can be read again by the handler. */
final class RequestBuffer extends HttpServletRequestWrapper implements Closeable {

    private final InputStream body;
    private boolean readToEnd;

    /** JSON past the limit is refused. Any other body past it is an upload, and goes to a temporary file. */
    RequestBuffer(HttpServletRequest request, int limit, RequestContent content) throws IOException {
        super(request);
        MediaType type = RequestContent.mediaType(request.getContentType());
        InputStream sent = request.getInputStream();
        long declared = request.getContentLengthLong();
        // Memory grows with what arrives, not with what the client says it will send.
        byte[] head = declared > limit ? new byte[0] : read(sent, declared, limit);
        if (declared <= limit && head.length <= limit) {
            content.body(type, head);
            this.body = new ByteArrayInputStream(head);
            return;
        }
        if (RequestContent.isJson(type)) {
            throw new IdemException.TooLarge("The JSON is larger than " + limit + " bytes");
        }
        this.body = spool(new SequenceInputStream(new ByteArrayInputStream(head), sent), content);
    }

    /** A wrapper that decompresses may give more than was declared, so that is only the size of the first read. */
    private static byte[] read(InputStream sent, long declared, int limit) throws IOException {
        byte[] head = sent.readNBytes(declared < 0 ? limit + 1 : (int) declared);
        int next = head.length > limit ? -1 : sent.read();
        if (next < 0) {
            return head;
        }
        byte[] rest = sent.readNBytes(limit - head.length);
        return ByteBuffer.allocate(head.length + 1 + rest.length)
                .put(head)
                .put((byte) next)
                .put(rest)
                .array();
    }

    private static InputStream spool(InputStream sent, RequestContent content) throws IOException {
        FileChannel file = FileChannel.open(
                Files.createTempFile("idem-", ".body"),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
        try {
            sent.transferTo(Channels.newOutputStream(file));
            content.body(Channels.newInputStream(file.position(0)));
            return new BufferedInputStream(Channels.newInputStream(file.position(0)));
        } catch (IOException | RuntimeException e) {
            file.close();
            throw e;
        }
    }

    @Override
    public void close() throws IOException {
        body.close();
    }

    @Override
    public ServletInputStream getInputStream() {
        // An outer filter may have made the body readable more than once, and this wrapper hides that one.
        if (readToEnd && body instanceof ByteArrayInputStream inMemory) {
            inMemory.reset();
            readToEnd = false;
        }
        return new ServletInputStream() {
            @Override
            public void close() {
                readToEnd = true;
            }

            private int noteEnd(int read) {
                readToEnd = read < 0;
                return read;
            }

            @Override
            public int read() throws IOException {
                return noteEnd(body.read());
            }

            @Override
            public int read(byte[] into, int offset, int length) throws IOException {
                return noteEnd(body.read(into, offset, length));
            }

            @Override
            public boolean isFinished() {
                try {
                    return body.available() == 0;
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
        };
    }

    @Override
    public BufferedReader getReader() throws IOException {
        String encoding = Objects.requireNonNullElse(getCharacterEncoding(), WebUtils.DEFAULT_CHARACTER_ENCODING);
        return new BufferedReader(new InputStreamReader(getInputStream(), encoding));
    }
}
