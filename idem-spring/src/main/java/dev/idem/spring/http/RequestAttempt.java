package dev.idem.spring.http;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Admission;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Execution;
import dev.idem.engine.Pending;
import dev.idem.engine.Task;
import dev.idem.spring.advice.Deferral;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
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
    private @Nullable StoredResponse replay;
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
     * Claims the key. Returns false if it is optional and absent.
     *
     * @throws Replayed if the request is a repeat
     * @throws dev.idem.IdemException if it is refused
     */
    public boolean begin(HttpRequestView request, MethodInvocation invocation, Supplier<Digest> content) {
        // Retry advice around the guard calls it again, which makes a new attempt.
        fail(null, 500);
        arguments = invocation.getArguments();
        Call call = rules.call(request, arguments, content);
        if (call == null) {
            return false;
        }
        Admission admission = spec().deferral() == Deferral.NONE ? engine.begin(call) : engine.beginLeased(call);
        if (admission instanceof Admission.Replay stored) {
            replay = StoredResponse.decode(stored.result(), call.operation());
            throw new Replayed();
        }
        execution.set((Execution) admission);
        invalidAtFirst = isInvalid();
        return true;
    }

    /** Returns the method's result, or a {@link Pending} that {@link #resume} or {@link #letGo} must follow. */
    public @Nullable Object run(Task<Throwable> task) throws Throwable {
        return alone(running -> {
            Object result = running.run(task);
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
            execution.set(running);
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

    /** Returns whether it is open and must end on the thread that began it. */
    public boolean isInTransaction() {
        Execution open = execution.get();
        return open != null && open.isInTransaction();
    }

    /** Notes that an error response follows. Returns whether the method had returned, so that its own is void. */
    public boolean abort() {
        Execution open = failed ? null : execution.get();
        if (open == null) {
            return false;
        }
        failed = true;
        // Only a transaction can be taken back, and work that has one is not pending.
        if (open.isInTransaction()) {
            open.abort();
        }
        return true;
    }

    /**
     * Ends the attempt with the response that has been rendered. If this throws, none of that may be sent.
     *
     * @param page whether a view rendered it
     */
    public void finish(StoredResponse rendered, boolean page) {
        Execution ending = takeUnlessPending();
        if (ending != null && failed) {
            fail(ending, rendered, rendered.status());
        } else if (ending != null) {
            if ((Problems.isClientError(rendered.status()) || (page && rendered.status() == 200)) && isInvalid()) {
                ending.rejectInput(invalidAtFirst);
            }
            ending.succeed(rendered.encode());
        }
    }

    /** Ends the attempt, if there still is one, after an exception. */
    public void fail(@Nullable StoredResponse answer, int status) {
        Execution ending = takeUnlessPending();
        if (ending != null) {
            fail(ending, answer, status);
        }
    }

    /** Parts the attempt from its request. It keeps its key until any pending work ends, and stores no response. */
    public void letGo() {
        Execution ending = takeUnlessPending();
        if (ending != null) {
            ending.succeed(null);
        }
    }

    /** Gives up on pending work whose end will never be told. */
    public void abandon() {
        Execution ending = execution.getAndSet(null);
        if (ending != null) {
            waiting = null;
            ending.abandon();
        }
    }

    /** Returns null if there is no attempt to end now. One whose work is pending is left to end with that. */
    private @Nullable Execution takeUnlessPending() {
        Execution taken = execution.getAndSet(null);
        Waiting work = waiting;
        if (taken == null || work == null) {
            return taken;
        }
        waiting = null;
        CompletableFuture<?> unused = work.pending.then(() -> endUnseen(taken, work), engine.workers());
        return null;
    }

    private static void fail(Execution ending, @Nullable StoredResponse answer, int status) {
        ending.abort();
        ending.fail(answer == null ? null : answer.encode(), Problems.isClientError(status));
    }

    private static boolean endUnseen(Execution ending, Waiting work) {
        try {
            ending.resume(work.task, work.pending);
            ending.succeed(null);
            return true;
        } catch (Throwable thrown) {
            StoredResponse answer = StoredResponse.error(thrown, List.of());
            fail(ending, answer, answer.status());
            return false;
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

    /** Leaves the handler's advice with no value, since a replay has bytes but no object to return. */
    public static final class Replayed extends RuntimeException {
        private static final long serialVersionUID = 1L;

        Replayed() {
            super("The stored response is sent in place of running the handler", null, false, false);
        }
    }
}
