package dev.idem.internal.attempt;

import static dev.idem.internal.claim.ClaimHandle.NO_RESULT;
import static java.util.Objects.requireNonNull;

import dev.idem.engine.Observer;
import dev.idem.internal.TransactionOutcome;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Claims;
import dev.idem.internal.claim.Verdict;
import dev.idem.store.Label;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Writes the verdict of one attempt: in the transaction that holds its claims, or alone once that is safe. */
final class OutcomeWriter {

    private static final Logger LOG = System.getLogger(OutcomeWriter.class.getName());

    /** What was written into the transaction. The result is null if it was still to come. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Written(List<Verdict> verdicts, byte @Nullable [] plain, byte @Nullable [] stored) {}

    private final Claims shared;
    private final AttemptLog log;
    private volatile @Nullable ClaimHandle handle;
    private @Nullable Written written;

    OutcomeWriter(Claims shared, AttemptLog log) {
        this.shared = shared;
        this.log = log;
    }

    /** Takes the claims of the latest try. */
    void claimed(ClaimHandle claims) {
        handle = claims;
        written = null;
    }

    @Nullable
    ClaimHandle handle() {
        return handle;
    }

    /** Reports that the lease was given up while the work may still be going on. */
    void reportExpiry() {
        if (!held().first().freeUntilCommit()) {
            held().indexes()
                    .forEach(index -> shared.observers().happened(Observer.Event.IN_DOUBT, held().labelOf(index)));
        }
    }

    /** Writes what will be true if the transaction commits. If it does not, the records go with it. */
    void writeInTransaction(byte @Nullable [] result) {
        IntFunction<Verdict> verdicts = log.verdicts();
        byte[] stored = result == null ? null : storable(result);
        held().writeJoined(verdicts, stored);
        written = new Written(listed(verdicts), result, stored);
    }

    /**
     * Writes the last state, now or when the caller's transaction has ended.
     *
     * @param result null if there is none to store, beyond what the transaction already holds
     * @param onCallersThread whether a transaction that is still open is this thread's
     */
    void finish(byte @Nullable [] result, boolean onCallersThread) {
        Written before = written;
        byte[] plain = result != null ? result : resultInTransaction();
        CompletableFuture<TransactionOutcome> open = log.current().openTransaction();
        IntFunction<Verdict> ifCommitted = log.verdicts();
        if (open == null || (!held().isJoined() && allAre(Verdict.FREE, ifCommitted))) {
            settle(plain);
            return;
        }
        if (held().isJoined()) {
            if (before != null && !isWritten(ifCommitted, plain)) {
                writeInTransaction(plain);
            }
            held().release(null);
        } else if (onCallersThread) {
            held().shareWithThisTransaction(ifCommitted, storable(plain));
        }
        CompletableFuture<?> unused = open.thenRun(() -> settle(plain));
    }

    /** A result that was rolled back with its rows is no longer true. */
    private byte[] resultInTransaction() {
        Written before = written;
        return before == null
                        || before.plain == null
                        || log.current().enclosingOutcome() == TransactionOutcome.ROLLED_BACK
                ? NO_RESULT
                : before.plain;
    }

    private void settle(byte[] plain) {
        try {
            IntFunction<Verdict> verdicts = log.verdicts();
            TransactionOutcome transaction = log.current().enclosingOutcome();
            if (!held().isJoined()) {
                reportDoubt(verdicts);
                held().writeAlone(verdicts, storable(plain));
            } else if (transaction == TransactionOutcome.UNKNOWN) {
                LOG.log(Level.DEBUG, "The commit had no answer, and the records share the fate of the rows");
            } else if (transaction != TransactionOutcome.ROLLED_BACK) {
                reportDoubt(verdicts);
                settleCommitted(verdicts, plain);
            } else if (!allAre(Verdict.FREE, verdicts)) {
                reportDoubt(verdicts);
                held().writeAfterRollback(verdicts, storable(plain));
            }
        } finally {
            held().release(null);
        }
    }

    private void settleCommitted(IntFunction<Verdict> verdicts, byte[] plain) {
        if (isWritten(verdicts, plain)) {
            held().release(allAre(Verdict.KEEP, verdicts) ? requireNonNull(written).stored : null);
        } else {
            held().writeAlone(verdicts, storable(plain));
        }
    }

    private boolean isWritten(IntFunction<Verdict> verdicts, byte[] plain) {
        Written before = written;
        return before != null
                && before.verdicts.equals(listed(verdicts))
                && (!before.verdicts.contains(Verdict.KEEP) || Arrays.equals(before.plain, plain));
    }

    private List<Verdict> listed(IntFunction<Verdict> verdicts) {
        return held().indexes().stream().map(verdicts::apply).toList();
    }

    private boolean allAre(Verdict verdict, IntFunction<Verdict> verdicts) {
        return held().indexes().stream().allMatch(index -> verdicts.apply(index) == verdict);
    }

    private void reportDoubt(IntFunction<Verdict> verdicts) {
        for (int index : held().indexes()) {
            if (verdicts.apply(index) == Verdict.DOUBT) {
                Label label = held().labelOf(index);
                Throwable failure = log.current().failure();
                LOG.log(
                        Level.WARNING,
                        () -> label + " is in doubt: it failed and may have taken effect."
                                + (failure == null
                                        ? ""
                                        : " If " + failure.getClass().getName() + " means that nothing happened, name"
                                                + " it in retryOn. If all its effects are in transactions, say so with"
                                                + " effects = TRANSACTIONS."));
                shared.observers().happened(Observer.Event.IN_DOUBT, label);
            }
        }
    }

    private ClaimHandle held() {
        return requireNonNull(handle);
    }

    private byte[] storable(byte[] plain) {
        if (plain.length > shared.settings().maxResultSize()) {
            LOG.log(
                    Level.WARNING,
                    () -> "The result of " + held().first().label() + " is over the max result size, at " + plain.length
                            + " bytes. Repeats will be refused as duplicates.");
            return NO_RESULT;
        }
        return plain.length == 0
                ? plain
                : shared.settings().seal().close(held().first().id(), plain);
    }
}
