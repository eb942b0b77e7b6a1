package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.claim.ClaimAcquirer;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.ClaimRequest;
import dev.idem.internal.claim.Format1Records;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.steps.AttemptJournal;
import dev.idem.internal.steps.AttemptSteps;
import dev.idem.internal.steps.StepContext;
import dev.idem.internal.support.Futures;
import dev.idem.spi.Background;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at a guarded call, for one key or a batch: its state, and the one way in which it ends.
 *
 * <pre>{@code
 *                  returns or throws           end
 *  --> RUNNING ------------------------> TRIED ----> ENDED
 *      | ^ | ^                             |           ^
 *      | | | '------------ retry ----------'           |
 *      | | '--- a replay, a refusal, a failed claim ---'
 *      v | the work has ended                          |
 *     PENDING --------------- abandon -----------------'
 * }</pre>
 *
 * <p>Design note. The state changes only under this object's monitor, and no store call or application code runs under it.
 * The thread that has moved the state to RUNNING or ENDED has the attempt to itself. Any thread may ask for the end at any
 * time. If the work is still going on, that is only noted, and the thread that sees the work end ends the attempt. If the
 * claim is in a transaction, everything happens on that transaction's thread.
 */
final class Execution {
    private enum State {
        RUNNING,
        /** The task has returned, and its work goes on elsewhere. */
        PENDING,
        /** The latest try has an outcome, and the key is still held. */
        TRIED,
        ENDED
    }

    private static final Logger LOG = System.getLogger(Execution.class.getName());

    // These parts outlast each try, and its TryRunner uses them.
    final ClaimContext context;
    final Call call;
    final Task.Mode mode;
    final Store store;
    final ClaimAcquirer acquirer;
    final AttemptLog log;
    final AttemptMonitor monitor;
    final VerdictWriter writer;
    final CallMeter meter;
    final Task.@Nullable KeyWatcher watcher;
    /** Null unless the call has steps or can be resumed. */
    final @Nullable AttemptJournal journal;

    private final List<Call> calls;
    private final Executor workers;

    private State state = State.RUNNING;
    private boolean endRequested;
    private volatile @Nullable TryRunner latestTry;
    private volatile Outcome.@Nullable Pending pending;

    Execution(ClaimContext context, StepContext steps, Executor workers, List<Call> calls, Task task) {
        this.context = context;
        this.workers = workers;
        this.calls = calls;
        this.call = calls.get(0);
        this.mode = task.mode();
        this.store = context.storeFor(call.kind(), task);
        this.journal = journalOf(steps, task);
        this.acquirer = new ClaimAcquirer(context, store, claimRequest(task.resumption()));
        this.log = new AttemptLog(call, journal != null && journal.hasSteps() ? new AttemptSteps(journal) : null);
        this.monitor = new AttemptMonitor(this);
        this.watcher = task.keyWatcher();
        this.writer = new VerdictWriter(context, log, acquirer.placeholders(), journal, watcher);
        this.meter = new CallMeter(context, call.operation(), calls.size(), task.isMetered());
    }

    /** Returns true if {@link #run} may be called again, because this attempt waits for a retry of these very calls. */
    synchronized boolean beginRetry(List<Call> retry, Task.Mode retryMode) {
        return calls.equals(retry) && mode == retryMode && move(State.TRIED, State.RUNNING);
    }

    Task task() {
        return requireNonNull(latestTry).task;
    }

    synchronized boolean hasEnded() {
        return state == State.ENDED;
    }

    synchronized boolean isOpen() {
        return (state == State.TRIED || state == State.PENDING) && !endRequested;
    }

    /** Claims the key, unless this attempt already holds it, and makes one try. */
    Outcome run(Task task) {
        State next = State.TRIED;
        try {
            TryRunner runner = new TryRunner(this, task);
            latestTry = runner;
            Outcome outcome = runner.run();
            if (!runner.hasClaimed()) {
                move(State.RUNNING, State.ENDED);
                finish(Reply.NO_RESULT, outcome);
            } else if (outcome instanceof Outcome.Pending work) {
                CompletableFuture<Outcome> resolved = new CompletableFuture<>();
                Outcome.Pending once = new Outcome.Pending(work.end(), () -> resolve(work, resolved));
                pending = once;
                next = State.PENDING;
                return once;
            }
            return outcome;
        } finally {
            leaveRunning(next);
        }
    }

    /** Ends the attempt now if its work has ended, and otherwise when it has. With null, the task's own reply counts. */
    void end(@Nullable Reply reply) {
        State before;
        synchronized (this) {
            before = state;
            if (endRequested && before != State.TRIED) {
                return;
            }
            endRequested = true;
            move(State.TRIED, State.ENDED);
        }
        if (before == State.TRIED) {
            finish(reply, null);
        } else if (before == State.PENDING) {
            resolveOnWorker();
        }
    }

