package dev.idem.spring.internal.servlet;

import dev.idem.IdemException;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.http.BodySpooler;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.http.RequestContent;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.store.Digest;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.web.context.request.async.WebAsyncUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.multipart.MultipartException;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** One request to a guarded handler, with the buffers that stand in for its request and response. */
final class GuardedServletExchange implements AutoCloseable {
    static final String ATTRIBUTE = GuardedServletExchange.class.getName();

    final RequestAttempt attempt;
    final RequestBuffer request;
    final ResponseBuffer response;

    private final IncomingServletRequest incoming;
    private final RequestContent content;
    private final Object controller;
    private final ServletEarlyRenderer renderer;
    private @Nullable Digest digest;
    private @Nullable AsyncWork async;
    private boolean running;

    /** Reads the body now, so that one past the limits is refused before it is bound to objects. */
    GuardedServletExchange(
            HandlerRules rules,
            IncomingServletRequest original,
            HttpServletResponse response,
            HandlerMethod handler,
            RequestMappingHandlerAdapter springAdapter,
            ViewRenderingInterceptor views)
            throws IOException {
        this.attempt = new RequestAttempt(rules);
        this.response = new ResponseBuffer(response);
        HttpServletRequest sent = original.request();
        this.content = rules.content(original.method(), sent.getRequestURI());
        if (original.isForm() || original.isMultipart()) {
            // The container parses a form from the request's stream, and must do so before that stream is read here.
            sent.getParameterMap();
        }
        try {
            MediaType type = RequestContent.mediaType(sent.getContentType());
            InputStream body = original.isMultipart()
                    ? InputStream.nullInputStream()
                    : BodySpooler.keep(
                            sent.getInputStream(), type, sent.getContentLengthLong(), rules.maxBodySize(), content);
            this.request = new RequestBuffer(sent, response, body);
        } catch (IdemException refusal) {
            throw rules.refused(original, refusal);
        }
        this.incoming = new IncomingServletRequest(request);
        this.controller = handler.getBean();
        this.renderer = new ServletEarlyRenderer(handler, springAdapter, views, request, this.response);
    }

    /** Returns whether this is the request's own call of the handler, and not one made from within. */
    boolean awaits(GuardedMethod guarded) {
        return !running && attempt.spec().guarded().equals(guarded);
    }

    /** The advice: claims the key, after method security, and runs the method. */
    @Nullable
    Object advise(MethodInvocation invocation) throws Throwable {
        if (!attempt.findKey(incoming, invocation, this::digest)) {
            return MethodCall.unguarded(invocation);
        }
        running = true;
        try {
            return attempt.guard(invocation, method -> {
                if (attempt.spec().asyncKind() == AsyncReturnKind.NONE) {
                    return attempt.run(
                            method,
                            () -> method.proceed(method.arguments(), null),
                            CallScope.resultIsFinal(invocation, controller) ? renderer : null);
                }
                async = new AsyncWork(attempt, WebAsyncUtils.getAsyncManager(request));
                return async.start(method);
            });
        } finally {
            running = false;
        }
    }

    /** Returns whether the response is in its buffer already, so that Spring must not render the result again. */
    boolean isRendered() {
        return !running && renderer.hasRenderedBody();
    }

    /** Returns false if the request has timed out, since Spring's result is then the timeout and not the work's. */
    boolean awaitsResult() {
        return async == null || attempt.isOpen();
    }

    /** Takes the outcome of async work. Returns true if another dispatch follows, with a result that recovery found. */
    boolean resume() throws Exception {
        return async != null && async.resume();
    }

    /** Sends the stored response, if this is a repeat. Anything that outer advice has written instead is dropped. */
    boolean replayTo(HttpServletResponse real) throws IOException {
        StoredResponse replay = attempt.replay();
        if (replay == null) {
            return false;
        }
        response.reset();
        real.setHeader(HttpSettings.REPLAYED, "true");
        ResponseBuffer.send(replay, real);
        return true;
    }

    /** Ends the attempt with the response that has been rendered, and sends that. */
    void finish(boolean page) throws IOException {
        try {
            attempt.finish(response.snapshot(), page);
        } catch (RuntimeException | Error e) {
            response.reset();
            throw e;
        }
        response.release();
    }

    /** Prepares for an error response, as the dispatcher would. */
    void prepareForError() {
        if (attempt.expectError()) {
            response.reset();
        }
        response.resetBuffer();
        response.setHeader(HttpHeaders.CONTENT_TYPE, null);
        response.setHeader(HttpHeaders.CONTENT_DISPOSITION, null);
    }

    @Override
    public void close() {
        if (async != null) {
            async.leaveRequest();
        }
        // The attempt is still open only if something after the handler failed.
        attempt.endWithoutResponse();
        request.close();
    }

    private Digest digest() {
        if (digest == null) {
            Map<String, List<String>> parameters = new HashMap<>();
            request.getParameterMap().forEach((name, values) -> parameters.put(name, Arrays.asList(values)));
            content.parameters(parameters);
            if (incoming.isMultipart()) {
                digestFiles();
            }
            digest = content.finish();
        }
        return digest;
    }

    private void digestFiles() {
        try {
            List<Part> parts = new ArrayList<>(request.getParts());
            parts.sort(Comparator.comparing(Part::getName));
            for (Part part : parts) {
                if (!content.ignores(part.getName())) {
                    try (InputStream bytes = part.getInputStream()) {
                        content.file(part.getName(), part.getSubmittedFileName(), bytes);
                    }
                }
            }
        } catch (IOException | ServletException e) {
            throw new MultipartException("An upload could not be read", e);
        }
    }
}
