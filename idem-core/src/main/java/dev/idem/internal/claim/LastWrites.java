package dev.idem.internal.claim;

import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Turns the verdicts on the claims of one {@link ClaimHandle} into writes to their store. */
record LastWrites(ClaimContext context, Store store, List<ClaimHandle.Key> keys) {
    private static final Logger LOG = System.getLogger(LastWrites.class.getName());

    /** What is done about a record that its claim no longer holds. */
    enum IfGone {
        /** It is made anew, so that the work does not run again. */
        RECREATE,
        /** It stays gone, because the work had no effect. */
        LEAVE,
        /** It is known to have gone with a rollback, and is made anew with no other write first. */
        KNOWN_GONE
    }

    /** If the store fails, the transaction that holds the claims can no longer commit. */
    void inTransaction(IntFunction<Verdict> verdicts, byte @Nullable [] result) {
        Predicate<ClaimHandle.Key> writeOne = key -> write(key.claim(), verdicts.apply(key.index()), result);
        Supplier<Boolean> writeAll = () ->
                (result != null && completeTogether(verdicts)) || keys.stream().allMatch(writeOne);
        boolean held;
        try {
            held = context.observers().timed(store, "finish", writeAll);
        } catch (RuntimeException e) {
            // The database may have undone the earlier writes. A caller that catches this must not commit the rest.
            ((TransactionalStore) store).forbidCommit(e);
            throw e;
        }
        if (!held) {
            throw new IllegalStateException("The database has already given up the transaction of " + first().label()
                    + ". The method probably caught an SQL error and went on.");
        }
    }

    /** Writes outside any transaction, and queues what the store fails to take. Returns false if a claim has been lost. */
    boolean orQueue(IntFunction<Verdict> verdicts, byte[] result, IfGone ifGone) {
        Deque<Predicate<byte[]>> writes = new ArrayDeque<>(keys.size());
        for (ClaimHandle.Key key : keys) {
            Verdict verdict = verdicts.apply(key.index());
            Claim alone = key.claim().by(key.claim().owner(), key.claim().times());
            writes.add(bytes -> write(alone, verdict, bytes, ifGone));
        }
        boolean held = true;
        try {
            // After a rollback no record keeps the repeats out, so that write is always tried before they are let go.
            if (!first().joined() && context.retries().isDown(store)) {
                return true;
            }
            if (!first().joined() && completeTogether(verdicts)) {
                writes.clear();
            }
            for (; !writes.isEmpty(); writes.remove()) {
                held &= context.observers()
                        .timed(store, "finish", () -> writes.element().test(result));
            }
            context.retries().noteSuccess(store);
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The outcome of " + first().label() + " is not stored yet; trying again", e);
            context.retries().noteFailure(store);
        } finally {
            // After one failure the rest are queued untried, so that the caller does not wait for a timeout on each.
            writes.forEach(write -> context.retries().addOutcome(store, result, write));
        }
        return held;
    }

    /**
     * Sends the completion of a lone key, and does not wait for the answer. Returns false if it has sent nothing.
     *
     * @see dev.idem.internal.runtime.UnconfirmedWrites#trySend
     */
    boolean sendCompletion(byte[] result, Runnable whenConfirmed, Runnable otherwise) {
        long start = System.nanoTime();
        Runnable confirmed = () -> {
            whenConfirmed.run();
            context.retries().noteSuccess(store);
            context.observers().storeCalled(store, "finish", System.nanoTime() - start);
        };
        return !context.retries().isDown(store)
                && context.unconfirmed()
                        .trySend(result.length, () -> store.sendCompletion(first(), result), confirmed, otherwise);
    }

    private Claim first() {
        return keys.get(0).claim();
    }

    /** Completes a whole batch in one call, which the store allows only for the claims of one {@link Store#claimAll}. */
    private boolean completeTogether(IntFunction<Verdict> verdicts) {
        return keys.size() > 1
                && keys.stream().allMatch(key -> !key.takenOver() && verdicts.apply(key.index()) == Verdict.KEEP)
                && store.completeAll(ClaimHandle.claimsOf(keys));
    }

    private boolean write(Claim claim, Verdict verdict, byte[] result, IfGone ifGone) {
        boolean written = (ifGone != IfGone.KNOWN_GONE && write(claim, verdict, result))
                || (ifGone != IfGone.LEAVE && recreate(claim, verdict, result));
        if (!written && verdict == Verdict.KEEP && !first().joined()) {
            LOG.log(Level.ERROR, () -> claim.label() + " finished after it had lost its claim; its result is dropped");
        }
        return written;
    }

    /** The new record gets no journal, since another worker may have done further steps. */
    private boolean recreate(Claim claim, Verdict verdict, byte[] result) {
        Claim plain = StepRecords.plain(claim);
        return verdict != Verdict.FREE && store.claim(plain) == Found.Signal.ACQUIRED && write(plain, verdict, result);
    }

    private boolean write(Claim claim, Verdict verdict, byte @Nullable [] result) {
        return switch (verdict) {
            case KEEP ->
                result == null ? ((TransactionalStore) store).completeLater(claim) : store.complete(claim, result);
            case FREE -> store.release(claim);
            case DOUBT -> store.renew(claim.lapsed());
        };
    }
}
