package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.internal.claim.ClaimAcquirer.Placement;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Verdict;
import dev.idem.internal.steps.CrashPoint;
import dev.idem.internal.steps.StepRun;
import dev.idem.internal.support.Futures;
import dev.idem.internal.support.SqlFailures;
import dev.idem.spi.CallContext;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.store.Claim;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Makes one try of an attempt. It claims the keys, inside the work's transaction where it can, asks recovery about keys
 * that were in doubt, and runs the work. It never throws: whatever happens is its {@link Outcome}.
 */
final class TryRunner {

    private static final Logger LOG = System.getLogger(TryRunner.class.getName());

    private final Execution attempt;
    private final AttemptLog log;
    final Task task;

    /** The claim of the previous try, if its transaction has left the record in the store. */
    private @Nullable Claim earlierClaim;

    /** Null until this try holds its claims. */
    private @Nullable ClaimHandle handle;

    private Placement placement = Placement.NO_TRANSACTION;
    private boolean lastPollClaimedNothing;

    /** Why the last poll failed. On a broken connection the rollback fails too, and its exception would hide this one. */
    private @Nullable RuntimeException pollFailure;

    /** What the work returned or recovery found, once either has. */
    private Outcome.@Nullable Returned result;

    private @Nullable Reply replyToResult;
    private @Nullable Throwable failure;

    TryRunner(Execution attempt, Task task) {
        this.attempt = attempt;
        this.log = attempt.log;
        this.task = task;
    }

    boolean hasClaimed() {
        return handle != null;
    }

    Outcome run() {
        try {
            return requireNonNull(CallContext.current().with(attempt.monitor).run(this::claimAndWork));
        } catch (Throwable thrown) {
            if (hasClaimed()) {
                return afterFailure(thrown);
            }
            if (thrown instanceof IdemException.StoreUnavailable
                    && attempt.call.policy().resumes()) {
                String warning =
                        " If the call reached the store despite this error, it may still be finished in the background.";
                return new Outcome.Refused(
                        new IdemException.StoreUnavailable(thrown.getMessage() + warning, thrown.getCause()), 0);
            }
            return thrown instanceof IdemException refusal
                    ? new Outcome.Refused(refusal, attempt.acquirer.blockedAt())
                    : new Outcome.Threw(thrown, false);
        }
    }

    /** Returns the task's own reply to the outcome of this try. */
    Reply ownReply() {
        return failure != null
                ? task.replyToFailure(failure)
                : Objects.requireNonNullElse(replyToResult, Reply.NO_RESULT);
    }

    private Outcome claimAndWork() throws Throwable {
        ClaimHandle earlier = log.handle();
        if (earlier != null && !earlier.isJoined()) {
            // A lease outlasts a try, so a retry still has it.
            handle = earlier;
            log.nextTryUnderLease();
            runAdvised(() -> work(null));
        } else {
            Throwable last = earlier == null ? null : log.failureThatEndsRetries(attempt.context.transactions());
            if (last != null) {
                handle = earlier;
                throw last;
            }
            earlierClaim = earlier != null && log.current().leavesItsRecord() ? earlier.first() : null;
            byte[] stored = attempt.acquirer.pollUntilDecided(() -> runAdvised(this::pollAndWork));
            if (stored != null) {
                return new Outcome.Replayed(stored);
            }
        }
        Object value = result == null ? null : result.result();
        if (value instanceof Task.Async async) {
            log.current().goesOnElsewhere(async.inContext());
            CompletableFuture<?> end = Futures.follow(async.end(), thrown -> attempt.monitor.workReturned());
            return new Outcome.Pending(end, () -> afterAsyncEnd(async));
        }
        return hasClaimed() ? returned(value) : new Outcome.Returned(null);
    }

    /** Makes one poll of the store, and runs the work if that gets the keys. */
    private @Nullable Object pollAndWork() throws Throwable {
        boolean mayJoin = attempt.mode != Task.Mode.ASYNC
                && !attempt.call.policy().hasSteps()
                && attempt.store instanceof TransactionalStore;
        Object callersTransaction = mayJoin ? attempt.context.joinableTransaction(attempt.store) : null;
        MethodTransaction.Advice advice = mayJoin ? task.transactionAdvice() : null;
        if (advice == null) {
            placement = callersTransaction == null ? Placement.NO_TRANSACTION : Placement.CALLERS_TRANSACTION;
            return poll() ? work(null) : null;
        }
        lastPollClaimedNothing = false;
        attempt.monitor.expectOwnTransaction();
        try {
            return advice.around(own -> {
                placement = placementIn(own, callersTransaction);
                if (poll()) {
                    return work(own);
                }
                // An exception here would roll back, which clears a persistence context that outlives the transaction.
                own.leaveUnused();
                return null;
            });
        } catch (RuntimeException e) {
            if (!lastPollClaimedNothing) {
                throw pollFailure != null ? pollFailure : e;
            }
            LOG.log(Level.DEBUG, "An unused transaction failed to end", e);
            return null;
        }
    }

