package dev.idem.spring.internal.http;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.Pending;
import dev.idem.internal.attempt.ResultEncoder;
import dev.idem.internal.attempt.Task;
import dev.idem.internal.claim.Replay;
import dev.idem.spring.internal.aop.AsyncReturnKind;
import dev.idem.spring.internal.aop.GuardSpec;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.aop.ReturnTypes;
import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpEntity;
import org.springframework.validation.Errors;

/**
 * The attempt of one request. The advice begins it, since only it runs after security and validation, and the web layer
 * ends it, since only it has the bytes.
 */
public final class RequestAttempt {
    private final Engine engine;
    private final HandlerRules rules;

    /** Whoever runs or ends it takes it out first, since a request can time out at any point of its work. */
    private final AtomicReference<@Nullable Execution> execution = new AtomicReference<>();

    private volatile @Nullable Waiting waiting;
    private volatile @Nullable StoredResponse replay;
    private HandlerRules.@Nullable KeyedRequest keyed;
    private @Nullable Object[] arguments = {};
    private boolean invalidAtFirst;
    private volatile boolean failed;
    private volatile boolean requestIsOver;

    private record Waiting(Task<Throwable> task, Pending pending) {}

    public RequestAttempt(Engine engine, HandlerRules rules) {
        this.engine = engine;
        this.rules = rules;
    }

    public GuardSpec spec() {
        return rules.spec();
    }

    /**
     * Finds the key. Returns false if it is optional and absent.
     *
     * @throws dev.idem.IdemException if the request is refused
     */
    public boolean findKey(HttpRequestView request, MethodInvocation invocation, Supplier<Digest> content) {
        arguments = invocation.getArguments();
        invalidAtFirst = isInvalid();
        keyed = rules.read(request, arguments, content);
        return keyed != null;
    }

    /** Has the guard run at its place in the handler's advice. The guard calls {@link #run}. */
    public @Nullable Object guard(MethodInvocation invocation, MethodCall.Guard guard) throws Throwable {
        HandlerRules.KeyedRequest request = requireNonNull(keyed);
        return MethodCall.guard(spec(), invocation, request.call(), request.named(), guard);
    }

    /**
     * Claims the key, unless this is a retry, and makes one try.
     *
     * @param renderer null if advice may still change the result after the commit
     * @return the method's result, or a {@link Pending} that {@link #resume} or {@link #letGo} must follow
     * @throws ResponseReady if the request is a repeat
     */
    public @Nullable Object run(Task<Throwable> task, @Nullable EarlyRenderer renderer) throws Throwable {
        Call call = requireNonNull(keyed).call();
        Execution earlier = execution.get();
        if (earlier == null || !earlier.awaitsRetryOf(List.of(call))) {
            fail(null, 500);
            boolean blocking = spec().asyncKind() == AsyncReturnKind.NONE;
            execution.set(engine.open(List.of(call), blocking ? Execution.Mode.BLOCKING : Execution.Mode.ASYNC));
        }
        return alone(running -> {
            Object result = renderer == null
                    ? running.run(task, (unused, committing) -> null)
                    : new RenderingTry(running, renderer).run(task);
            if (result instanceof Replay stored) {
                replay = StoredResponse.decode(stored.result(), call.operation());
                throw new ResponseReady();
            }
            waiting = result instanceof Pending pending ? new Waiting(task, pending) : null;
            return result;
        });
    }

    /** Returns the result of the pending work, which has ended. */
    public @Nullable Object resume() throws Throwable {
        return alone(running -> {
            Waiting ended = requireNonNull(waiting);
            waiting = null;
            return running.resume(ended.task, ended.pending);
        });
    }

    /** Notes that no response will be rendered any more. What is open after this needs {@link #letGo}. */
    public void leaveRequest() {
        requestIsOver = true;
    }

    private interface Stretch {
        @Nullable
        Object of(Execution running) throws Throwable;
    }

    private @Nullable Object alone(Stretch work) throws Throwable {
        Execution running = execution.getAndSet(null);
        if (running == null) {
            throw new CancellationException("The request has ended");
        }
        failed = true;
        try {
            Object result = work.of(running);
            failed = false;
            return result;
        } finally {
            execution.set(running.hasEnded() ? null : running);
            if (requestIsOver) {
                letGo();
            }
        }
    }

    /** Returns the work that has not been resumed yet, or null. */
    public @Nullable Pending pending() {
        Waiting current = waiting;
        return current == null ? null : current.pending;
    }

    public @Nullable StoredResponse replay() {
        return replay;
    }

    public boolean isOpen() {
        return execution.get() != null;
    }

