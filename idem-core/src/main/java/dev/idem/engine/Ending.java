package dev.idem.engine;

import dev.idem.IdemException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes one attempt's verdict: in its transaction, at once, or when its caller's transaction has ended. */
final class Ending {
    private static final Logger LOG = System.getLogger(Ending.class.getName());

    final Bracket transaction;

    /** Whether the work is part of whatever transaction this thread's caller has. */
    boolean followsCallers = true;

    /** The end of a caller's transaction that is not on the thread that ends this attempt. */
    @Nullable
    CompletableFuture<Fate> callersEnd;

    private final Engine engine;
    private final Call call;
    private final Held hold;
    private final Evidence evidence;

    Ending(Engine engine, Call call, Held hold, Evidence evidence, @Nullable OwnTransaction open) {
        this.engine = engine;
        this.call = call;
        this.hold = hold;
        this.evidence = evidence;
        this.transaction = new Bracket(open, hold.claim(), evidence, this::requireClaim);
    }

    boolean isInCallers() {
        return callersEnd != null || (followsCallers && engine.transactions.isActive());
    }

    /** Keeps an eye on this thread's transaction, for work that is going to end on another. */
    void leaveThread() {
        CompletableFuture<Fate> end = new CompletableFuture<>();
        // A rollback on this thread does not undo what the work does on another.
        if (followsCallers
                && engine.transactions.watchCurrent(
                        watcher(fate -> end.complete(fate == Fate.COMMITTED ? fate : Fate.UNKNOWN)))) {
            callersEnd = end;
        }
        followsCallers = false;
    }

    void write(byte @Nullable [] bytes) {
        if (evidence.reached == Evidence.Reached.NO_ANSWER) {
            transaction.rollback();
        }
        byte[] result = storable(bytes);
        if (transaction.joined) {
            endInTransaction(result);
        } else {
            endAlone(result);
        }
    }

    Transactions.Watcher watcher(Consumer<Fate> ended) {
        return new Transactions.Watcher(this::requireClaim, ended);
    }

    /** Stops a commit by a worker that was away for so long that another has taken over. */
    private void requireClaim() {
        if (call.policy().takesOver() && !hold.claim().joined() && !hold.confirm()) {
            throw new IdemException.InProgress(call.operation());
        }
    }

    private void endAlone(byte[] result) {
        transaction.leaveUnused();
        Consumer<Fate> later = fate -> {
            evidence.enclosing = evidence.enclosing == Fate.NONE ? fate : evidence.enclosing;
            hold.writeAlone(verdict(), result);
        };
        Verdict hoped = evidence.verdictIfCommitted();
        CompletableFuture<Fate> awaited = callersEnd;
        if (awaited != null && hoped != Verdict.FREE) {
            CompletableFuture<?> unused = awaited.thenAcceptAsync(
                    fate -> {
                        // Only a reactive transaction says this, and it spans the work on every thread.
                        evidence.elsewhere &= fate != Fate.ROLLED_BACK;
                        later.accept(fate);
                    },
                    awaited.isDone() ? Runnable::run : engine.workers());
        } else if (!followsCallers || hoped == Verdict.FREE || !engine.transactions.watchCurrent(watcher(later))) {
            hold.writeAlone(verdict(), result);
        } else if (hoped == Verdict.KEEP) {
            hold.keepForThisThread(result);
        }
    }

    /** Writes what will be true if the transaction commits. If it does not, the record goes with it. */
    private void endInTransaction(byte[] result) {
        boolean last = transaction.open != null && !transaction.open.withinCallers();
        boolean kept = false;
        try {
            evidence.enclosing = Fate.COMMITTED;
            Verdict verdict = last ? verdict() : evidence.verdict();
            hold.writeJoined(verdict, result);
            transaction.commit();
            kept = last && verdict == Verdict.KEEP && evidence.enclosing == Fate.COMMITTED;
        } catch (RuntimeException e) {
            // The method's own failure says more than that of a write to the transaction that it broke.
            boolean writeFailed = transaction.open != null || !last;
            transaction.rollback();
            if (evidence.reached != Evidence.Reached.THREW || !writeFailed) {
                throw e;
            }
        } finally {
            transaction.rollback();
            hold.end(kept ? result : null);
        }
    }

    private Verdict verdict() {
        Verdict verdict = evidence.verdict();
        if (verdict == Verdict.DOUBT) {
            LOG.log(
                    Level.WARNING,
                    () -> hold.claim().label() + " is in doubt: it failed and may have taken effect"
                            + (evidence.failure == null
                                    ? "."
                                    : ". If " + evidence.failure.getClass().getName()
                                            + " means that nothing happened, name it in retryOn."));
            engine.observers.happened(Observer.Event.IN_DOUBT, hold.claim().label());
        }
        return verdict;
    }

    private byte[] storable(byte @Nullable [] bytes) {
        if (bytes != null && bytes.length > engine.settings().maxResultSize()) {
            LOG.log(
                    Level.WARNING,
                    () -> "The result of " + hold.claim().label() + " is over the max result size, at " + bytes.length
                            + " bytes. Repeats will be refused as duplicates.");
            return Hold.NO_RESULT;
        }
        return bytes == null
                ? Hold.NO_RESULT
                : engine.settings().seal().close(hold.claim().id(), bytes);
    }
}
