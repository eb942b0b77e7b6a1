package dev.idem.spring.internal.servlet;

import dev.idem.IdemException;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardedMethod;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.web.context.request.async.WebAsyncUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** One request to a guarded handler, with the buffers that stand in for its request and response. */
final class GuardedServletExchange implements AutoCloseable {
    static final String ATTRIBUTE = GuardedServletExchange.class.getName();

    final RequestAttempt attempt;
    final RequestBuffer request;
    final ResponseBuffer response;

    private final IncomingServletRequest incoming;
    private final ServletContent content;
    private final Object controller;
    private final ServletEarlyRenderer renderer;

    private @Nullable AsyncWork async;
    private boolean running;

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
        HttpServletRequest sent = KeptForm.insertInto(original, rules.maxBodySize());
        try {
            this.content = new ServletContent(rules, new IncomingServletRequest(sent));
        } catch (IdemException refusal) {
            throw rules.refused(original, refusal);
        }
        this.request = new RequestBuffer(sent, response, content);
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
        if (!attempt.findKey(incoming, invocation, content::digests)) {
            return MethodCall.unguarded(invocation);
        }
        if (attempt.hasToken()) {
            request.setAttribute(IncomingServletRequest.ATTEMPT_WITH_TOKEN, attempt);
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
        content.close();
    }
}