    /** Notes that an error response follows. Returns whether the method had returned, so that its own is void. */
    public boolean abort() {
        Execution open = execution.get();
        failed = true;
        return open != null && open.gaveResult();
    }

    /**
     * Ends the attempt with the response that has been rendered. If this throws, none of that may be sent.
     *
     * @param page whether a view rendered it
     */
    public void finish(StoredResponse rendered, boolean page) {
        if (failed) {
            fail(rendered, rendered.status());
            return;
        }
        end(ending -> {
            noteRejectedInput(ending, rendered, page);
            ending.succeed(rendered.encode());
        });
    }

    /** Ends the attempt, if there still is one, after an exception. */
    public void fail(@Nullable StoredResponse answer, int status) {
        end(ending -> fail(ending, answer, status));
    }

    /** Parts the attempt from its request. It keeps its key until any pending work ends, and stores no response. */
    public void letGo() {
        end(ending -> ending.succeed(null));
    }

    /** Gives up on pending work whose end will never be told. */
    public void abandon() {
        Execution ending = execution.getAndSet(null);
        if (ending != null) {
            waiting = null;
            ending.abandon();
        }
    }

    /** Ends the attempt, if there is one. One whose work is pending is left to end with that. */
    private void end(Consumer<Execution> how) {
        Execution taken = execution.getAndSet(null);
        Waiting work = waiting;
        if (taken == null) {
            return;
        }
        if (work == null) {
            endSurely(taken, how);
        } else {
            waiting = null;
            CompletableFuture<?> unused = work.pending.then(
                    () -> {
                        endSurely(taken, ending -> endUnseen(ending, work));
                        return null;
                    },
                    engine.workers());
        }
    }

    /** Encoding a response can run out of memory, and the key must not be held for ever then. */
    private static void endSurely(Execution ending, Consumer<Execution> how) {
        try {
            how.accept(ending);
        } finally {
            ending.fail(null, false);
        }
    }

    private static void fail(Execution ending, @Nullable StoredResponse answer, int status) {
        ending.fail(answer == null ? null : answer.encode(), Problems.isClientError(status));
    }

    private static void endUnseen(Execution ending, Waiting work) {
        try {
            ending.resume(work.task, work.pending);
            ending.succeed(null);
        } catch (Throwable thrown) {
            StoredResponse answer = StoredResponse.error(thrown, List.of());
            fail(ending, answer, answer.status());
        }
    }

    private void noteRejectedInput(Execution attempt, StoredResponse rendered, boolean page) {
        if ((Problems.isClientError(rendered.status()) || (page && rendered.status() == 200)) && isInvalid()) {
            attempt.rejectInput(invalidAtFirst);
        }
    }

    private boolean isInvalid() {
        for (Object argument : arguments) {
            if (argument instanceof Errors errors && errors.hasErrors()) {
                return true;
            }
        }
        return false;
    }

    /** A try whose response is rendered before its commit. */
    private final class RenderingTry implements ResultEncoder {

        private final Execution attempt;
        private final EarlyRenderer renderer;
        private boolean begun;
        private @Nullable Object renderedResult;

        RenderingTry(Execution attempt, EarlyRenderer renderer) {
            this.attempt = attempt;
            this.renderer = renderer;
        }

        @Nullable
        @SuppressWarnings("ReferenceEquality") // Recovery can give another result after the commit has failed.
        Object run(Task<Throwable> task) throws Throwable {
            boolean stands = false;
            try {
                Object result = attempt.run(task, this);
                stands = result == renderedResult;
                return result;
            } catch (RenderingFailed e) {
                throw requireNonNull(e.getCause());
            } finally {
                if (begun && !stands) {
                    renderer.discard();
                }
            }
        }

        @Override
        public byte @Nullable [] encode(@Nullable Object result, boolean committing) {
            Object body = result instanceof HttpEntity<?> entity ? entity.getBody() : result;
            if (!committing || ReturnTypes.isUnfinished(body)) {
                return null;
            }
            begun = true;
            renderedResult = result;
            StoredResponse rendered;
            try {
                rendered = renderer.render(spec().shown(result), arguments);
            } catch (Exception e) {
                throw new RenderingFailed(e);
            }
            if (rendered == null) {
                return null;
            }
            noteRejectedInput(attempt, rendered, false);
            return rendered.encode();
        }
    }

    /** Takes a failure, which may be a checked one, out through the commit, and so rolls the transaction back. */
    private static final class RenderingFailed extends RuntimeException {

        private static final long serialVersionUID = 1L;

        RenderingFailed(Exception cause) {
            super(cause);
        }
    }
}