    void abandon() {
        if (move(State.PENDING, State.ENDED)) {
            ClaimHandle handle = requireNonNull(log.handle());
            LOG.log(
                    Level.WARNING,
                    () -> handle.first().label()
                            + " has not ended, and Idem cannot see when it does, so its key will be in doubt");
            handle.close(null);
            acquirer.placeholders().end(true);
            meter.ended(null);
        }
    }

    /** The first thread to ask gets the outcome of pending work, and any other waits for that. */
    private Outcome resolve(Outcome.Pending work, CompletableFuture<Outcome> resolved) {
        Throwable unused = Futures.failureOf(work.end());
        boolean first;
        synchronized (this) {
            first = !resolved.isDone() && move(State.PENDING, State.RUNNING);
            if (!first && state == State.ENDED) {
                resolved.complete(new Outcome.Threw(new CancellationException("The attempt was abandoned"), false));
            }
        }
        if (first) {
            try {
                resolved.complete(work.outcome().get());
            } catch (RuntimeException | Error e) {
                resolved.complete(new Outcome.Threw(e, false));
            } finally {
                leaveRunning(State.TRIED);
            }
        }
        return resolved.join();
    }

    private void resolveOnWorker() {
        CompletableFuture<?> unused = requireNonNull(pending).result(workers);
    }

    /** Carries out an end that was asked for while the state was RUNNING. */
    private void leaveRunning(State next) {
        boolean endIsDue;
        synchronized (this) {
            endIsDue = move(State.RUNNING, next) && endRequested;
        }
        if (endIsDue && next == State.PENDING) {
            resolveOnWorker();
        } else if (endIsDue) {
            end(null);
        }
    }

    private synchronized boolean move(State from, State to) {
        boolean moves = state == from;
        state = moves ? to : state;
        return moves;
    }

    /**
     * Writes the verdict and reports the call. Even if the task fails to give its reply, the key is not held for ever.
     *
     * @param unclaimed the outcome of a last try that claimed nothing, or null
     */
    private void finish(@Nullable Reply given, @Nullable Outcome unclaimed) {
        Reply reply = Reply.UNKNOWN_ERROR;
        log.endSteps();
        try {
            reply = given != null ? given : requireNonNull(latestTry).ownReply();
        } finally {
            try {
                writer.finish(log.noteReply(reply), mode != Task.Mode.ASYNC, mayAnswerFirst(reply));
            } finally {
                meter.ended(unclaimed);
            }
        }
    }

    /**
     * Returns whether a completion that is lost can at worst leave the key in doubt. Under RERUN, recovery or steps, work could run
     * again after its caller had been told of an outcome, such as a decline, that has left no other trace.
     */
    private boolean mayAnswerFirst(Reply reply) {
        return mode != Task.Mode.BATCH
                && call.kind() != Call.Kind.MESSAGE
                && !task().awaitsCompletion()
                && !call.policy().takesOver()
                && journal == null
                && log.current().hasReturned()
                && !reply.isError();
    }

    private @Nullable AttemptJournal journalOf(StepContext steps, Task task) {
        Policy policy = call.policy();
        if (!policy.hasSteps() && !policy.resumes()) {
            return null;
        }
        if (mode != Task.Mode.BLOCKING || call.kind() == Call.Kind.ARGUMENTS) {
            throw new IllegalStateException(
                    call.operation() + " has steps or is to be resumed, so it must be one blocking call with a key");
        }
        MethodTransaction.Advice advice = task.transactionAdvice();
        if (policy.hasSteps() && context.transactions().isActive() && (advice == null || !advice.suspendsCallers())) {
            throw new IllegalStateException(
                    call.operation() + " has steps, and was called inside a transaction, whose rollback could not"
                            + " undo them. Call it outside any transaction, or from an outbox handler.");
        }
        return new AttemptJournal(context, steps, store, call, task);
    }

    private ClaimRequest claimRequest(Background.@Nullable Resumption resumption) {
        if (resumption != null) {
            Claim left = resumption.claim();
            if (left.hasSteps() != call.policy().hasSteps()) {
                throw new IllegalStateException(
                        call.operation()
                                + " has gained or lost effects = STEPS since the first call with this key, so Idem cannot tell what that call has done");
            }
            return ClaimRequest.toResume(
                    left.by(left.owner(), StoredIds.timesOf(left.times().ttl(), context.settings())),
                    requireNonNull(journal));
        }
        List<Claim> claims = new ArrayList<>(calls.size());
        calls.forEach(each -> claims.add(StoredIds.claimOf(each, context.settings())));
        Policy policy = call.policy();
        boolean batch = mode == Task.Mode.BATCH;
        return new ClaimRequest(
                batch ? ClaimRequest.Kind.BATCH : ClaimRequest.Kind.KEY,
                claims,
                policy.reject() && !batch ? Duration.ZERO : policy.waitFor(),
                policy.reject(),
                policy.sharesResult(),
                policy.takesOver(),
                // Async work may commit on a thread whose transactions are not watched.
                policy.effectsInTransactions() && mode != Task.Mode.ASYNC && store instanceof TransactionalStore,
                Format1Records.of(calls, context.settings()),
                journal);
    }
}
