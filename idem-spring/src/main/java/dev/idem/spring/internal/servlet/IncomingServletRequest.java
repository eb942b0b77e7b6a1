package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.IncomingRequest;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.security.Principal;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.util.StringUtils;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.multipart.MultipartHttpServletRequest;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.util.WebUtils;

/** A servlet request as the HTTP rules see it. */
record IncomingServletRequest(HttpServletRequest request) implements IncomingRequest {

    private static final String STATE = RequestState.class.getName();

    /** Returns the request that this thread serves, or null. */
    static @Nullable IncomingServletRequest current() {
        return RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                ? new IncomingServletRequest(attributes.getRequest())
                : null;
    }

    /** Returns whether this thread has the attributes of a request that has left the dispatcher, as a task decorator gives it. */
    static boolean currentHasEnded() {
        try {
            Object unused = RequestContextHolder.currentRequestAttributes()
                    .getAttribute(STATE, RequestAttributes.SCOPE_REQUEST);
            return false;
        } catch (IllegalStateException notActive) {
            return true;
        }
    }

    @Override
    public String method() {
        return request.getMethod();
    }

    @Override
    public String path() {
        return request.getDispatcherType() == DispatcherType.INCLUDE
                        && request.getAttribute(RequestDispatcher.INCLUDE_REQUEST_URI) instanceof String included
                ? included
                : request.getRequestURI();
    }

    @Override
    public String route() {
        return String.valueOf(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE));
    }

    @Override
    public List<String> headers(String name) {
        return Collections.list(request.getHeaders(name));
    }

    @Override
    public long declaredLength() {
        return request.getContentLengthLong();
    }

    /** On HTTP/2, a body needs no header that announces it. */
    @Override
    public boolean declaresSmallBody() {
        return IncomingRequest.super.declaresSmallBody()
                && (declaredLength() >= 0 || request.getProtocol().startsWith("HTTP/1"));
    }

    @Override
    public boolean hasFields() {
        return isForm() || isMultipart();
    }

    @Override
    public @Nullable String formField(String name) {
        boolean hasParts = isMultipart() && !(request instanceof RequestBuffer buffer && buffer.isUnparsedUpload());
        return isForm() || hasParts ? peek(() -> request.getParameter(name)) : null;
    }

    @Override
    public RequestState state() {
        ServletRequest containers = request;
        while (containers instanceof ServletRequestWrapper wrapper) {
            containers = wrapper.getRequest();
        }
        synchronized (containers) {
            if (request.getAttribute(STATE) instanceof RequestState known) {
                return known;
            }
            HttpServletResponse response =
                    RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                            ? attributes.getResponse()
                            : null;
            RequestState state = new ReplayHeader(request, response).state;
            request.setAttribute(STATE, state);
            return state;
        }
    }

    @Override
    public @Nullable Principal principal() {
        return request.getUserPrincipal();
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return WebUtils.getNativeRequest(request, type);
    }

    /** Reads parameters without deciding how the handler can read its form. */
    <T extends @Nullable Object> T peek(Supplier<T> reading) {
        KeptForm form = unwrap(KeptForm.class);
        return form == null ? reading.get() : form.peek(reading);
    }

    boolean isPostedForm() {
        return isForm() && method().equals("POST");
    }

    boolean isForm() {
        return StringUtils.startsWithIgnoreCase(request.getContentType(), MediaType.APPLICATION_FORM_URLENCODED_VALUE);
    }

    boolean isMultipart() {
        return unwrap(MultipartHttpServletRequest.class) != null;
    }

    /** Marks the response while the request's services have only been replayed. */
    private static final class ReplayHeader {

        final RequestState state = new RequestState(this::show);

        private final HttpServletRequest request;
        private final @Nullable HttpServletResponse response;

        ReplayHeader(HttpServletRequest request, @Nullable HttpServletResponse response) {
            this.request = request;
            this.response = response;
        }

        /** Servlet 6.0 cannot remove a header, so one that is no longer true becomes "false". */
        private void show(boolean replay) {
            try {
                // Work can outlive its request, whose objects then serve another and no longer have this state.
                if (response != null && state.equals(request.getAttribute(STATE))) {
                    response.setHeader(HttpSettings.REPLAYED, Boolean.toString(replay));
                }
            } catch (IllegalStateException ended) {
                // Tomcat refuses all use of a request that has ended, and there is no response left to mark.
            }
        }
    }
}
