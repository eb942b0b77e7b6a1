package dev.idem.internal.claim;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.TransactionWatcher;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiPredicate;
import java.util.function.BooleanSupplier;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * The claims that one try was granted, for one key, a batch or a lock, until their last state is written. They are either
 * writes in a transaction of the application (joined), or stand alone under a lease.
 */
public final class ClaimHandle {

    public static final byte[] NO_RESULT = {};

    private static final Logger LOG = System.getLogger(ClaimHandle.class.getName());

    private final Claims shared;
    private final Store store;

    /** Each claim, under the index of its key among the keys of the call. */
    private final SortedMap<Integer, Claim> claims;

    private final List<Claim> all;
    private final Set<Integer> takenOver;
    private final SingleFlight.@Nullable Flight flight;
    private volatile @Nullable Lease lease;
    private volatile boolean released;

    public ClaimHandle(
            Claims shared,
            Store store,
            SortedMap<Integer, Claim> claims,
            Set<Integer> takenOver,
            SingleFlight.@Nullable Flight flight) {
        this.shared = shared;
        this.store = store;
        this.claims = claims;
        this.all = List.copyOf(claims.values());
        this.takenOver = takenOver;
        this.flight = flight;
    }

    /**
     * Keeps the claims for work that is about to run.
     *
     * @param whenExpired runs if the lease is given up before the work ends
     */
    public void hold(Duration maxRunTime, Runnable whenExpired) {
        if (!isJoined()) {
            lease = shared.leases().hold(store, all, maxRunTime, () -> {
                endFlight(null);
                whenExpired.run();
            });
        }
        if (flight != null) {
            flight.share(record(first(), Found.State.RUNNING, NO_RESULT));
        }
    }

    public Claim first() {
        return all.get(0);
    }

    public Label labelOf(int index) {
        return requireNonNull(claims.get(index)).label();
    }

    public boolean isJoined() {
        return first().joined();
    }

    /** Returns whether the attempt has let go of the claims, or has begun the write with which it does. */
    public boolean isReleased() {
        return released;
    }

    /** Returns the indexes of the keys that were claimed, in order. */
    public Set<Integer> indexes() {
        return claims.keySet();
    }

    /** Returns the indexes of those keys that an earlier attempt had left in doubt. */
    public Set<Integer> takenOver() {
        return takenOver;
    }

    /** Asks the store whether the claims still stand, and gives them a whole lease if so. */
    public boolean confirm() {
        return store.renewAll(all);
    }

    /**
     * Returns a watcher for a transaction that is about to begin. It marks the records before the commit, so that they no
     * longer count as free once their lease has lapsed, and runs {@code whenLost} if they are no longer this attempt's.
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
                    }
                });
    }

    /**
     * Marks the records for a commit. A mark outside the transaction stands even if the commit then fails, which can only
     * turn a free key into one in doubt. Returns false if the claims were lost.
     */
    public boolean markCommit(boolean inTransaction) {
        TransactionalStore database = (TransactionalStore) store;
        try {
            return all.stream().allMatch(claim -> database.markCommit(inTransaction ? claim.inTransaction() : claim));
        } finally {
            requireNonNull(lease).noteWrite();
        }
    }

    /**
     * Writes into the transaction that holds the claims. If the store fails, that transaction can no longer commit.
     *
     * @param result null if it is not known yet, and will be written after the commit
     */
    public void writeJoined(IntFunction<Verdict> verdicts, byte @Nullable [] result) {
        boolean held;
        try {
            held = shared.observers().timed(store, "finish", () -> writeEach(verdicts, result));
        } catch (RuntimeException e) {
            // The database may have rolled back all that came before, and a caller that catches this would commit the
            // rest.
            ((TransactionalStore) store).forbidCommit(e);
            throw e;
        }
        if (!held) {
            throw new IllegalStateException("The database has already given up the transaction of " + first().label()
                    + ". The method probably caught an SQL error and went on.");
        }
    }

