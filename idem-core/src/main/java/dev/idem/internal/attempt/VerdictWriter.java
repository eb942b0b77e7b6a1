package dev.idem.internal.attempt;

import static dev.idem.internal.claim.ClaimHandle.EMPTY_RESULT;
import static java.util.Objects.requireNonNull;

import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Placeholders;
import dev.idem.internal.claim.Verdict;
import dev.idem.internal.steps.AttemptJournal;
import dev.idem.spi.Task.KeyWatcher;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Writes the verdict of one attempt: in the transaction that holds its claims, or outside any once that is safe. */
final class VerdictWriter {
    private static final Logger LOG = System.getLogger(VerdictWriter.class.getName());

    /** What was written into the transaction. The result, plain and as stored, is null if it was still to come. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Written(List<Verdict> verdicts, byte @Nullable [] plain, byte @Nullable [] stored) {}

    /** A result that was given to the store with the claim. Encrypting it again would give other bytes. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Foreseen(Digest id, byte[] plain, byte[] stored) {}

    private final ClaimContext context;
    private final AttemptLog log;
    private final Placeholders placeholders;
    private final @Nullable AttemptJournal journal;

    private @Nullable Written written;
    private @Nullable Foreseen foreseen;

    /** Null once it has been told. */
    private @Nullable KeyWatcher watcher;

    VerdictWriter(
            ClaimContext context,
            AttemptLog log,
            Placeholders placeholders,
            @Nullable AttemptJournal journal,
            @Nullable KeyWatcher watcher) {
        this.watcher = watcher;
        this.journal = journal;
        this.context = context;
        this.log = log;
        this.placeholders = placeholders;
    }

    /** Forgets what an earlier try wrote, since new claims have replaced its records. */
    void forgetWrites() {
        written = null;
    }

    /** Returns how a result that is known before the claim is going to be stored, or null if there is none. */
    byte @Nullable [] foresee(Claim claim, byte @Nullable [] plain) {
        foreseen = plain == null ? null : new Foreseen(claim.id(), plain, storable(claim, plain));
        return foreseen == null ? null : foreseen.stored;
    }

    /** Reports that the lease was given up while the work may still be going on. */
    void reportExpiry() {
        if (!held().first().freeUntilCommit() && !hasSteps()) {
            held().keys().forEach(held()::reportDoubt);
        }
    }

    /** Writes what will be true if the transaction commits. If it rolls back, so do the records. */
    void writeInTransaction(byte @Nullable [] result) {
        IntFunction<Verdict> verdicts = log.verdicts();
        byte[] stored = result == null ? null : storable(result);
        held().writeInTransaction(verdicts, stored);
        written = new Written(listed(verdicts), result, stored);
    }

    /**
     * Writes the last state, now or when the caller's transaction has ended. It does nothing if no try made a claim.
     *
     * @param result null if there is none to store, beyond what the transaction already holds
     * @param onCallersThread whether a transaction that is still open is this thread's
     * @param answerFirst whether the caller may go on while the completion is on its way
     */
    void finish(byte @Nullable [] result, boolean onCallersThread, boolean answerFirst) {
        if (log.handle() == null) {
            return;
        }
        try {
            byte[] plain = result != null ? result : resultInTransaction();
            CompletableFuture<TransactionOutcome> open = log.current().openTransaction();
            if (open == null || (!held().isJoined() && held().allHave(Verdict.FREE, log.verdicts()))) {
                settle(plain, answerFirst);
                return;
            }
            if (held().isJoined()) {
                if (written != null && !isWritten(log.verdicts(), plain)) {
                    writeInTransaction(plain);
                }
                held().close(null);
                if (watcher != null && held().allHave(Verdict.FREE, log.verdicts())) {
                    // The key is free for the rest of this transaction, and however that ends.
                    tellWatcher(KeyWatcher.Fate.FREED);
                }
            } else if (onCallersThread) {
                held().shareWithThisTransaction(log.verdicts(), storable(plain));
            }
            CompletableFuture<?> unused = open.thenRun(() -> settle(plain, answerFirst));
        } catch (RuntimeException | Error e) {
            // Without renewals the key falls into doubt, where it would otherwise be held for ever.
            held().close(null);
            placeholders.end(true);
            tellWatcher(KeyWatcher.Fate.UNKNOWN);
            throw e;
        }
    }

    /** A result that was rolled back with its rows is no longer true. */
    private byte[] resultInTransaction() {
        Written before = written;
        return before == null
                        || before.plain == null
                        || log.current().enclosingOutcome() == TransactionOutcome.ROLLED_BACK
                ? EMPTY_RESULT
                : before.plain;
    }

