package dev.idem.spring.internal.http;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.method.GuardSpec;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.validation.Errors;

/**
 * The attempt of one request. The handler's advice begins it, since only advice runs after method security and has the
 * arguments. The web layer ends it, since only that has the bytes of the response.
 */
public final class RequestAttempt {
    private final HandlerRules rules;
    private final AttemptScope scope;
    private HandlerRules.@Nullable KeyedRequest keyed;
    private @Nullable Object[] arguments = {};
    private boolean invalidBeforeWork;
    private volatile @Nullable Outcome outcome;
    private volatile @Nullable StoredResponse replay;
    private volatile boolean errorFollows;
    private volatile boolean workHasBegun;

    public RequestAttempt(HandlerRules rules) {
        this.rules = rules;
        this.scope = rules.spec().engine().openScope();
    }

    public GuardSpec spec() {
        return rules.spec();
    }

    /** Finds the key. Returns false if it is optional and absent, and throws an {@code IdemException} if it is refused. */
    public boolean findKey(
            IncomingRequest request, MethodInvocation invocation, Supplier<RequestContent.Digests> content) {
        arguments = invocation.getArguments();
        invalidBeforeWork = hasBindingErrors();
        keyed = rules.read(request, arguments, content);
        return keyed != null;
    }

    /** Has the guard run at its place in the handler's advice. The guard calls {@link #run}. */
    public @Nullable Object guard(MethodInvocation invocation, MethodCall.Guard guard) throws Throwable {
        HandlerRules.KeyedRequest request = requireNonNull(keyed);
        return MethodCall.guard(spec(), invocation, request.call(), request.innerCaller(), guard);
    }

    /**
     * Claims the key, unless this is a retry, and makes one try. Throws {@link ResponseReady} if the request is a repeat.
     *
     * @param work calls the method
     * @param renderer null if advice may still change the result after the commit
     * @return the method's result, or an {@link Outcome.Pending}
     */
    public @Nullable Object run(MethodCall method, Work<?, Throwable> work, @Nullable EarlyRenderer renderer)
            throws Throwable {
        Call call = requireNonNull(keyed).call();
        HandlerTask task = new HandlerTask(method, call, work, renderer, this);
        errorFollows = false;
        Outcome latest = task.settleRendering(scope.run(List.of(call), task));
        if (latest instanceof Outcome.Replayed stored) {
            replay = StoredResponse.decode(stored.stored(), call.operation());
            throw new ResponseReady();
        }
        if (latest instanceof Outcome.Pending pending) {
            outcome = new Outcome.Pending(
                    pending.end(), () -> note(pending.outcome().get()));
            return outcome;
        }
        return note(latest).<Throwable>get();
    }

    /** Returns the work whose outcome has not been asked for yet, or null. */
    public Outcome.@Nullable Pending pending() {
        return outcome instanceof Outcome.Pending pending && isOpen() ? pending : null;
    }

    public @Nullable StoredResponse replay() {
        return replay;
    }

    public boolean hasToken() {
        return keyed != null && keyed.call().kind() == Call.Kind.TOKEN;
    }

    /** Returns whether this is the attempt's token, and the store has accepted it. */
    public boolean hasSpent(String token) {
        return hasToken() && requireNonNull(keyed).call().key().equals(token) && (workHasBegun || replay != null);
    }

    public boolean isOpen() {
        return scope.isOpen();
    }

    /**
     * Notes that an error response follows. If this returns true, the handler had returned, and its response must be
     * discarded.
     */
    public boolean expectError() {
        errorFollows = true;
        return isOpen()
                && (outcome instanceof Outcome.Returned
                        || (outcome instanceof Outcome.Threw threw && threw.afterResult()));
    }

    /**
     * Ends the attempt with the response that has been rendered. If this throws, none of that may be sent.
     *
     * @param page whether a view rendered it
     */
    public void finish(StoredResponse rendered, boolean page) {
        try {
            scope.end(
                    errorFollows || outcome instanceof Outcome.Threw
                            ? errorReply(rendered)
                            : resultReply(rendered, page));
        } finally {
            // Encoding a response can run out of memory, and the key must not be held for ever then.
            scope.end(Reply.UNKNOWN_ERROR);
        }
    }

    /** Ends the attempt after an exception that no exception handler took, so that the server answers it. */
    public void fail(Throwable thrown, List<StoredResponse.Header> headers) {
        errorFollows = true;
        finish(StoredResponse.error(thrown, headers), false);
    }

    /** Ends the attempt, if it is still open, with no response to store. Work that goes on keeps its key until it ends. */
    public void endWithoutResponse() {
        scope.end(Reply.NO_RESULT);
    }

    /** Gives up on pending work whose end will never be reported. */
    public void abandon() {
        scope.abandon();
    }

    void noteWork() {
        workHasBegun = true;
    }

    Reply resultReply(StoredResponse rendered, boolean page) {
        // A form with errors is shown again as a page with the status 200.
        boolean turnedDown = (rendered.isClientError() || (page && rendered.status() == 200)) && hasBindingErrors();
        Reply.Kind badInput = invalidBeforeWork ? Reply.Kind.INVALID_BEFORE_WORK : Reply.Kind.INVALID_DURING_WORK;
        return new Reply(turnedDown ? badInput : Reply.Kind.RESULT, rendered.encode());
    }

    static Reply errorReply(StoredResponse answer) {
        return new Reply(answer.isClientError() ? Reply.Kind.CALLER_ERROR : Reply.Kind.ERROR, answer.encode());
    }

    private Outcome note(Outcome latest) {
        outcome = latest;
        return latest;
    }

    private boolean hasBindingErrors() {
        for (Object argument : arguments) {
            if (argument instanceof Errors errors && errors.hasErrors()) {
                return true;
            }
        }
        return false;
    }
}
