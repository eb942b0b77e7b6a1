package dev.idem.spring.internal.http;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.buffer.Budget;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.tx.SpringTransactions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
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
    private static final Logger LOG = System.getLogger(RequestAttempt.class.getName());

    /** A response that is being stored is in memory as it is, encrypted, and in the store's client. */
    private static final int COPIES_WHILE_STORED = 3;

    private final HandlerRules rules;
    private final Buffers buffers;
    private final ResponseBody body;
    private final Budget.Share memoryForStoring;
    private volatile AttemptScope scope;
    private HandlerRules.@Nullable KeyedRequest keyed;
    private @Nullable Object[] arguments = {};
    private @Nullable RequestState state;
    private boolean invalidBeforeWork;
    private volatile @Nullable Outcome outcome;
    private volatile @Nullable Replay replay;
    private volatile boolean errorFollows;
    private volatile boolean pageFollows;

    private volatile boolean inDeclaredTransaction;

    /** A stored response. Unless it is small or an error, its head has no body, and the spool has that. */
    public record Replay(StoredResponse head, @Nullable Spool body) {}

    public RequestAttempt(HandlerRules rules, Buffers buffers) {
        this.rules = rules;
        this.buffers = buffers;
        this.body = new ResponseBody(buffers, rules.spec().engine().values().maxResultSize());
        this.memoryForStoring = buffers.memory();
        this.scope = rules.spec().engine().openScope();
    }

    public GuardSpec spec() {
        return rules.spec();
    }

    public ResponseBody body() {
        return body;
    }

    /** Returns whether a commit may yet fail, and so make what this thread writes to the response untrue. */
    public boolean isInTransaction() {
        return inDeclaredTransaction || SpringTransactions.isInTransaction();
    }

    /** Finds the key. Returns false if it is optional and absent, and throws an {@code IdemException} if it is refused. */
    public boolean findKey(
            IncomingRequest request, MethodInvocation invocation, Supplier<RequestContent.Digests> content) {
        arguments = invocation.getArguments();
        invalidBeforeWork = hasBindingErrors();
        keyed = rules.read(request, invocation, hasToken(), content);
        state = request.state();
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
        Outcome latest;
        inDeclaredTransaction = method.hasTransaction();
        try {
            latest = task.settleRendering(scope.run(List.of(call), task));
        } finally {
            inDeclaredTransaction = false;
        }
        if (latest instanceof Outcome.Replayed stored) {
            forgetStoredBytes();
            replay = replayOf(StoredResponse.decode(stored.stored(), call.operation()));
            noteTokenIsAccepted();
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

    public @Nullable Replay replay() {
        return replay;
    }

    private boolean hasToken() {
        return keyed != null && keyed.call().kind() == Call.Kind.TOKEN;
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

    /** Notes that a view renders the response. */
    public void expectPage() {
        pageFollows = true;
    }

    /**
     * Ends the attempt, if its work has ended, before a body that is not stored begins to stream. A slow client then holds
     * no key, and one that hangs up changes no record.
     */
    public void beforeStreaming(StoredResponse head) {
        LOG.log(Level.WARNING, () -> notStored("is over the max result size, or there is no room to hold it back"));
        if (isOpen() && outcome != null && pending() == null) {
            finish(head);
        }
    }

    /** Ends the attempt with this head and the body that has been rendered. If this throws, none of that may be sent. */
    public void finish(StoredResponse head) {
        try {
            scope.end(
                    errorFollows || outcome instanceof Outcome.Threw
                            ? errorReply(head, encode(head))
                            : resultReply(head));
        } finally {
            // The response may have lost bytes, and the key must not be held for ever then.
            scope.end(Reply.UNKNOWN_ERROR);
            forgetStoredBytes();
        }
    }

    /** Ends the attempt after an exception that no exception handler took, so that the server answers it. */
    public void fail(Throwable thrown, List<StoredResponse.Header> headers) {
        errorFollows = true;
        finish(StoredResponse.error(thrown, headers));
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
        requireNonNull(state).noteCall(false);
        noteTokenIsAccepted();
    }

    /** The guarded handlers and services that the request goes on to must not spend its token again. */
    private void noteTokenIsAccepted() {
        if (hasToken()) {
            requireNonNull(state).noteSpent(requireNonNull(keyed).call().key());
        }
    }

    Reply resultReply(StoredResponse head) {
        // A form with errors is shown again as a page with the status 200.
        boolean turnedDown = (head.isClientError() || (pageFollows && head.status() == 200)) && hasBindingErrors();
        Reply.Kind badInput = invalidBeforeWork ? Reply.Kind.INVALID_BEFORE_WORK : Reply.Kind.INVALID_DURING_WORK;
        return new Reply(turnedDown ? badInput : Reply.Kind.RESULT, encode(head));
    }

    static Reply errorReply(StoredResponse head, byte @Nullable [] encoded) {
        return new Reply(head.kindOfError(), encoded);
    }

    /** Returns the head and the body as they are stored, or null if they are not to be. */
    private byte @Nullable [] encode(StoredResponse head) {
        byte[] encoded = head.encode();
        if (encoded == null || head.sentAsError()) {
            return encoded;
        }
        body.requireWhole();
        // A request whose optional key is absent has nothing to store.
        if (keyed == null || body.isStreaming()) {
            return null;
        }
        if (!body.isStorable()) {
            LOG.log(Level.WARNING, () -> notStored("is over the max result size"));
            return null;
        }
        try {
            if (!body.held().isSmall()) {
                buffers.awaitForResponse(
                        memoryForStoring, COPIES_WHILE_STORED * body.held().size());
            }
        } catch (IdemException noRoom) {
            LOG.log(Level.WARNING, () -> notStored("cannot be stored"), noRoom);
            return null;
        }
        return body.held().after(encoded);
    }

    private String notStored(String reason) {
        return "The response of " + spec().guarded().signature() + " " + reason
                + ". Repeats will be refused as duplicates.";
    }

    /** Moves a large body out of its array, which a slow client would otherwise keep in memory outside any budget. */
    private Replay replayOf(StoredResponse stored) {
        if (stored.sentAsError() || stored.body().length <= Spool.SMALL) {
            return new Replay(stored, null);
        }
        Spool spool = buffers.responseSpool();
        try {
            spool.append(stored.body(), 0, stored.body().length);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new Replay(new StoredResponse(stored.status(), stored.headers(), new byte[0], false), spool);
    }

    /** An attempt that has ended still refers to its result. A closed scope with no attempt does all that is left to do. */
    private void forgetStoredBytes() {
        AttemptScope empty = spec().engine().openScope();
        empty.close();
        scope = empty;
        memoryForStoring.close();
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