    /** Runs when no transaction can change the verdict any more. */
    private void settle(byte[] plain, boolean answerFirst) {
        boolean inDoubt = true;
        boolean closesLater = false;
        KeyWatcher.Fate fate = KeyWatcher.Fate.UNKNOWN;
        try {
            IntFunction<Verdict> verdicts = log.verdicts();
            TransactionOutcome transaction = log.current().enclosingOutcome();
            if (held().isJoined() && transaction == TransactionOutcome.UNKNOWN) {
                LOG.log(Level.DEBUG, "The commit had no answer. The records are there if the rows are.");
                return;
            }
            if (journal != null && verdicts.apply(0) == Verdict.DOUBT && !log.stepIsRunning()) {
                journal.suspend(log.current().lastError());
            }
            if (!hasSteps()) {
                reportDoubt(verdicts);
            }
            if (held().isJoined() && transaction == TransactionOutcome.ROLLED_BACK) {
                if (!held().allHave(Verdict.FREE, verdicts)) {
                    held().recreateAndClose(verdicts, storable(plain));
                }
            } else if (journal != null && hasSteps() && verdicts.apply(0) == Verdict.DOUBT && !journal.hasBegun()) {
                held().lapseAndClose();
            } else if (isWritten(verdicts, plain)) {
                held().close(held().allHave(Verdict.KEEP, verdicts) ? requireNonNull(written).stored : null);
            } else {
                byte[] stored = storable(plain);
                closesLater = answerFirst && verdicts.apply(0) == Verdict.KEEP && held().completeWithoutWaiting(stored);
                if (!closesLater) {
                    held().writeAndClose(verdicts, stored);
                }
            }
            inDoubt = held().anyHas(Verdict.DOUBT, verdicts);
            if (watcher != null && !inDoubt) {
                fate = verdicts.apply(0) == Verdict.KEEP ? KeyWatcher.Fate.KEPT : KeyWatcher.Fate.FREED;
            }
        } finally {
            if (!closesLater) {
                held().close(null);
            }
            placeholders.end(inDoubt);
            tellWatcher(fate);
        }
    }

    private void tellWatcher(KeyWatcher.Fate fate) {
        if (watcher != null) {
            watcher.settled(fate);
            watcher = null;
        }
    }

    private boolean isWritten(IntFunction<Verdict> verdicts, byte[] plain) {
        Written before = written;
        return before != null
                && before.verdicts.equals(listed(verdicts))
                && (!before.verdicts.contains(Verdict.KEEP) || Arrays.equals(before.plain, plain));
    }

    private List<Verdict> listed(IntFunction<Verdict> verdicts) {
        return held().keys().stream().map(key -> verdicts.apply(key.index())).toList();
    }

    private void reportDoubt(IntFunction<Verdict> verdicts) {
        for (ClaimHandle.Key key : held().keys()) {
            if (verdicts.apply(key.index()) == Verdict.DOUBT) {
                String advice = adviceOnDoubt();
                LOG.log(
                        Level.WARNING,
                        () -> key.claim().label() + " is in doubt: it failed and may have taken effect." + advice);
                held().reportDoubt(key);
            }
        }
    }

    private String adviceOnDoubt() {
        Throwable failure = log.current().failure();
        if (log.current().goesOnFurtherIn()) {
            return " A nested call goes on in the background. If this method has no other effect, and gives that call the same key each time,"
                    + " give it effects = STEPS, so that a repeat gets the result.";
        }
        return failure == null
                ? ""
                : " If " + failure.getClass().getName() + " means that nothing happened, name it in retryOn."
                        + " If all its effects are in transactions, say so with effects = TRANSACTIONS.";
    }

    /** An operation with steps is not in doubt merely because it has stopped. Its journal reports it when it is. */
    private boolean hasSteps() {
        return journal != null && journal.hasSteps();
    }

    private ClaimHandle held() {
        return requireNonNull(log.handle());
    }

    private byte[] storable(byte[] plain) {
        Foreseen known = foreseen;
        return known != null && known.id.equals(held().first().id()) && Arrays.equals(known.plain, plain)
                ? known.stored
                : storable(held().first(), plain);
    }

    private byte[] storable(Claim claim, byte[] plain) {
        if (plain.length > context.settings().maxResultSize()) {
            LOG.log(
                    Level.WARNING,
                    () -> "The result of " + claim.label() + " is over the max result size, at " + plain.length
                            + " bytes. Repeats will be rejected as duplicates.");
            return EMPTY_RESULT;
        }
        return plain.length == 0 ? plain : context.settings().cipher().encrypt(claim.id(), plain);
    }
}