    private Placement placementIn(MethodTransaction own, @Nullable Object callersTransaction) {
        Object current = attempt.context.joinableTransaction(attempt.store);
        // If the store still sees the caller's transaction, the method's new one must be on another database.
        if (current == null || (own.isNew() && current.equals(callersTransaction))) {
            return Placement.NO_TRANSACTION;
        }
        return own.isNew() ? Placement.NEW_TRANSACTION : Placement.CALLERS_TRANSACTION;
    }

    private boolean poll() {
        ClaimHandle claimed;
        try {
            claimed = attempt.acquirer.poll(
                    placement, earlierClaim, claim -> attempt.writer.foresee(claim, task.foreseenResult()));
        } catch (RuntimeException e) {
            pollFailure = e;
            throw e;
        }
        lastPollClaimedNothing = claimed == null;
        if (claimed == null) {
            return false;
        }
        log.claimed(claimed);
        handle = claimed;
        attempt.writer.forgetWrites();
        attempt.meter.claimed(claimed.keys().size());
        if (attempt.watcher != null) {
            attempt.watcher.claimed(attempt.monitor);
        }
        attempt.acquirer.placeholders().keepAlive();
        claimed.keepAlive(attempt.call.policy().maxRunTime(), () -> {
            attempt.acquirer.placeholders().end(true);
            attempt.writer.reportExpiry();
            attempt.meter.ended(null);
        });
        return true;
    }

    /** The transaction is given if this runs inside the method's transaction advice. */
    private @Nullable Object work(@Nullable MethodTransaction own) throws Throwable {
        boolean methodIsNext = own != null || !task.reportsTries();
        if (placement == Placement.NEW_TRANSACTION) {
            // The framework calls this back just before the commit, which is how the result commits with the rows.
            attempt.monitor.watchEnclosing(log.current(), own, () -> writeInTransaction(true));
        } else if (methodIsNext || placement == Placement.CALLERS_TRANSACTION) {
            attempt.monitor.watchEnclosing(log.current(), own, attempt.monitor::checkClaim);
        }
        if (attempt.journal != null) {
            attempt.journal.open(requireNonNull(handle));
        }
        List<Integer> newCalls = recoverKeysInDoubt();
        if (newCalls.isEmpty()) {
            return result == null ? null : result.result();
        }
        if (methodIsNext) {
            log.current().started();
        }
        try {
            Object value = task.work(newCalls);
            if (value instanceof Task.Async && attempt.mode != Task.Mode.ASYNC) {
                throw new IllegalStateException("A task whose work returns a Task.Async must have the mode ASYNC");
            }
            if (!(value instanceof Task.Async)) {
                attempt.monitor.workReturned();
                StepRun steps = log.current().hasThrown() ? null : stepsIfStarted();
                if (steps != null && !task.leftUnhandled(0)) {
                    steps.returned();
                }
                log.current().returned(task.ruleFor(value));
                for (int index : newCalls) {
                    if (task.leftUnhandled(index)) {
                        log.current().leftUnhandled(index);
                    }
                }
            }
            result = new Outcome.Returned(value);
            return value;
        } catch (Throwable fromWork) {
            StepRun steps = stepsIfStarted();
            Throwable thrown = steps == null ? fromWork : steps.threw(fromWork);
            log.current().threw(thrown);
            log.current().failedAt(task.indexOfFailure(thrown));
            throw thrown;
        }
    }

    /** Advice such as a circuit breaker may answer without the method, which then says nothing of its steps. */
    private @Nullable StepRun stepsIfStarted() {
        return log.current().hasStarted() ? log.stepsOfTry(task) : null;
    }

    /** Returns the indexes of the calls whose work is still to be done. */
    private List<Integer> recoverKeysInDoubt() throws Throwable {
        List<ClaimHandle.Key> keys = requireNonNull(handle).keys();
        List<Integer> newCalls = new ArrayList<>(keys.size());
        for (ClaimHandle.Key key : keys) {
            Optional<?> recovered = Optional.empty();
            if (log.wasInDoubt(key.index())) {
                recovered = attempt.call.policy().recovers() ? task.recover(key.index()) : recovered;
                log.resolved(key.index(), recovered.isPresent());
                log.current().forgetRecovery();
            }
            if (recovered.isEmpty()) {
                newCalls.add(key.index());
            } else if (attempt.mode != Task.Mode.BATCH) {
                result = new Outcome.Returned(recovered.get());
            }
        }
        return newCalls;
    }

