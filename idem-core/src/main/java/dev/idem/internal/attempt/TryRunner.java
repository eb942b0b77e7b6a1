package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.internal.TransactionOutcome;
import dev.idem.internal.claim.ClaimAcquirer;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Replay;
import dev.idem.internal.claim.Verdict;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Makes one try of an attempt: it claims the keys, in the method's transaction where it can, and runs the work. */
final class TryRunner<E extends Throwable> {

    /** The parts of the attempt, which outlast each try. */
    record Parts(
            Call call,
            Execution.Mode mode,
            Store store,
            ClaimAcquirer acquirer,
            AttemptLog log,
            AttemptTransactions transactions,
            OutcomeWriter writer,
            CallMeter meter) {}

    private static final Logger LOG = System.getLogger(TryRunner.class.getName());

    private final Parts attempt;
    private final AttemptLog log;
    private final Task<E> task;
    private final ResultEncoder encoder;

    /** Null until this try holds its claims. */
    private @Nullable ClaimHandle handle;

    private ClaimAcquirer.Placement placement = ClaimAcquirer.Placement.ALONE;

    /** Whether the last poll of the store ended with nothing claimed. */
    private boolean polledInVain;

    /** Why the last poll failed, which the failed rollback of a broken connection would hide. */
    private @Nullable RuntimeException pollFailure;

    private boolean hasResult;
    private @Nullable Object result;

    TryRunner(Parts attempt, Task<E> task, ResultEncoder encoder) {
        this.attempt = attempt;
        this.log = attempt.log;
        this.task = task;
        this.encoder = encoder;
    }

    boolean hasClaimed() {
        return handle != null;
    }

    /** Returns the work's result, or else a {@link Replay}, or null for a batch in which nothing is new. */
    @Nullable
    Object run() throws E {
        ClaimHandle earlier = attempt.writer.handle();
        if (earlier != null && !earlier.isJoined()) {
            handle = earlier;
            log.nextTry();
            return finish(() -> work(null));
        }
        ClaimAcquirer acquirer = attempt.acquirer;
        if (earlier != null) {
            acquirer.prepareRetry(log.current().leavesItsRecord() ? earlier.first() : null);
        }
        Replay replay = acquirer.awaitTurn();
        while (replay == null) {
            Object returned = finish(this::claimAndWork);
            if (hasClaimed() || acquirer.isAllDone()) {
                return returned;
            }
            replay = acquirer.answerOrPause();
        }
        return replay;
    }

    private @Nullable Object claimAndWork() throws E {
        boolean mayJoin = attempt.mode != Execution.Mode.ASYNC && attempt.store instanceof TransactionalStore;
        Object callers = mayJoin ? attempt.transactions.joinable(attempt.store) : null;
        Task.TransactionAdvice<E> advice = mayJoin ? task.transactionAdvice() : null;
        if (advice == null) {
            placement = callers == null ? ClaimAcquirer.Placement.ALONE : ClaimAcquirer.Placement.CALLERS_TRANSACTION;
            return claim() ? work(null) : null;
        }
        polledInVain = false;
        attempt.transactions.ownIsBeginning(true);
        try {
            return advice.around(own -> {
                placement = placementIn(own, callers);
                if (claim()) {
                    return work(own);
                }
                // An exception here would roll back, which clears a persistence context that outlives the transaction.
                own.leaveUnused();
                return null;
            });
        } catch (RuntimeException e) {
            if (!polledInVain) {
                throw pollFailure != null ? pollFailure : e;
            }
            LOG.log(Level.DEBUG, "An unused transaction failed to end", e);
            return null;
        }
    }

    private ClaimAcquirer.Placement placementIn(MethodTransaction own, @Nullable Object callers) {
        Object current = attempt.transactions.joinable(attempt.store);
        // If the store still sees the caller's, the method's new transaction is on another database, and commits alone.
        if (current == null || (own.isNew() && current.equals(callers))) {
            return ClaimAcquirer.Placement.ALONE;
        }
        return own.isNew() ? ClaimAcquirer.Placement.NEW_TRANSACTION : ClaimAcquirer.Placement.CALLERS_TRANSACTION;
    }