    /**
     * Writes outside any transaction, and releases this handle. The work is over, so a write that fails is retried in the
     * background and does not reach the caller.
     *
     * @return false if a claim turns out to have been lost
     */
    public boolean writeAlone(IntFunction<Verdict> verdicts, byte[] result) {
        return writeAlone(verdicts, result, (claim, verdict) -> {
            boolean written = write(claim, verdict, result) || restore(claim, verdict, result);
            if (!written && verdict == Verdict.KEEP && !isJoined()) {
                LOG.log(
                        Level.ERROR,
                        () -> claim.label() + " finished after it had lost its claim; its result is dropped");
            }
            return written;
        });
    }

    /** The same for joined claims whose transaction has rolled back, and taken their records with it. */
    public void writeAfterRollback(IntFunction<Verdict> verdicts, byte[] result) {
        writeAlone(verdicts, result, (claim, verdict) -> restore(claim, verdict, result));
    }

    private boolean writeAlone(IntFunction<Verdict> verdicts, byte[] result, BiPredicate<Claim, Verdict> writeOne) {
        released = true;
        Lease own = lease;
        if (own != null) {
            own.stopRenewing();
        }
        Deque<BooleanSupplier> writes = new ArrayDeque<>(claims.size());
        claims.forEach((index, claim) -> {
            Verdict verdict = verdicts.apply(index);
            writes.add(() -> writeOne.test(claim.by(claim.owner(), claim.times()), verdict));
        });
        boolean held = true;
        try {
            if (!isJoined() && completeTogether(verdicts)) {
                writes.clear();
            }
            for (; !writes.isEmpty(); writes.remove()) {
                held &= shared.observers().timed(store, "finish", writes.element()::getAsBoolean);
            }
            if (!held && own != null) {
                own.reportLoss();
            }
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The outcome of " + first().label() + " is not stored yet; trying again", e);
        } finally {
            // After one failure the rest are queued untried, so that the caller does not wait for a timeout each.
            writes.forEach(shared.retries()::add);
            release(held && verdicts.apply(claims.firstKey()) == Verdict.KEEP ? result : null);
        }
        return held;
    }

    /** Lets a repeat in this thread's open transaction have the result, until this handle is released. */
    public void shareWithThisTransaction(IntFunction<Verdict> verdicts, byte[] result) {
        claims.forEach((index, claim) -> {
            if (verdicts.apply(index) == Verdict.KEEP) {
                shared.uncommitted().put(claim.id(), record(claim, Found.State.DONE, result));
            }
        });
    }

    /**
     * Stops the renewals, and lets the waiters in this JVM go on. It writes nothing.
     *
     * @param result what the waiters are given, or null if they must ask the store
     */
    public void release(byte @Nullable [] result) {
        released = true;
        Lease own = lease;
        if (own != null) {
            own.drop();
            all.forEach(shared.uncommitted()::remove);
        }
        endFlight(result == null ? null : record(first(), Found.State.DONE, result));
    }

    private void endFlight(@Nullable Found last) {
        if (flight != null) {
            flight.end(last);
        }
    }

    private boolean writeEach(IntFunction<Verdict> verdicts, byte @Nullable [] result) {
        return (result != null && completeTogether(verdicts))
                || claims.entrySet().stream()
                        .allMatch(each -> write(each.getValue(), verdicts.apply(each.getKey()), result));
    }

    /** Completes a whole batch in one go, where the store's contract allows that. */
    private boolean completeTogether(IntFunction<Verdict> verdicts) {
        return all.size() > 1
                && takenOver.isEmpty()
                && claims.keySet().stream().allMatch(index -> verdicts.apply(index) == Verdict.KEEP)
                && store.completeAll(all);
    }

    /** Makes a record anew that is gone, with a rollback or with the store's data, so that the work does not run again. */
    private boolean restore(Claim claim, Verdict verdict, byte[] result) {
        return verdict != Verdict.FREE && store.claim(claim) == Found.Signal.ACQUIRED && write(claim, verdict, result);
    }

    private boolean write(Claim claim, Verdict verdict, byte @Nullable [] result) {
        return switch (verdict) {
            case KEEP ->
                result == null ? ((TransactionalStore) store).completeLater(claim) : store.complete(claim, result);
            case FREE -> store.release(claim);
            case DOUBT -> store.renew(claim.lapsed());
        };
    }

    private static Found.Existing record(Claim claim, Found.State state, byte[] result) {
        return new Found.Existing(state, claim.owner(), claim.content(), claim.caller(), result);
    }
}
