package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.servlet.io.KeptBodyRequest;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Proxy;
import org.springframework.aop.support.AopUtils;
import org.springframework.web.servlet.function.ServerRequest;

/**
 * The request of a guarded handler function.
 *
 * @param compared the servlet request that the guard reads
 * @param hasOwnBody whether a filter has built the function's request anew, so that its body is not the servlet request's
 */
record FunctionRequest(ServerRequest given, IncomingServletRequest compared, boolean hasOwnBody) {

    /** The routed request is the one that the function's first filter got. */
    static FunctionRequest of(ServerRequest given, ServerRequest routed) throws IOException, ServletException {
        IncomingServletRequest sent = new IncomingServletRequest(given.servletRequest());
        if (given.equals(routed) || sent.hasFields()) {
            return new FunctionRequest(given, sent, !given.equals(routed));
        }
        // The filter may have used up the servlet request's body, as one that checks a signature does.
        byte[] body = given.body(byte[].class);
        return new FunctionRequest(
                ServerRequest.from(given).body(body).build(),
                body.length == 0
                        ? sent
                        : new IncomingServletRequest(
                                new WithBody(sent.request(), new ByteArrayInputStream(body), body.length)),
                true);
    }

    /**
     * Returns the function's argument, whose body can be read again and again, since a key's expression may read it first. It
     * is a proxy because the interface has other methods in Spring 7.
     */
    @SuppressWarnings("ReferenceEquality") // The proxy equals only itself.
    ServerRequest over(RequestBuffer buffer) {
        return (ServerRequest) Proxy.newProxyInstance(
                ServerRequest.class.getClassLoader(),
                new Class<?>[] {ServerRequest.class},
                (proxy, method, arguments) -> switch (method.getName()) {
                    case "servletRequest" -> buffer;
                    case "equals" -> proxy == arguments[0];
                    case "body" -> AopUtils.invokeJoinpointUsingReflection(unread(buffer), method, arguments);
                    default -> AopUtils.invokeJoinpointUsingReflection(given, method, arguments);
                });
    }

    private ServerRequest unread(RequestBuffer buffer) throws IOException {
        if (hasOwnBody) {
            return given;
        }
        Spool whole = buffer.wholeBody();
        return ServerRequest.create(
                whole == null ? buffer : new WithBody(compared.request(), whole.open(), whole.size()),
                given.messageConverters());
    }

    private static final class WithBody extends KeptBodyRequest {

        private final InputStream body;
        private final long length;

        WithBody(HttpServletRequest request, InputStream body, long length) {
            super(request);
            this.body = body;
            this.length = length;
        }

        @Override
        protected InputStream keptBody() {
            return body;
        }

        @Override
        public long getContentLengthLong() {
            return length;
        }
    }
}
