package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.Attempt;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.engine.Digester;
import dev.idem.engine.Downstream;
import dev.idem.internal.TransactionWatcher;
import dev.idem.internal.Transactions;
import dev.idem.internal.claim.ClaimAcquirer;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Claims;
import dev.idem.internal.claim.Replay;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at a guarded call, for one key or a batch. An adapter calls {@link #run}, once for each try that retry
 * advice makes, and then always ends the attempt, with {@link #succeed} or {@link #fail}.
 *
 * <pre>{@code
 *            run            returns or throws            succeed, fail
 * UNCLAIMED -----> RUNNING --------------------> TRIED ----------------> ENDED
 *                  |  ^  '--> PENDING --resume--^   |                      ^
 *                  |  '--------- run again ---------'                      |
 *                  '---- a replay, a refusal, or a failure to claim -------'
 * }</pre>
 *
 * <p>One thread at a time moves the state, and may hand the attempt to the next. If the claim is in a transaction, all of
 * it happens on that transaction's thread. The attempt only watches transactions, and adds its statements to them.
 */
public final class Execution implements Attempt {

    /** The kinds of call. */
    public enum Mode {
        /** One key, whose work ends when the method does. */
        BLOCKING,
        /** One key, whose work may outlive this thread's transaction, and so cannot have its record in it. */
        ASYNC,
        BATCH
    }

    private enum State {
        UNCLAIMED,
        RUNNING,
        /** The method has returned, and its work goes on elsewhere. */
        PENDING,
        TRIED,
        ENDED
    }

    private static final Logger LOG = System.getLogger(Execution.class.getName());
    private static final ThreadLocal<@Nullable Execution> CURRENT = new ThreadLocal<>();

    private final List<Call> calls;
    private final Call call;
    private final String namespace;
    private final TryRunner.Parts parts;
    private final AttemptLog log;
    private final @Nullable Execution outer = CURRENT.get();

    private volatile State state = State.UNCLAIMED;

    public Execution(
            Claims shared, Store store, Transactions transactions, List<Call> calls, Mode mode, CallMeter meter) {
        this.calls = calls;
        this.call = calls.get(0);
        this.namespace = shared.settings().namespace();
        this.log = new AttemptLog(call);
        this.parts = new TryRunner.Parts(
                call,
                mode,
                store,
                new ClaimAcquirer(shared, store, transactions, calls, mode == Mode.BATCH, mode != Mode.ASYNC),
                log,
                new AttemptTransactions(transactions, call, log),
                new OutcomeWriter(shared, log),
                meter);
    }

    public static @Nullable Execution current() {
        return CURRENT.get();
    }

    /** Offers a transaction that is about to begin on this thread to each attempt that is around it. */
    public static void watchNewTransaction(Consumer<TransactionWatcher> transaction) {
        for (Execution each = CURRENT.get(); each != null; each = each.outer) {
            each.parts.transactions().watchInner(transaction);
        }
    }

    @Override
    public String derivedKey(String step) {
        if (call.kind() == Call.Kind.ARGUMENTS) {
            throw new IllegalStateException(call.operation() + " is keyed by its arguments, so it has no lasting"
                    + " identity to derive a key from. Give it a key, a token or an Idempotency-Key.");
        }
        if (parts.mode() == Mode.BATCH) {
            throw new IllegalStateException(call.operation()
                    + " runs a batch, whose members differ between retries. Derive keys from each element's own id.");
        }
        return Digester.derivedKey(call.id(namespace), step);
    }

    /** Returns the keys of the current try's outgoing requests, or null if it has no lasting identity. */
    public @Nullable Downstream downstream() {
        return call.kind() == Call.Kind.ARGUMENTS ? null : log.current().downstream(this);
    }

    /** Makes this the thread's current attempt, and returns what undoes that. */
    public Runnable enter() {
        Execution before = CURRENT.get();
        CURRENT.set(this);
        return () -> CURRENT.set(before);
    }

    public boolean hasEnded() {
        return state == State.ENDED;
    }

    /** Returns whether the latest try gave a result, even if its commit then failed. */
    public boolean gaveResult() {
        return log.current().gaveResult();
    }

    /** Returns whether {@link #run} may be called again, for a retry of these very calls. */
    public boolean awaitsRetryOf(List<Call> retry) {
        return state == State.TRIED && calls.equals(retry);
    }

    /**
     * Claims the key, unless this attempt already holds it, and makes one try.
     *
     * @return the work's result, or what recovery found; a {@link Pending}, after which {@link #resume} or {@link
     *     #abandon} must follow; or a {@link Replay}, with which the attempt has ended
     * @throws IdemException if the call is refused, and then too the attempt has ended
     */
    public <E extends Throwable> @Nullable Object run(Task<E> task, ResultEncoder encoder) throws E {
        move(state == State.TRIED ? State.TRIED : State.UNCLAIMED, State.RUNNING);
        Runnable leave = enter();
        TryRunner<E> runner = new TryRunner<>(parts, task, encoder);
        try {
            Object result = runner.run();
            if (!runner.hasClaimed()) {
                end(null, result instanceof Replay ? parts.meter()::replayed : parts.meter()::ran);
            } else if (result instanceof Pending pending) {
                log.current().goesOnElsewhere(pending.watched());
                state = State.PENDING;
            }
            return result;
        } catch (Throwable thrown) {
            if (!runner.hasClaimed()) {
                parts.acquirer().giveUp(thrown);
                end(null, () -> parts.meter().failed(thrown));
                task.blockedAt(parts.acquirer().blockedAt());
                throw thrown;
            }
            Optional<?> existing = recoverFromViolation(task, thrown);
            if (existing.isPresent()) {
                return existing.get();
            }
            throw thrown;
        } finally {
            leave.run();
            state = state == State.RUNNING ? State.TRIED : state;
        }
    }

    /** Gives what {@link #run} would have given, once the pending work has ended. */
    public @Nullable Object resume(Task<?> task, Pending pending) throws Throwable {
        move(State.PENDING, State.TRIED);
        TryLog current = log.current();
        current.goesOnElsewhere(pending.watched());
        Throwable failure = pending.failure();
        if (failure == null) {
            Object result = pending.end().join();
            current.returned(task.ruleFor(result));
            return result;
        }
        current.threw(failure);
        return recoverFromViolation(task, failure).orElseThrow(() -> failure);
    }

    /**
     * Notes that advice inside the guard, such as a retry, is about to call the method.
     *
     * @param ownTransactionFirst whether blocking transaction advice comes next, and then {@link #runMethod}
     * @return what must be told if the try fails
     */
    public Consumer<Throwable> beginTry(boolean ownTransactionFirst) {
        log.nextTry();
        TryLog current = log.current();
        parts.transactions().ownIsBeginning(ownTransactionFirst);
        if (!ownTransactionFirst) {
            current.started();
        }
        return failure -> {
            parts.transactions().ownIsBeginning(false);
            current.threw(failure);
        };
    }

    /** Runs the method itself, inside its own transaction if it has one. See {@link Task#reportsMethodStart}. */
    public <E extends Throwable> @Nullable Object runMethod(@Nullable MethodTransaction own, Work<?, E> method)
            throws E {
        TryLog current = log.current();
        current.started();
        parts.transactions().watchEnclosing(own);
        Object result;
        try {
            result = method.call();
        } catch (Throwable thrown) {
            current.methodThrew(thrown);
            throw thrown;
        }
        if (own != null && own.isNew() && result instanceof Future<?> future && future.isDone()) {
            current.doneInOwnTransaction();
        }
        if (parts.mode() == Mode.ASYNC) {
            current.goesOnElsewhere(false);
        } else {
            current.methodReturned();
        }
        return result;
    }

    /** Notes that the work runs in a reactive transaction, and returns the watcher for that. */
    public TransactionWatcher watchReactive(boolean methodsOwn) {
        return parts.transactions().watchReactive(methodsOwn);
    }

    /**
     * Frees the key of work that returned only to turn its input down, unless it is seen to have written.
     *
     * @param foreseen whether the input was known to be bad before the work began, so that its own commit says nothing
     */
    public void rejectInput(boolean foreseen) {
        log.current().rejectedInput(foreseen);
    }

    /**
     * Ends the attempt after {@link #run} has returned. It does nothing if the attempt has ended.
     *
     * @param result null if there is none to store
     */
    public void succeed(byte @Nullable [] result) {
        // If the method threw, the result is a fallback's. A client's key keeps it as it keeps any error response.
        end(log.current().hasThrown() && !call.kind().chosenByClient() ? null : result, parts.meter()::ran);
    }

    /**
     * Ends the attempt after a failure of {@link #run}, or of what followed it. It does nothing if the attempt has ended.
     *
     * @param answer what the caller is told, if that can be told again
     * @param clientError whether that answer blames the request
     */
    public void fail(byte @Nullable [] answer, boolean clientError) {
        if (!hasEnded()) {
            log.answeredWith4xx(clientError);
            end(log.current().hasThrown() ? answer : null, parts.meter()::ran);
        }
    }

    /** Lets go of pending work whose end can no longer be seen. Its key falls into doubt as if its worker had died. */
    public void abandon() {
        move(State.PENDING, State.ENDED);
        LOG.log(Level.WARNING, () -> label() + " has not ended and cannot be followed; it will be in doubt");
        requireNonNull(parts.writer().handle()).release(null);
        parts.meter().ran();
    }

    private void move(State from, State to) {
        if (state != from) {
            throw new IllegalStateException("The attempt at " + call.operation() + " is " + state + ", not " + from);
        }
        state = to;
    }

    private void end(byte @Nullable [] result, Runnable report) {
        if (hasEnded()) {
            return;
        }
        state = State.ENDED;
        ClaimHandle handle = parts.writer().handle();
        try {
            if (handle != null) {
                parts.writer().finish(result, parts.mode() != Mode.ASYNC);
            }
        } catch (RuntimeException | Error e) {
            // Without renewals the key falls into doubt, where it would otherwise be held for ever.
            requireNonNull(handle).release(null);
            throw e;
        } finally {
            report.run();
        }
    }

    /** Asks the application whether a unique index stopped the work because it was done before. */
    private Optional<?> recoverFromViolation(Task<?> task, Throwable thrown) {
        if (parts.mode() == Mode.BATCH
                || !call.policy().recovers()
                || !log.current().hasThrown()
                || !SqlFailures.violatesUniqueIndex(thrown)
                || log.current().isInCallersTransaction()) {
            return Optional.empty();
        }
        Runnable leave = enter();
        try {
            Optional<?> existing = task.recover(0);
            if (existing.isPresent()) {
                log.resolved(0, true);
                log.current().recovered();
            }
            return existing;
        } catch (Throwable e) {
            LOG.log(Level.WARNING, "The recovery of " + label() + " failed", e);
            return Optional.empty();
        } finally {
            leave.run();
        }
    }

    private Label label() {
        return requireNonNull(parts.writer().handle()).first().label();
    }
}
