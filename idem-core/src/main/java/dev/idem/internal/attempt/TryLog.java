package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.internal.claim.Verdict;
import dev.idem.internal.steps.StepRun;
import dev.idem.internal.support.Causes;
import dev.idem.internal.support.SqlFailures;
import dev.idem.spi.Call;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.Policy;
import dev.idem.spi.Policy.Rule;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.TransactionOutcome;
import java.util.BitSet;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Collects the facts of one try at the work. Retry advice makes several tries in one attempt, and each has a log of its own.
 *
 * <p>Design note. The work's thread and the threads that end its transactions write to the log one after the other, so
 * its fields are only volatile. The exception is {@link #innerTransactionEnded}. The verdict is computed from an {@link TryFacts}, which is a snapshot.
 */
final class TryLog {

    private final Call call;
    private final AtomicReference<@Nullable DownstreamKeys> downstream = new AtomicReference<>();

    private volatile @Nullable StepRun steps;
    private volatile TryFacts.Progress progress = TryFacts.Progress.NOT_STARTED;
    private volatile Rule resultRule = Rule.NONE;
    private volatile @Nullable Throwable failure;
    /** The last exception of this try, even one that advice threw before the method had started. */
    private volatile @Nullable Throwable lastError;

    /** The method's exception, if the framework is going to throw the failure of a stopped commit in its place. */
    private volatile @Nullable Throwable maskedFailure;

    private volatile @Nullable Throwable failureAfterCommittedResult;
    private volatile @Nullable MethodTransaction own;
    private volatile boolean ownTransaction;
    private volatile boolean joinedCallers;
    private final BitSet unhandledItems = new BitSet(0);
    private volatile int failedItem = -1;
    private volatile boolean gaveResult;
    private volatile boolean doneInOwnTransaction;
    private volatile boolean unseenWork;
    private volatile boolean enclosingSpansThreads;

    /** Null if the work is in no transaction. */
    private volatile @Nullable CompletableFuture<TransactionOutcome> enclosing;

    private volatile TransactionOutcome inner = TransactionOutcome.NONE;
    private final AtomicInteger unknownInnerCommits = new AtomicInteger();

    TryLog(Call call) {
        this.call = call;
    }

    /** Each try starts with no requests sent, so that a retry may send each again under the key that it had. */
    DownstreamKeys downstreamKeys(UnaryOperator<String> derivedKey) {
        return requireNonNull(downstream.updateAndGet(known -> known != null ? known : new DownstreamKeys(derivedKey)));
    }

    synchronized StepRun steps(Supplier<StepRun> first) {
        StepRun run = Objects.requireNonNullElseGet(steps, first);
        steps = run;
        return run;
    }

    @Nullable
    StepRun stepsIfAsked() {
        return steps;
    }

    boolean hasStarted() {
        return progress != TryFacts.Progress.NOT_STARTED;
    }

    boolean hasReturned() {
        return progress == TryFacts.Progress.RETURNED;
    }

    /** Returns whether the method gave a result, even if its commit then failed. */
    boolean gaveResult() {
        return gaveResult;
    }

    void methodReturned() {
        gaveResult = true;
    }

    boolean hasThrown() {
        return progress == TryFacts.Progress.THREW;
    }

    @Nullable
    Throwable failure() {
        return failure;
    }

    @Nullable
    Throwable lastError() {
        return lastError;
    }

    /** Returns whether the failure says that a call further in is going to be resumed. Only such a refusal has a cause. */
    boolean goesOnFurtherIn() {
        return failure != null
                && Causes.of(failure, IdemException.InProgress.class).anyMatch(refusal -> refusal.getCause() != null);
    }

    void started() {
        if (!hasStarted()) {
            progress = TryFacts.Progress.UNFINISHED;
        }
    }

    /** Notes a result. If the method has thrown, the result is a fallback's, and the try has still failed. */
    void returned(Rule rule) {
        gaveResult = true;
        resultRule = rule;
        if (progress == TryFacts.Progress.UNFINISHED) {
            progress = TryFacts.Progress.RETURNED;
        }
    }

    /** Notes that recovery has found the result, after the work had failed on a unique index. */
    void recovered() {
        progress = TryFacts.Progress.RETURNED;
    }

    /** Notes an item that the work, though it returned, reported as not handled. */
    void leftUnhandled(int item) {
        unhandledItems.set(item);
    }

    /** Notes the item of a batch that the failure names, or -1. */
    void failedAt(int item) {
        failedItem = item;
    }

    /** A failure before the method has started, as when its transaction cannot begin, changes nothing. */
    void threw(Throwable thrown) {
        lastError = thrown;
        if (hasStarted()) {
            progress = TryFacts.Progress.THREW;
            resultRule = Rule.NONE;
            failure = thrown;
        }
    }

    /** Notes the exception of a hook that ran after the record and the result had committed. The try has still succeeded. */
    void failedAfterCommittedResult(Throwable thrown) {
        failureAfterCommittedResult = thrown;
    }

    @Nullable
    Throwable failureAfterCommittedResult() {
        return failureAfterCommittedResult;
    }

    /**
     * Notes that the attempt's own write has stopped the commit. A transaction commits after a checked exception too, and
     * the framework then throws the commit's failure in place of the method's.
     */
    void stoppedCommit(RuntimeException reason) {
        Throwable thrown = failure;
        if (thrown != null && !thrown.equals(reason)) {
            thrown.addSuppressed(reason);
            maskedFailure = thrown;
        }
    }

    /** Returns the method's exception if the one given is only what a {@linkplain #stoppedCommit stopped commit} caused. */
    Throwable unmask(Throwable thrown) {
        return Objects.requireNonNullElse(maskedFailure, thrown);
    }

    /** Notes that the work goes on after the method has returned. Its own blocking transaction covers none of that. */
    void goesOnElsewhere(boolean inContext) {
        unseenWork = !doneInOwnTransaction && (!inContext || enclosing != null);
    }

    /** Notes that the method's future was done before its own transaction ended, so that transaction covers all the work. */
    void doneInOwnTransaction() {
        doneInOwnTransaction = true;
    }

    /**
     * Frees the key of work that returned only to turn its input down, unless it is seen to have written.
     *
     * @param knownBefore whether the input was known to be bad before the work began, so that its own commit proves nothing
     */
    void rejectedInput(boolean knownBefore) {
        boolean innerCommit = inner.mayHaveCommitted() || unknownInnerCommits.get() > 0;
        if (hasReturned() && !innerCommit && (knownBefore || !ownTransaction)) {
            resultRule = Rule.FREE;
        }
    }

    /** Notes the blocking transaction that the method runs in, which is a caller's if {@code view} is null. */
    void runsIn(CompletableFuture<TransactionOutcome> end, @Nullable MethodTransaction view) {
        enclosing = end;
        own = view;
        ownTransaction = view != null;
        joinedCallers = view != null && !view.isNew();
    }

    void runsInReactive(CompletableFuture<TransactionOutcome> end, boolean methodsOwn) {
        enclosing = end;
        ownTransaction = methodsOwn;
        enclosingSpansThreads = true;
    }

    /** If the method has left its caller's transaction unable to commit, that transaction is as good as rolled back. */
    void leftTransactionAdvice() {
        MethodTransaction view = own;
        own = null;
        CompletableFuture<TransactionOutcome> open = openTransaction();
        if (view != null && open != null && joinedCallers && view.isRollbackOnly()) {
            open.complete(TransactionOutcome.ROLLED_BACK);
        }
    }

    /** The children of a coroutine may end their transactions at the same time. */
    synchronized void innerTransactionEnded(TransactionOutcome outcome) {
        if (outcome == TransactionOutcome.UNKNOWN) {
            unknownInnerCommits.incrementAndGet();
        } else {
            inner = inner.and(outcome);
        }
    }

    /** Drops the transactions and requests of a recover method, which are no part of the work. */
    void forgetRecovery() {
        downstream.set(null);
        inner = TransactionOutcome.NONE;
        unknownInnerCommits.set(0);
    }

    /** Returns whether a joined record is known to outlast this try, committed or in a caller's transaction that goes on. */
    boolean leavesItsRecord() {
        TransactionOutcome outcome = enclosingOutcome();
        return outcome == TransactionOutcome.COMMITTED || (joinedCallers && outcome == TransactionOutcome.ROLLED_BACK);
    }

    /** Returns whether the try has failed only in or after the commit of the method's own transaction, so that its rows may stand. */
    boolean failedAfterCommitWasSent() {
        TransactionOutcome outcome = enclosingOutcome();
        return hasThrown()
                && ownTransaction
                && !isInCallersTransaction()
                && (outcome == TransactionOutcome.UNKNOWN || (gaveResult && outcome == TransactionOutcome.COMMITTED));
    }

    boolean isInCallersTransaction() {
        return joinedCallers || openTransaction() != null;
    }

    /** Returns the end of the enclosing transaction if it is still to come, or null. */
    @Nullable
    CompletableFuture<TransactionOutcome> openTransaction() {
        CompletableFuture<TransactionOutcome> end = enclosing;
        return end == null || end.isDone() ? null : end;
    }

    /** Returns how the enclosing transaction ended. While it is open, it is taken to commit. */
    TransactionOutcome enclosingOutcome() {
        CompletableFuture<TransactionOutcome> end = enclosing;
        TransactionOutcome outcome = end == null ? TransactionOutcome.NONE : end.getNow(TransactionOutcome.COMMITTED);
        return outcome == TransactionOutcome.UNKNOWN && SqlFailures.refusesCommit(failure)
                ? TransactionOutcome.ROLLED_BACK
                : outcome;
    }

    /** Returns the verdicts on those items of a batch that the work itself has spoken of, and null for the others. */
    IntFunction<@Nullable Verdict> itemVerdicts() {
        TransactionOutcome outcome =
                ownTransaction ? enclosingOutcome() : enclosingOutcome().and(innerOutcome());
        boolean partialWorkStands = outcome == TransactionOutcome.NONE || outcome == TransactionOutcome.COMMITTED;
        int failed = partialWorkStands ? failedItem : -1;

        return index -> {
            if (failed >= 0 && index != failed) {
                return index < failed ? Verdict.KEEP : Verdict.FREE;
            }
            return unhandledItems.get(index) ? Verdict.FREE : null;
        };
    }

    TryFacts facts(boolean blamedOnCaller) {
        Throwable thrown = failure;
        Policy policy = call.policy();
        boolean callerError = blamedOnCaller
                && thrown != null
                && Causes.of(thrown, IdemException.class).findAny().isEmpty();
        return new TryFacts(
                progress,
                thrown == null || resultRule != Rule.NONE ? resultRule : policy.ruleFor(thrown),
                callerError,
                enclosingOutcome(),
                ownTransaction,
                innerOutcome(),
                unseenWork && !enclosingSpansThreads,
                // A stored in-progress would be replayed for ever, and a new key might begin the work again.
                call.kind().chosenByClient() && !goesOnFurtherIn(),
                policy.recovers(),
                policy.effectsInTransactions());
    }

    /** Combines the inner transactions. The exception of the work can explain one commit of unknown outcome, but no more. */
    private TransactionOutcome innerOutcome() {
        int unknown = unknownInnerCommits.get();
        if (unknown == 0) {
            return inner;
        }
        boolean refused = unknown == 1 && SqlFailures.refusesCommit(failure);
        return inner.and(refused ? TransactionOutcome.ROLLED_BACK : TransactionOutcome.UNKNOWN);
    }
}
