package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.Attempt;
import dev.idem.IdemException;
import dev.idem.Work;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One attempt. An adapter calls {@link #run}, turns the outcome into bytes, and ends it with {@link #succeed} or {@link
 * #fail}, all on one thread. If the record is in the method's own transaction, that stays open until the end.
 */
public final class Execution implements Admission, Attempt {

    private static final Logger LOG = System.getLogger(Execution.class.getName());
    private static final ThreadLocal<@Nullable Execution> CURRENT = new ThreadLocal<>();

    private final Engine engine;
    private final Call call;
    private final Held hold;
    private final Evidence evidence;
    private final @Nullable Execution outer = CURRENT.get();

    /** The method's own transaction while it is open. */
    private @Nullable OwnTransaction transaction;

    /** Whether the claim is an uncommitted write that is still to be committed. */
    private boolean joined;

    private boolean followsCallers = true;
    private boolean ended;

    Execution(Engine engine, Call call, Held hold, @Nullable OwnTransaction transaction, boolean takenOver) {
        this.engine = engine;
        this.call = call;
        this.hold = hold;
        this.transaction = transaction;
        this.joined = hold.claim().joined();
        this.evidence = new Evidence(call, takenOver ? Evidence.Reached.NO_ANSWER : Evidence.Reached.NOTHING);
    }

    public static @Nullable Execution current() {
        return CURRENT.get();
    }

    /** Offers a transaction that has just begun on this thread to each attempt and lock that is around it. */
    public static void observe(Consumer<Transactions.Watcher> newTransaction) {
        for (Execution each = CURRENT.get(); each != null; each = each.outer) {
            newTransaction.accept(each.watcher(each.evidence::saw));
        }
        LockScope.observe(newTransaction);
    }

    @Override
    public String derivedKey(String step) {
        if (call.kind() == Call.Kind.ARGUMENTS) {
            throw new IllegalStateException(call.operation() + " is keyed by its arguments, so it has no lasting"
                    + " identity to derive a key from. Give it a key, a token or an Idempotency-Key.");
        }
        if (hold instanceof BatchHold) {
            throw new IllegalStateException(call.operation()
                    + " runs a batch, whose members differ between retries. Derive keys from each element's own id.");
        }
        return Digester.derivedKey(hold.claim().id(), step);
    }

    /** Runs the task, or recovers its result, and ends the method's transaction unless the record needs it. */
    public <E extends Throwable> @Nullable Object run(Task<E> task) throws E {
        if (evidence.reached == Evidence.Reached.NO_ANSWER && task.recover() != null) {
            Optional<?> earlier = requireNonNull(asCurrent(task.recover()));
            if (earlier.isPresent()) {
                return recovered(earlier.get());
            }
            evidence.forgetTransactions();
        }
        evidence.reached = Evidence.Reached.NOTHING;
        if (transaction == null && call.transaction() != null) {
            transaction = call.transaction().get();
        }
        OwnTransaction own = transaction;
        if (own != null) {
            evidence.transactional = own.writes();
            followsCallers = own.withinCallers();
        }
        try {
            Object result = asCurrent(() -> own == null ? task.work().call() : own.run(task.work()));
            afterReturn(own);
            evidence.reached = Evidence.Reached.RETURNED;
            if (task.unless().test(result)) {
                evidence.reached = Evidence.Reached.RETURNED_UNWANTED;
            }
            return result;
        } catch (Throwable thrown) {
            if (evidence.reached == Evidence.Reached.NOTHING) {
                afterThrow(thrown);
                Optional<?> existing = existingRow(task, thrown);
                if (existing.isPresent()) {
                    return recovered(existing.get());
                }
            }
            throw thrown;
        }
    }

    /**
     * Ends an attempt whose {@link #run} returned. If this throws, the caller must not be told of a success.
     *
     * @param result null if it cannot be stored
     */
    public void succeed(byte @Nullable [] result) {
        end(result);
    }

    /**
     * Ends an attempt after a failure of {@link #run}, or of what followed it.
     *
     * @param answer what the caller is told, if that can be told again
     * @param clientError whether that answer blames the request
     */
    public void fail(byte @Nullable [] answer, boolean clientError) {
        evidence.clientError = clientError;
        end(evidence.reached == Evidence.Reached.THREW ? answer : null);
    }

    /** Rolls back, where it still can, work that returned but whose caller is going to be told of a failure. */
    public void abort() {
        if (!ended && evidence.reached != Evidence.Reached.THREW) {
            rollback();
        }
    }

    /** Returns whether what the work did before it threw is known to stand. */
    boolean partialWorkStands() {
        return evidence.partialWorkStands();
    }

    private <T, E extends Throwable> @Nullable T asCurrent(Work<T, E> work) throws E {
        CURRENT.set(this);
        try {
            return work.call();
        } finally {
            CURRENT.set(outer);
        }
    }

    private Object recovered(Object result) {
        evidence.forgetTransactions();
        evidence.reached = Evidence.Reached.RETURNED;
        followsCallers = false;
        return result;
    }

    private void afterReturn(@Nullable OwnTransaction own) {
        if (own == null) {
            return;
        }
        if (!joined || own.isRollbackOnly()) {
            commit();
        } else if (!own.withinCallers()) {
            // The stored result must show what a flush assigns, such as a version.
            try {
                own.flush();
            } catch (RuntimeException e) {
                rollback();
                throw e;
            }
        }
    }

    private void afterThrow(Throwable thrown) {
        evidence.reached = Evidence.Reached.THREW;
        evidence.failure = thrown;
        OwnTransaction own = transaction;
        if (own != null && (own.rollsBackOn(thrown) || own.isRollbackOnly())) {
            rollback();
        } else if (!joined) {
            commit();
        }
    }

    /** Asks the application whether a unique index stopped the work because it was done before. */
    private <E extends Throwable> Optional<?> existingRow(Task<E> task, Throwable thrown) {
        if (task.recover() == null || !Evidence.violatesUniqueIndex(thrown) || joined || inCallersTransaction()) {
            return Optional.empty();
        }
        try {
            return requireNonNull(asCurrent(task.recover()));
        } catch (Throwable e) {
            LOG.log(Level.WARNING, "The recovery of " + hold.claim().label() + " failed", e);
            return Optional.empty();
        }
    }

    private boolean inCallersTransaction() {
        return followsCallers && engine.transactions.watchCurrent(Transactions.Watcher.IDLE);
    }

    private void commit() {
        OwnTransaction own = transaction;
        if (own == null) {
            return;
        }
        boolean doomed = own.isRollbackOnly();
        if (own.writes() && !own.withinCallers() && !doomed) {
            try {
                requireClaim();
            } catch (RuntimeException e) {
                rollback();
                throw e;
            }
        }
        transaction = null;
        joined &= !doomed;
        try {
            own.commit();
        } finally {
            if (own.writes() && (doomed || !own.withinCallers())) {
                evidence.enclosing = doomed ? Fate.ROLLED_BACK : own.fate();
            }
        }
    }

    private void rollback() {
        OwnTransaction own = transaction;
        if (own == null) {
            return;
        }
        transaction = null;
        joined &= !own.writes();
        if (own.writes()) {
            evidence.enclosing = Fate.ROLLED_BACK;
        }
        try {
            own.rollback();
        } catch (RuntimeException e) {
            // No commit was sent, so the database will drop the writes. The first failure is the one to report.
            LOG.log(Level.WARNING, "The rollback of " + hold.claim().label() + " failed", e);
        }
    }

    /** Stops a commit by a worker that was away for so long that another has taken over. */
    private void requireClaim() {
        if (call.policy().takesOver() && !hold.claim().joined() && !hold.confirm()) {
            throw new IdemException.InProgress(call.operation());
        }
    }

    private void end(byte @Nullable [] bytes) {
        if (ended) {
            return;
        }
        if (evidence.reached == Evidence.Reached.NO_ANSWER) {
            rollback();
        }
        ended = true;
        byte[] result = storable(bytes);
        engine.report(call.operation(), "executed");
        if (joined) {
            endInTransaction(result);
            return;
        }
        // Only a recovery leaves the transaction of a leased claim open, and that wrote nothing.
        OwnTransaction unused = transaction;
        if (unused != null) {
            transaction = null;
            Seat.leave(unused, true);
        }
        Consumer<Fate> later = fate -> {
            evidence.enclosing = evidence.enclosing == Fate.NONE ? fate : evidence.enclosing;
            hold.writeAlone(verdict(), result);
        };
        Verdict hoped = evidence.verdictIfCommitted();
        if (!followsCallers || hoped == Verdict.FREE || !engine.transactions.watchCurrent(watcher(later))) {
            hold.writeAlone(verdict(), result);
        } else if (hoped == Verdict.KEEP) {
            hold.keepForThisThread(result);
        }
    }

    /** Writes what will be true if the transaction commits. If it does not, the record goes with it. */
    private void endInTransaction(byte[] result) {
        boolean last = transaction != null && !transaction.withinCallers();
        boolean kept = false;
        try {
            evidence.enclosing = Fate.COMMITTED;
            Verdict verdict = last ? verdict() : evidence.verdict();
            hold.writeJoined(verdict, result);
            commit();
            kept = last && verdict == Verdict.KEEP && evidence.enclosing == Fate.COMMITTED;
        } catch (RuntimeException e) {
            // The method's own failure says more than that of a write to the transaction that it broke.
            boolean writeFailed = transaction != null || !last;
            rollback();
            if (evidence.reached != Evidence.Reached.THREW || !writeFailed) {
                throw e;
            }
        } finally {
            rollback();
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
        return bytes == null ? Hold.NO_RESULT : bytes;
    }

    private Transactions.Watcher watcher(Consumer<Fate> ended) {
        return new Transactions.Watcher(this::requireClaim, ended);
    }
}
