package dev.idem.it.differential.app;

import com.baomidou.dynamic.datasource.tx.TransactionContext;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.web.filter.OncePerRequestFilter;

/** Logs the user in, and records the state in which a request leaves its pooled thread. */
public class RequestFilter extends OncePerRequestFilter {

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("alice", "", "BUYER"));
        try {
            chain.doFilter(request, response);
        } finally {
            if (!isAsyncStarted(request)) {
                Call.record("request ends");
                Call.end();
            }
            SecurityContextHolder.clearContext();
            // After a failed commit or hook, dynamic-datasource leaves its hooks on the thread, even without Idem.
            TransactionContext.removeSynchronizations();
        }
    }

    @Override
    protected boolean shouldNotFilterAsyncDispatch() {
        return false;
    }
}
