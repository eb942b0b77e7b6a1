package dev.idem.manual.clients;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.stereotype.Component;
import org.springframework.web.filter.OncePerRequestFilter;
import org.springframework.web.util.ContentCachingResponseWrapper;

/** Stands for a proxy in front of the gateway, which can lose a response after the gateway has done its work. */
@Component
class LossyProxy extends OncePerRequestFilter {

    private final AtomicInteger nextError = new AtomicInteger();

    void replaceNextResponseWith(int status) {
        nextError.set(status);
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        int error = request.getRequestURI().startsWith("/gateway/") ? nextError.getAndSet(0) : 0;
        if (error == 0) {
            chain.doFilter(request, response);
            return;
        }
        chain.doFilter(request, new ContentCachingResponseWrapper(response));
        response.reset();
        response.setStatus(error);
    }
}
