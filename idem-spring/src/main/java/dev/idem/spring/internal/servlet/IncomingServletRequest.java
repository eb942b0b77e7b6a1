package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.IncomingRequest;
import dev.idem.spring.internal.http.RequestAttempt;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.http.HttpServletRequest;
import java.security.Principal;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.util.StringUtils;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.multipart.MultipartHttpServletRequest;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.util.WebUtils;

/** A servlet request as the HTTP rules see it. */
record IncomingServletRequest(HttpServletRequest request) implements IncomingRequest {

    /** Holds the attempt that has the request's token, for the guarded handlers of later dispatches. */
    static final String ATTEMPT_WITH_TOKEN = IncomingServletRequest.class.getName();

    /** Returns the request that this thread serves, or null. */
    static @Nullable IncomingServletRequest current() {
        return RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                ? new IncomingServletRequest(attributes.getRequest())
                : null;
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
    public boolean hasSpent(String token) {
        return request.getAttribute(ATTEMPT_WITH_TOKEN) instanceof RequestAttempt attempt && attempt.hasSpent(token);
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
}
