package dev.idem.it.campaign;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Counts the requests that an instance is still handling, including those whose clients have timed out. */
@RestController
class OpenRequests implements Filter {

    static final String PATH = "/open-requests";

    private final AtomicInteger open = new AtomicInteger();

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        open.incrementAndGet();
        try {
            chain.doFilter(request, response);
        } finally {
            open.decrementAndGet();
        }
    }

    @GetMapping(PATH)
    int othersThanThisOne() {
        return open.get() - 1;
    }
}