    /** Runs the work with the advice around it, and then does what is due once its own transaction has ended. */
    private @Nullable Object runAdvised(Work<?, Throwable> advised) throws Throwable {
        try {
            advised.call();
        } catch (Throwable thrown) {
            throw hasClaimed() ? noteFailure(log.current().unmask(thrown)) : thrown;
        }
        if (hasClaimed()) {
            log.current().leftTransactionAdvice();
            writeInCallersTransaction();
        }
        return null;
    }

    private Throwable noteFailure(Throwable thrown) {
        TryLog current = log.current();
        current.leftTransactionAdvice();
        // A hook that fails after the commit cannot take back the result that was committed with the rows.
        if (placement != Placement.NEW_TRANSACTION || current.enclosingOutcome() != TransactionOutcome.COMMITTED) {
            current.threw(thrown);
        } else if (current.hasReturned()) {
            current.failedAfterCommittedResult(thrown);
        }
        try {
            writeInCallersTransaction();
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "The failure of the work has broken its caller's transaction too", e);
        }
        return thrown;
    }

    /** This cannot wait for the commit, since a repeat in the same transaction must find the record done. */
    private void writeInCallersTransaction() {
        if (placement == Placement.CALLERS_TRANSACTION
                && log.current().enclosingOutcome() != TransactionOutcome.ROLLED_BACK
                && !attempt.context.transactions().isAborted()) {
            writeInTransaction(false);
        }
    }

    private void writeInTransaction(boolean committing) {
        if (attempt.mode == Task.Mode.BATCH) {
            attempt.writer.writeInTransaction(ClaimHandle.EMPTY_RESULT);
            return;
        }
        if (result != null && !log.current().hasThrown() && log.verdicts().apply(0) == Verdict.KEEP) {
            replyToResult = task.replyToResult(result.result(), committing);
        }
        attempt.writer.writeInTransaction(
                replyToResult == null
                        ? null
                        : Objects.requireNonNullElse(log.noteReply(replyToResult), ClaimHandle.EMPTY_RESULT));
    }

    private Outcome afterAsyncEnd(Task.Async async) {
        TryLog current = log.current();
        current.goesOnElsewhere(async.inContext());
        Throwable thrown = Futures.failureOf(async.end());
        if (thrown != null) {
            current.threw(thrown);
            return afterFailure(thrown);
        }
        try {
            Object value = async.end().join();
            current.returned(task.ruleFor(value));
            return returned(value);
        } catch (RuntimeException | Error e) {
            return threw(e);
        }
    }

    /** The reply is made at once, since advice further out may change the result. */
    private Outcome returned(@Nullable Object value) {
        try {
            if (replyToResult == null && attempt.mode != Task.Mode.BATCH) {
                replyToResult = task.replyToResult(value, false);
            }
            return new Outcome.Returned(value);
        } catch (RuntimeException | Error e) {
            return threw(e);
        }
    }

    private Outcome threw(Throwable thrown) {
        failure = thrown;
        return new Outcome.Threw(
                goesOnAfter(thrown) ? new IdemException.InProgress(attempt.call.operation(), thrown) : thrown,
                log.current().gaveResult());
    }

    /** A caller who got the work's own exception would take it for the end, and might ask for the same under another key. */
    private boolean goesOnAfter(Throwable thrown) {
        if (attempt.journal == null || thrown instanceof CrashPoint.Crash || !attempt.journal.goesOn()) {
            return false;
        }
        byte[] unused = log.noteReply(ownReply());
        return log.verdicts().apply(0) == Verdict.DOUBT || !attempt.journal.withdraw();
    }

    /** If a unique index has stopped the work, this asks recovery whether that is because the work was done before. */
    private Outcome afterFailure(Throwable thrown) {
        TryLog current = log.current();
        if (attempt.mode == Task.Mode.BATCH
                || !attempt.call.policy().recovers()
                || !current.hasThrown()
                || !SqlFailures.violatesUniqueIndex(thrown)
                || current.isInCallersTransaction()) {
            return threw(thrown);
        }
        Optional<?> recovered = Optional.empty();
        try {
            recovered =
                    requireNonNull(CallContext.current().with(attempt.monitor).run(() -> task.recover(0)));
        } catch (Throwable e) {
            LOG.log(
                    Level.WARNING,
                    "The recovery of " + requireNonNull(handle).first().label() + " failed",
                    e);
        }
        if (recovered.isEmpty()) {
            return threw(thrown);
        }
        log.resolved(0, true);
        current.recovered();
        // A reply that was made for the commit that failed belongs to another result.
        replyToResult = null;
        return returned(recovered.get());
    }
}
