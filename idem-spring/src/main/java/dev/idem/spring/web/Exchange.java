package dev.idem.spring.web;

import dev.idem.engine.Admission;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Execution;
import dev.idem.spring.advice.Site;
import dev.idem.spring.http.HandlerRules;
import dev.idem.spring.http.HttpSettings;
import dev.idem.spring.http.Problems;
import dev.idem.spring.http.RequestContent;
import dev.idem.spring.http.StoredResponse;
import dev.idem.store.Digest;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.Part;
import java.io.Closeable;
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
import org.springframework.web.multipart.MultipartException;

/** One request to a guarded handler. The advice begins its attempt, and the web layer ends it with the bytes. */
final class Exchange implements Closeable {

    static final String ATTRIBUTE = Exchange.class.getName();

    private final Engine engine;
    private final HandlerRules rules;
    private final ServletView request;
    private final RequestContent content;
    private final ResponseBuffer response;

    private @Nullable Digest digest;
    private @Nullable Execution execution;
    private @Nullable StoredResponse replay;
    private boolean methodThrew;
    private boolean running;

    /** Reads the body now, so that one past the limits is refused before it is bound to objects. */
    Exchange(Engine engine, HandlerRules rules, ServletView original, HttpServletResponse response, int maxBodySize)
            throws IOException {
        this.engine = engine;
        this.rules = rules;
        this.response = new ResponseBuffer(response);
        this.content = rules.content(original.method(), original.request().getRequestURI());
        if (original.isForm() || original.isMultipart()) {
            // The container parses these from the stream, and must get to it first.
            original.request().getParameterMap();
        }
        this.request = original.isMultipart()
                ? original
                : new ServletView(new RequestBuffer(original.request(), maxBodySize, content));
    }

    HttpServletRequest request() {
        return request.request();
    }

    ResponseBuffer response() {
        return response;
    }

    /** Returns whether this is the request's own call of the handler, and not one made from within. */
    boolean awaits(Site site) {
        return !running && rules.spec().site().equals(site);
    }

    /** The advice: claims the key, after security and validation, and runs the method. */
    @Nullable
    Object advise(MethodInvocation invocation) throws Throwable {
        // Retry advice around the guard calls it again, which makes a new attempt.
        fail(null, 500);
        Call call = rules.call(request, invocation.getArguments(), this::digest);
        if (call == null) {
            return invocation.proceed();
        }
        Admission admission = engine.begin(call);
        if (admission instanceof Admission.Replay stored) {
            replay = StoredResponse.decode(stored.result(), call.operation());
            throw new Replayed();
        }
        execution = (Execution) admission;
        running = true;
        methodThrew = true;
        try {
            Object result = execution.run(rules.spec().task(invocation));
            methodThrew = false;
            return result;
        } finally {
            running = false;
        }
    }

    /** Sends the stored response, if this is a repeat. Whatever outer advice made of that is dropped. */
    boolean replayTo(HttpServletResponse real) throws IOException {
        if (replay == null) {
            return false;
        }
        response.reset();
        real.setHeader(HttpSettings.REPLAYED, "true");
        ResponseBuffer.send(replay, real);
        return true;
    }

    boolean hasAttempt() {
        return execution != null;
    }

    /** Ends the attempt with the response that has been rendered. If the commit fails, none of that is sent. */
    void finish(boolean whole) {
        Execution ending = execution;
        if (ending == null) {
            return;
        }
        execution = null;
        StoredResponse rendered = response.snapshot();
        byte[] bytes = whole ? rendered.encode() : null;
        try {
            if (methodThrew) {
                ending.fail(bytes, Problems.isClientError(rendered.status()));
            } else {
                ending.succeed(bytes);
            }
        } catch (RuntimeException | Error e) {
            response.reset();
            throw e;
        }
    }

    /** Prepares for an error response, as the dispatcher would. */
    void abort() {
        if (execution != null && !methodThrew) {
            execution.abort();
            response.reset();
        }
        response.resetBuffer();
        response.setHeader(HttpHeaders.CONTENT_TYPE, null);
        response.setHeader(HttpHeaders.CONTENT_DISPOSITION, null);
    }

    /** Ends the attempt, if there still is one, after an exception. */
    void fail(@Nullable StoredResponse answer, int status) {
        Execution ending = execution;
        if (ending != null) {
            execution = null;
            ending.abort();
            ending.fail(answer == null ? null : answer.encode(), Problems.isClientError(status));
        }
    }

    @Override
    public void close() throws IOException {
        // There still is an attempt only if an exception handler itself failed with an Error.
        fail(null, 500);
        if (request() instanceof RequestBuffer buffer) {
            buffer.close();
        }
    }

    private Digest digest() {
        if (digest == null) {
            Map<String, List<String>> parameters = new HashMap<>();
            request().getParameterMap().forEach((name, values) -> parameters.put(name, Arrays.asList(values)));
            content.parameters(parameters);
            if (request.isMultipart()) {
                digestFiles();
            }
            digest = content.finish();
        }
        return digest;
    }

    private void digestFiles() {
        try {
            List<Part> parts = new ArrayList<>(request().getParts());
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

    /** Leaves the handler's advice with no value, since a replay has bytes but no object to return. */
    private static final class Replayed extends RuntimeException {
        private static final long serialVersionUID = 1L;

        Replayed() {
            super("The stored response is sent in place of running the handler", null, false, false);
        }
    }
}
