package dev.idem.spring.internal.servlet;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.IOException;
import org.springframework.web.util.WebUtils;

/**
 * Lets all code around a guarded handler see the form that {@link KeptForm} has taken from the container. It gives each
 * posted form a wrapper that overrides nothing, beneath which the guard can later put a {@code KeptForm}.
 *
 * <p>The starter registers it as the first filter of the request, async and error dispatches.
 */
public final class FormFilter implements Filter {

    /** Holds the form for an error or async dispatch, which may begin with the container's own request again. */
    private static final String KEPT = FormFilter.class.getName();

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        if (request.getAttribute(KEPT) instanceof KeptForm form
                && WebUtils.getNativeRequest(request, KeptForm.class) == null) {
            form.setRequest(request);
            chain.doFilter(form, response);
        } else if (request instanceof HttpServletRequest http && new IncomingServletRequest(http).isPostedForm()) {
            HttpServletRequest wrapper = new HttpServletRequestWrapper(http);
            try {
                chain.doFilter(wrapper, response);
            } finally {
                KeptForm form = WebUtils.getNativeRequest(wrapper, KeptForm.class);
                if (form != null) {
                    request.setAttribute(KEPT, form);
                }
            }
        } else {
            chain.doFilter(request, response);
        }
    }
}
