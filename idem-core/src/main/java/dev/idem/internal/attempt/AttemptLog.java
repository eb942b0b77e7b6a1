package dev.idem.internal.attempt;

import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Verdict;
import dev.idem.internal.steps.AttemptSteps;
import dev.idem.internal.steps.StepRun;
import dev.idem.spi.Call;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.Transactions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * The claims and tries of one attempt, and the answers of its recovery. From them follow whether another try may run, and the
 * verdict on each key.
 */
final class AttemptLog {

    private final Call call;
    private final @Nullable AttemptSteps steps;
    private final List<TryLog> earlier = new ArrayList<>(0);

    /** The keys that were in doubt when they were claimed, each with whether recovery has found its work done. */
    private final Map<Integer, Boolean> inDoubt = new HashMap<>(0);

    private volatile TryLog current;
    private volatile Reply.Kind replied = Reply.Kind.RESULT;
    private volatile @Nullable ClaimHandle handle;

    AttemptLog(Call call, @Nullable AttemptSteps steps) {
        this.call = call;
        this.steps = steps;
        this.current = new TryLog(call);
    }

    TryLog current() {
        return current;
    }

    /** Returns the steps of the current try, or null if the work has none. */
    @Nullable
    StepRun stepsOfTry(Task task) {
        AttemptSteps own = steps;
        return own == null ? null : current.steps(() -> own.nextRun(task));
    }

    void endSteps() {
        if (steps != null) {
            steps.end();
        }
    }

    boolean stepIsRunning() {
        return steps != null && steps.stepIsRunning();
    }

    /**
     * Begins a new try while the key is held by a lease. The record is then outside the method's transaction, and cannot show
     * whether the previous try has committed. If it may have, this throws the previous try's exception again, since retry
     * advice would otherwise do the work twice. That exception may be a checked one, since a transaction hook that is
     * written in Kotlin can throw any.
     */
    @SuppressWarnings("unchecked")
    <E extends Throwable> void nextTryUnderLease() throws E {
        Throwable failure = current.failure();
        if (failure != null
                && current.failedAfterCommitWasSent()
                && current.facts(false).verdict() != Verdict.FREE) {
            throw (E) failure;
        }
        nextTry();
    }

    /**
     * Returns the previous try's exception if its record was in a transaction and the method must not run again. Either
     * the result is committed, or the caller's transaction accepts no more statements, so that no claim can be made.
     */
    @Nullable
    Throwable failureThatEndsRetries(Transactions transactions) {
        return current.isInCallersTransaction() && transactions.isAborted()
                ? current.failure()
                : current.failureAfterCommittedResult();
    }

    /** Begins a new try, unless the current one has not started yet. */
    private void nextTry() {
        if (current.hasStarted()) {
            current.leftTransactionAdvice();
            earlier.add(current);
            current = new TryLog(call);
        }
    }

    /** Notes what the caller is told, and returns the bytes that a repeat may be given, or null. */
    byte @Nullable [] noteReply(Reply reply) {
        replied = reply.kind();
        if (reply.kind() == Reply.Kind.INVALID_BEFORE_WORK || reply.kind() == Reply.Kind.INVALID_DURING_WORK) {
            current.rejectedInput(reply.kind() == Reply.Kind.INVALID_BEFORE_WORK);
        }
        if (reply.isError()) {
            // An error that came after the work had succeeded, such as one in rendering, says nothing about the work.
            return current.hasThrown() ? reply.bytes() : null;
        }
        // If the method threw, the result is a fallback's. Only a client's key keeps that, as it keeps any error
        // response.
        return current.hasThrown() && !call.kind().chosenByClient() ? null : reply.bytes();
    }

    /** Returns the claims of the latest try that made any, or null. */
    @Nullable
    ClaimHandle handle() {
        return handle;
    }

    void claimed(ClaimHandle claims) {
        handle = claims;
        nextTry();
        for (ClaimHandle.Key key : claims.keys()) {
            if (key.takenOver()) {
                inDoubt.put(key.index(), false);
            }
        }
    }

    boolean wasInDoubt(int index) {
        return inDoubt.containsKey(index);
    }

    /** Notes that the work for a key is known to be done, or that it is to run as if the key were new. */
    void resolved(int index, boolean done) {
        inDoubt.compute(index, (unused, before) -> done ? Boolean.TRUE : null);
    }

    /** Returns the verdict on each key. A transaction that is still open is taken to commit. */
    IntFunction<Verdict> verdicts() {
        if (steps != null) {
            Verdict ofSteps = verdictOf(steps);
            return index -> ofSteps;
        }
        Verdict last = current.facts(replied.blamesCaller()).verdict();
        Verdict before = verdictOfEarlierTries();
        IntFunction<@Nullable Verdict> items = current.itemVerdicts();
        return index -> {
            Boolean done = inDoubt.get(index);
            if (done != null) {
                return done ? Verdict.KEEP : Verdict.DOUBT;
            }
            Verdict verdict = Objects.requireNonNullElse(items.apply(index), last);
            // The last try decides, but it cannot free a key on which an earlier try may have had an effect.
            return verdict == Verdict.FREE ? before : verdict;
        };
    }

    /** The journal holds all that any try has done, so the transactions that were seen, and the earlier tries, add nothing. */
    private Verdict verdictOf(AttemptSteps own) {
        TryFacts facts = current.facts(replied.blamesCaller());
        boolean handled = current.hasReturned() && current.itemVerdicts().apply(0) == null;
        boolean isFinal = current.hasThrown()
                && (facts.callerError()
                        || facts.rule() == Policy.Rule.KEEP
                        || own.isFinalFailureOfStep(current.failure()));
        return own.verdict(current.stepsIfAsked(), handled, isFinal ? current.failure() : null, facts.rule(), replied);
    }

    private Verdict verdictOfEarlierTries() {
        Throwable last = current.failure();
        Verdict verdict = Verdict.FREE;
        for (int i = earlier.size() - 1; i >= 0 && verdict == Verdict.FREE; i--) {
            // Only the last failure has a reply. If that blames the caller, so would one to an earlier failure of its
            // class.
            Throwable failure = earlier.get(i).failure();
            boolean alike = last != null && failure != null && failure.getClass() == last.getClass();
            verdict = earlier.get(i).facts(replied.blamesCaller() && alike).verdict();
        }
        return verdict;
    }
}
