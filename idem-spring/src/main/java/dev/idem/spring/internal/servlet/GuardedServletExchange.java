package dev.idem.spring.internal.servlet;

import dev.idem.IdemException;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.servlet.io.ServletResponses;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.web.context.request.async.WebAsyncUtils;

/** One request to a guarded handler, with the buffers that stand in for its request and response. */
final class GuardedServletExchange implements AutoCloseable {
    /** Makes the renderer for an exchange's buffers. */
    interface Renderers {
        @Nullable
        ServletEarlyRenderer of(RequestBuffer request, ResponseBuffer response);
    }

    static final String ATTRIBUTE = GuardedServletExchange.class.getName();

    final RequestAttempt attempt;
    final RequestBuffer request;
    final ResponseBuffer response;

    private final HandlerRules rules;
    private final Buffers buffers;
    private final IncomingServletRequest incoming;
    private final ServletContent content;
    /** Null for a handler function, whose response its filters may still change after the commit. */
    private final @Nullable ServletEarlyRenderer renderer;

    private @Nullable AsyncWork async;
    private boolean running;

    GuardedServletExchange(
            HandlerRules rules,
            IncomingServletRequest original,
            HttpServletResponse response,
            Renderers renderers,
            Buffers buffers)
            throws IOException {
        this.rules = rules;
        this.buffers = buffers;
        this.attempt = new RequestAttempt(rules, buffers);
        this.response = new ResponseBuffer(response, attempt);
        HttpServletRequest sent;
        try {
            if (!original.declaresSmallBody()) {
                rules.checkHead(original);
            }
            sent = KeptForm.insertInto(original, rules.maxBodySize(), buffers);
            this.content = new ServletContent(rules, new IncomingServletRequest(sent), buffers);
        } catch (IdemException refusal) {
            throw rules.refused(original, refusal);
        }
        this.request = new RequestBuffer(sent, response, content);
        this.incoming = new IncomingServletRequest(request);
        this.renderer = renderers.of(request, this.response);
    }

    /** Returns whether this is the request's own call of the handler, and not one made from within. */
    boolean awaits(GuardedMethod guarded) {
        return !running && attempt.spec().guarded().equals(guarded);
    }

    /** The advice: claims the key, after method security, and runs the method. */
    @Nullable
    Object advise(MethodInvocation invocation) throws Throwable {
        content.readRest();
        if (!attempt.findKey(incoming, invocation, content::digests)) {
            return MethodCall.unguarded(invocation);
        }

        running = true;
        try {
            return attempt.guard(invocation, method -> {
                if (attempt.spec().asyncKind() == AsyncReturnKind.NONE) {
                    return attempt.run(
                            method,
                            () -> method.proceed(method.arguments(), null),
                            renderer != null && CallScope.resultIsFinal(invocation, renderer.controller())
                                    ? renderer
                                    : null);
                }
                async = new AsyncWork(attempt, WebAsyncUtils.getAsyncManager(request));
                return async.start(method);
            });
        } finally {
            running = false;
        }
    }

    /** Throws the refusal of a large body, if there was one, in place of whatever Spring has made of it. */
    void throwIfBodyWasRefused() {
        IdemException refusal = content.refusal();
        if (refusal != null) {
            throw rules.refused(incoming, refusal);
        }
    }

    /** Returns whether the response is in its buffer already, so that Spring must not render the result again. */
    boolean isRendered() {
        return !running && renderer != null && renderer.hasRenderedBody();
    }

    /** Returns false if the request has timed out, since Spring's result is then the timeout and not the work's. */
    boolean awaitsResult() {
        return async == null || attempt.isOpen() || attempt.replay() != null;
    }

    /** Takes the outcome of async work. Returns true if another dispatch follows, with a result that recovery found. */
    boolean resume() throws Exception {
        return async != null && async.resume();
    }

    /** Sends the stored response, if this is a repeat. Anything that outer advice has written instead is dropped. */
    boolean replayTo(HttpServletResponse real) throws IOException {
        RequestAttempt.Replay replay = attempt.replay();
        if (replay == null) {
            return false;
        }
        response.takeBack();
        real.setHeader(HttpSettings.REPLAYED, "true");
        ServletResponses.send(replay.head(), real);
        if (replay.body() != null) {
            ServletResponses.send(replay.body(), real);
        }
        return true;
    }

    /** Ends the attempt with the response that has been rendered, and sends that. */
    void finish() throws IOException {
        try {
            attempt.finish(response.head());
        } catch (RuntimeException | Error e) {
            response.takeBack();
            throw e;
        }
        response.release();
    }

    /** Ends the attempt when the rest of the response is written later, so that there is no whole one to store. */
    void letGo() throws IOException {
        attempt.endWithoutResponse();
        response.passThrough();
    }

    /** Prepares for an error response, as the dispatcher would. */
    void prepareForError() {
        boolean hadReturned = attempt.expectError();
        if (attempt.body().isStreaming()) {
            return;
        }
        if (hadReturned) {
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
        try (buffers) {
            response.end();
            attempt.endWithoutResponse();
        }
    }
}
