package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.servlet.io.KeptBodyRequest;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.target.SingletonTargetSource;

/** The request that a guarded handler gets. */
final class RequestBuffer extends KeptBodyRequest {

    private final HttpServletResponse real;
    private final ServletContent content;

    RequestBuffer(HttpServletRequest request, HttpServletResponse real, ServletContent content) {
        super(request);
        this.real = real;
        this.content = content;
    }

    @Override
    protected @Nullable InputStream keptBody() throws IOException {
        return content.keptBody();
    }

    @Override
    protected @Nullable InputStream keptBodyForFirstReader() throws IOException {
        return content.keptBodyOnDemand();
    }

    /** Returns the whole body, however much of it has been read, or null if the wrapped request still serves it. */
    @Nullable
    Spool wholeBody() throws IOException {
        return content.wholeBody();
    }

    boolean isUnparsedUpload() {
        return content.isUnparsedUpload();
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
}
