package dev.idem.internal.claim;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.claim.LastWrites.IfGone;
import dev.idem.spi.Observer;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The claims that one poll was granted, for a key, a batch or a lock, until their last state is written. They are either
 * writes in a transaction of the application ("joined"), or stand outside any transaction under a {@link Lease}.
 *
 * <p>Design note. A handle is kept alive and then closed, once. The thread that ends the work, or its transaction, writes the
 * verdicts and closes it, or leaves both to the thread that gets the store's answer. The lease's own threads
 * only renew or expire the claims, and never write a verdict.
 */
public final class ClaimHandle {
    public static final byte[] EMPTY_RESULT = {};

    /**
     * One claim.
     *
     * @param index the place of its call in the batch, or 0
     * @param takenOver whether an earlier attempt had left the key in doubt
     */
    public record Key(int index, Claim claim, boolean takenOver) {}

    private final ClaimContext context;
    private final Store store;
    private final List<Key> keys;
    private final List<Claim> claims;
    private final LastWrites writes;
    private final SingleFlight.@Nullable Flight flight;
    /** When the claims, or their confirmation before the work, were sent. */
    private long sentAt;

    private volatile @Nullable Lease lease;
    private volatile boolean closed;

    /** Whether a write of {@link #markCommit} is known to be stored, so that a lapsed lease no longer frees the records. */
    private volatile boolean marked;

    ClaimHandle(ClaimContext context, Store store, List<Key> keys, SingleFlight.@Nullable Flight flight, long sentAt) {
        this.context = context;
        this.store = store;
        this.keys = keys.size() == 1
                ? keys
                : keys.stream().sorted(Comparator.comparingInt(Key::index)).toList();
        this.claims = claimsOf(this.keys);
        this.writes = new LastWrites(context, store, this.keys);
        this.flight = flight;
        this.sentAt = sentAt;
    }

    static List<Claim> claimsOf(List<Key> keys) {
        return keys.size() == 1
                ? List.of(keys.get(0).claim)
                : keys.stream().map(Key::claim).toList();
    }

    /**
     * Keeps the claims for work that is about to run, by renewing their lease.
     *
     * @param whenExpired runs if the renewals are ended before the work ends
     */
    public void keepAlive(Duration maxRunTime, Runnable whenExpired) {
        if (!isJoined()) {
            lease = context.leases().start(context, store, claims, sentAt, maxRunTime, () -> {
                endFlight(null);
                whenExpired.run();
            });
        }
        if (flight != null) {
            flight.share(record(first(), Found.State.RUNNING, EMPTY_RESULT));
        }
    }

    /** Publishes that this attempt leaves one of its keys in doubt. */
    public void reportDoubt(Key key) {
        context.doubts().noteReported(store, key.claim);
        context.observers().happened(Observer.Event.IN_DOUBT, key.claim.label());
    }

    /** Returns the claims in the order of their calls. */
    public List<Key> keys() {
        return keys;
    }

    public Claim first() {
        return claims.get(0);
    }

    public boolean isJoined() {
        return first().joined();
    }

    /** Returns whether the handle is closed, or has begun the write after which it will be. */
    public boolean isClosed() {
        return closed;
    }

    public boolean allHave(Verdict verdict, IntFunction<Verdict> verdicts) {
        for (Key key : keys) {
            if (verdicts.apply(key.index) != verdict) {
                return false;
            }
        }
        return true;
    }

    public boolean anyHas(Verdict verdict, IntFunction<Verdict> verdicts) {
        for (Key key : keys) {
            if (verdicts.apply(key.index) == verdict) {
                return true;
            }
        }
        return false;
    }

    /** Asks the store whether the claims are still held, and gives them a whole new lease if so. */
    public boolean confirm() {
        long now = context.scheduler().nanoTime();
        boolean held = store.renewAll(claims);
        Lease own = lease;
        if (held && own != null) {
            own.confirm(now);
        }
        return held;
    }

    /** Confirms claims that were granted so slowly that their lease may be over. It is called before {@link #keepAlive}. */
    public boolean confirmIfSlow() {
        long now = context.scheduler().nanoTime();
        if (now - sentAt < context.leases().dueAfterNanos()) {
            return true;
        }
        sentAt = now;
        return confirm();
    }

    /** Returns whether the lease was last confirmed less than two thirds of a lease ago, so that it cannot have lapsed. */
    public boolean isSafelyLeased() {
        Lease own = requireNonNull(lease);
        return own.isRenewing()
                && !own.isDue(
                        context.scheduler().nanoTime() - 2 * context.leases().dueAfterNanos());
    }

    /** Returns whether the lease has been given up, or is known to be lost. */
    public boolean hasLeaseEnded() {
        return !requireNonNull(lease).isRenewing();
    }

    /** Returns whether a claim is known to be gone, or is a lock that has gone a whole lease without a renewal. */
    public boolean isLost() {
        Lease own = lease;
        return own != null && own.isLost();
    }

    /**
     * Returns a watcher for a transaction that is about to begin. It calls {@link #markCommit} before the commit, inside
     * that transaction where it can, and runs {@code whenLost} if the records are no longer this attempt's.
     */
    public TransactionWatcher markOnCommit(Runnable whenLost) {
        Lease own = requireNonNull(lease);
        int versionAtBegin = own.version();
        TransactionalStore database = (TransactionalStore) store;
        Object enclosing = database.currentTransaction();
        AtomicBoolean inTransaction = new AtomicBoolean();
        return new TransactionWatcher(
                () -> {
                    Object current = database.currentTransaction();
                    inTransaction.set(current != null && !current.equals(enclosing) && own.beginWrite(versionAtBegin));
                    if (!markCommit(inTransaction.get())) {
                        whenLost.run();
                    }
                },
                outcome -> {
                    if (inTransaction.get()) {
                        own.endWrite();
                        if (outcome == TransactionOutcome.COMMITTED) {
                            marked = true;
                        }
                    }
                });
    }

