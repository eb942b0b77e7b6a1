package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.BodySpooler;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.ReadListener;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.target.SingletonTargetSource;
import org.springframework.web.util.WebUtils;

/** A request whose body has been read for its digest, and can be read again by the handler. */
final class RequestBuffer extends HttpServletRequestWrapper {

    private final HttpServletResponse real;
    private final InputStream body;
    private boolean readToEnd;

    RequestBuffer(HttpServletRequest request, HttpServletResponse real, InputStream body) {
        super(request);
        this.real = real;
        this.body = body;
    }

    void close() {
        BodySpooler.discard(body);
    }

    /** After a forward, Tomcat 11 looks through wrappers and closes the real response, which the buffer still needs. */
    @Override
    public @Nullable RequestDispatcher getRequestDispatcher(String path) {
        RequestDispatcher dispatcher = super.getRequestDispatcher(path);
        if (dispatcher == null || !getServletContext().getServerInfo().contains("Tomcat")) {
            return dispatcher;
        }
        return new RequestDispatcher() {
            @Override
            public void forward(ServletRequest request, ServletResponse response) throws ServletException, IOException {
                dispatcher.forward(
                        request, ProxyFactory.getProxy(HttpServletResponse.class, new SingletonTargetSource(response)));
            }

            @Override
            public void include(ServletRequest request, ServletResponse response) throws ServletException, IOException {
                dispatcher.include(request, response);
            }
        };
    }

    /** The next dispatch begins without the buffers, as the first did. */
    @Override
    public AsyncContext startAsync(ServletRequest request, ServletResponse response) {
        return super.startAsync(getRequest(), real);
    }

    @Override
    public ServletInputStream getInputStream() {
        // This wrapper hides that of any outer filter, which may have let the handler read the body more than once.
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
