package dev.idem.spring.web;

import dev.idem.IdemException;
import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Objects;
import org.springframework.web.util.WebUtils;

/** A request whose body has been read for its digest, and can be read again by the handler. */
final class RequestBuffer extends HttpServletRequestWrapper {

    private final byte[] body;

    RequestBuffer(HttpServletRequest request, int limit) throws IOException {
        super(request);
        long declared = request.getContentLengthLong();
        // A body in memory grows with what arrives, not with what the client says it will send.
        this.body = declared > limit
                ? new byte[0]
                : request.getInputStream().readNBytes(declared < 0 ? limit + 1 : (int) declared + 1);
        if (declared > limit || body.length > limit) {
            throw new IdemException.TooLarge("The body is larger than " + limit + " bytes");
        }
    }

    byte[] body() {
        return body;
    }

    @Override
    public ServletInputStream getInputStream() {
        ByteArrayInputStream in = new ByteArrayInputStream(body);
        return new ServletInputStream() {
            @Override
            public int read() {
                return in.read();
            }

            @Override
            public int read(byte[] into, int offset, int length) {
                return in.read(into, offset, length);
            }

            @Override
            public boolean isFinished() {
                return in.available() == 0;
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