    private boolean claim() {
        ClaimHandle claimed;
        try {
            claimed = attempt.acquirer.tryOnce(placement);
        } catch (RuntimeException e) {
            pollFailure = e;
            throw e;
        }
        polledInVain = claimed == null;
        if (claimed == null) {
            return false;
        }
        attempt.writer.claimed(claimed);
        handle = claimed;
        log.nextTry();
        log.tookOver(claimed.takenOver());
        attempt.transactions.claimed(claimed);
        attempt.meter.claimed(claimed.indexes().size());
        claimed.hold(attempt.call.policy().maxRunTime(), () -> {
            attempt.writer.reportExpiry();
            attempt.meter.ran();
        });
        return true;
    }

    /** The transaction is given if this runs inside the method's transaction advice. */
    private @Nullable Object work(@Nullable MethodTransaction own) throws E {
        boolean atMethod = own != null || !task.reportsMethodStart();
        if (placement == ClaimAcquirer.Placement.NEW_TRANSACTION) {
            attempt.transactions.watchEnclosing(own, () -> writeInTransaction(true));
        } else if (atMethod || placement == ClaimAcquirer.Placement.CALLERS_TRANSACTION) {
            attempt.transactions.watchEnclosing(own);
        }
        List<Integer> fresh = recoverKeysInDoubt();
        if (fresh.isEmpty()) {
            return result;
        }
        if (atMethod) {
            log.current().started();
        }
        try {
            Object returned = task.work(fresh);
            if (!(returned instanceof Pending)) {
                log.current().returned(task.ruleFor(returned));
                log.current().refused(fresh.stream().filter(task::refused).collect(Collectors.toSet()));
                found(returned);
            }
            return returned;
        } catch (Throwable thrown) {
            log.current().threw(thrown);
            log.current().failedAt(task.failedAt(thrown));
            throw thrown;
        }
    }

    /** Returns the indexes of the keys whose work is still to be done. */
    private List<Integer> recoverKeysInDoubt() throws E {
        List<Integer> fresh = new ArrayList<>();
        for (int index : requireNonNull(handle).indexes()) {
            Optional<?> earlier = Optional.empty();
            if (log.wasInDoubt(index)) {
                earlier = attempt.call.policy().recovers() ? task.recover(index) : earlier;
                log.resolved(index, earlier.isPresent());
                log.current().forgetRecovery();
            }
            if (earlier.isEmpty()) {
                fresh.add(index);
            } else if (attempt.mode != Execution.Mode.BATCH) {
                found(earlier.get());
            }
        }
        return fresh;
    }

    private void found(@Nullable Object value) {
        result = value;
        hasResult = true;
    }

    /** Runs the work with the advice around it, and then does what is due once a transaction of its own has ended. */
    private @Nullable Object finish(Work<?, E> advised) throws E {
        Object returned;
        try {
            returned = advised.call();
        } catch (Throwable thrown) {
            if (!hasClaimed()) {
                throw thrown;
            }
            Throwable failure = log.current().unmask(thrown);
            failed(failure);
            throw asDeclared(failure);
        }
        if (hasClaimed()) {
            log.current().leftTransactionAdvice();
            writeInCallersTransaction();
        }
        return returned;
    }

    /** The method has thrown it, so it is unchecked or is what the task declares. */
    @SuppressWarnings("unchecked")
    private E asDeclared(Throwable failure) {
        return (E) failure;
    }

    private void failed(Throwable thrown) {
        TryLog current = log.current();
        current.leftTransactionAdvice();
        // A hook that fails after the commit cannot take back the result that was committed with the rows.
        if (placement != ClaimAcquirer.Placement.NEW_TRANSACTION
                || current.enclosingOutcome() != TransactionOutcome.COMMITTED) {
            current.threw(thrown);
        }
        try {
            writeInCallersTransaction();
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "The failure of the work has broken its caller's transaction too", e);
        }
    }

    /** This cannot wait for the commit, since a repeat in the same transaction must find the record done. */
    private void writeInCallersTransaction() {
        if (placement == ClaimAcquirer.Placement.CALLERS_TRANSACTION
                && log.current().enclosingOutcome() != TransactionOutcome.ROLLED_BACK
                && !attempt.transactions.isAborted()) {
            writeInTransaction(false);
        }
    }

    private void writeInTransaction(boolean committing) {
        if (attempt.mode == Execution.Mode.BATCH) {
            attempt.writer.writeInTransaction(ClaimHandle.NO_RESULT);
        } else {
            boolean kept =
                    hasResult && !log.current().hasThrown() && log.verdicts().apply(0) == Verdict.KEEP;
            attempt.writer.writeInTransaction(kept ? encoder.encode(result, committing) : null);
        }
    }
}