    /**
     * Notes in the records that the work is about to commit, so that they no longer count as free once their lease has
     * lapsed. A mark outside the transaction stays even if the commit then fails, which can only turn a free key into one
     * in doubt. Returns false if the claims were lost.
     */
    public boolean markCommit(boolean inTransaction) {
        TransactionalStore database = (TransactionalStore) store;
        try {
            boolean held = claims.stream()
                    .allMatch(claim -> database.markCommit(inTransaction ? claim.inTransaction() : claim));
            if (held && !inTransaction) {
                marked = true;
            }
            return held;
        } finally {
            requireNonNull(lease).noteWrite();
        }
    }

    /**
     * Writes into the transaction that holds the claims. If the store fails, that transaction can no longer commit.
     *
     * @param result null if it is not known yet, and will be written after the commit
     */
    public void writeInTransaction(IntFunction<Verdict> verdicts, byte @Nullable [] result) {
        writes.inTransaction(verdicts, result);
    }

    /**
     * Writes outside any transaction, and closes this handle. The work is over, so a write that fails is retried in the
     * background and does not reach the caller.
     *
     * @return false if a claim turns out to have been lost
     */
    public boolean writeAndClose(IntFunction<Verdict> verdicts, byte[] result) {
        return writeAndClose(verdicts, result, IfGone.RECREATE);
    }

    /**
     * Sends the completion of a lone key, and closes this handle once the store has it. Until then, repeats in this JVM get the
     * result from here. Returns false, having sent nothing, if the caller has to call {@link #writeAndClose} instead.
     */
    public boolean completeWithoutWaiting(byte[] result) {
        Lease own = lease;
        // A record that is free until a commit would let the work run again if its completion were lost.
        if (flight == null || own == null || !isSafelyLeased() || (first().freeUntilCommit() && !marked)) {
            return false;
        }
        closed = true;
        own.stopRenewing();
        boolean sent =
                writes.sendCompletion(result, () -> close(result), () -> writeAndClose(index -> Verdict.KEEP, result));
        if (sent) {
            own.drop();
            flight.answer(record(first(), Found.State.DONE, result));
        }
        return sent;
    }

    /** Lets the lease lapse, and closes this handle. A record that was lost is not made anew, so this is for work that had no effect. */
    public void lapseAndClose() {
        writeAndClose(index -> Verdict.DOUBT, EMPTY_RESULT, IfGone.LEAVE);
    }

    /** Like {@link #writeAndClose} for joined claims whose transaction has rolled back, and has taken their records with it. */
    public void recreateAndClose(IntFunction<Verdict> verdicts, byte[] result) {
        writeAndClose(verdicts, result, IfGone.KNOWN_GONE);
    }

    /** Puts each record back as it was found, for a batch that could not get all its keys. */
    void giveBack() {
        Set<Integer> takenOver =
                keys.stream().filter(Key::takenOver).map(Key::index).collect(Collectors.toSet());
        IntFunction<Verdict> asBefore = index -> takenOver.contains(index) ? Verdict.DOUBT : Verdict.FREE;
        if (isJoined()) {
            writeInTransaction(asBefore, EMPTY_RESULT);
        } else {
            writeAndClose(asBefore, EMPTY_RESULT);
        }
    }

    /** Lets a repeat in this thread's open transaction have the result, until this handle is closed. */
    public void shareWithThisTransaction(IntFunction<Verdict> verdicts, byte[] result) {
        for (Key key : keys) {
            if (verdicts.apply(key.index) == Verdict.KEEP) {
                context.uncommitted().put(store, key.claim.id(), record(key.claim, Found.State.DONE, result));
            }
        }
    }

    /**
     * Stops the renewals, and lets the waiters in this JVM go on. It writes nothing.
     *
     * @param result what the waiters are given, or null if they must ask the store
     */
    public void close(byte @Nullable [] result) {
        closed = true;
        Lease own = lease;
        if (own != null) {
            own.drop();
            if (own.isLost()) {
                own.reportLoss();
            }
            claims.forEach(claim -> context.uncommitted().remove(store, claim));
        }
        endFlight(result == null ? null : record(first(), Found.State.DONE, result));
    }

    private boolean writeAndClose(IntFunction<Verdict> verdicts, byte[] result, IfGone ifGone) {
        closed = true;
        Lease own = lease;
        if (own != null) {
            own.stopRenewing();
        }
        boolean held = true;
        try {
            held = writes.orQueue(verdicts, result, ifGone);
            if (!held && own != null) {
                own.reportLoss();
            }
        } finally {
            close(held && verdicts.apply(keys.get(0).index) == Verdict.KEEP ? result : null);
        }
        return held;
    }

    private void endFlight(@Nullable Found last) {
        if (flight != null) {
            flight.end(last);
        }
    }

    private static Found.Existing record(Claim claim, Found.State state, byte[] result) {
        return new Found.Existing(state, claim.owner(), claim.content(), claim.caller(), result);
    }
}
