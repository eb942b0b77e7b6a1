package dev.idem.internal.claim;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.engine.Observer;
import dev.idem.engine.Policy;
import dev.idem.internal.BackoffDeadline;
import dev.idem.internal.Transactions;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionLostException;
import dev.idem.store.TransactionalStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Claims the keys of one call: a single key, or all the new keys of a batch or none of them.
 *
 * <p>Its user calls {@link #awaitTurn}, and then {@link #tryOnce} and {@link #answerOrPause} in turn. The two are apart
 * because a try may run inside a transaction, and no pause, refusal or event belongs there.
 */
public final class ClaimAcquirer {

    /** Where the claims of one try are written. */
    public enum Placement {
        /** In no transaction, under a lease. */
        ALONE,
        /** In a transaction that has just begun for the method, and holds nothing else yet. */
        NEW_TRANSACTION,
        CALLERS_TRANSACTION
    }

    // The leader may be waiting for the very connection that a follower holds.
    private static final long FIRST_POLL_GRACE = TimeUnit.SECONDS.toNanos(5);

    /** All batches claim in this order, so that two of them cannot each hold what the other needs next. */
    private static final Comparator<Digest> BY_ID =
            Comparator.comparingLong(Digest::high).thenComparingLong(Digest::low);

    private record Key(int index, Claim claim) {}

    /** The key that the last try could not claim, and what it found there. */
    private record Obstacle(Key key, Found found, Placement placement) {}

    private final Claims shared;
    private final Store store;
    private final Transactions transactions;
    private final Call call;
    private final boolean batch;
    private final boolean freeUntilCommit;
    private final List<Key> keys;
    private BackoffDeadline deadline;
    private SingleFlight.@Nullable Flight flight;
    private @Nullable Obstacle obstacle;

    /** The claim of an earlier try at the work, whose record is still there. */
    private @Nullable Claim standing;

    /**
     * The calls of a batch differ only in their keys and tenants. Of equal keys, the first counts.
     *
     * @param seesEachCommit whether the work ends with the method, and so commits nothing on a thread that is not watched
     */
    public ClaimAcquirer(
            Claims shared,
            Store store,
            Transactions transactions,
            List<Call> calls,
            boolean batch,
            boolean seesEachCommit) {
        this.shared = shared;
        this.store = store;
        this.transactions = transactions;
        this.call = calls.get(0);
        this.batch = batch;
        this.freeUntilCommit =
                call.policy().effectsInTransactions() && seesEachCommit && store instanceof TransactionalStore;
        SortedMap<Digest, Key> distinct = new TreeMap<>(BY_ID);
        for (int i = 0; i < calls.size(); i++) {
            Claim claim = calls.get(i).claim(shared.settings());
            distinct.putIfAbsent(claim.id(), new Key(i, claim));
        }
        this.keys = List.copyOf(distinct.values());
        this.deadline = newDeadline();
    }

    /** Returns the index of the key that kept the last try from claiming. */
    public int blockedAt() {
        return obstacle == null ? 0 : obstacle.key.index;
    }

    /**
     * Prepares to claim anew, for a retry of work whose claims were in a transaction.
     *
     * @param earlier the earlier claim if its record is known to be there still. If the answer to its commit was lost, the
     *     retry must find out like any repeat whether the work is done.
     */
    public void prepareRetry(@Nullable Claim earlier) {
        standing = earlier;
        deadline = newDeadline();
    }

    /**
     * Waits until no other call in this JVM deals with the key. A batch does not wait here, since it would hold some keys
     * while it waited for others.
     *
     * @return the stored result if the other call found or made one, or null if this call is to try the store
     * @throws IdemException if the call is refused
     */
    public @Nullable Replay awaitTurn() {

        if (batch || flight != null) {
            return null;
        }
        Claim claim = keys.get(0).claim;
        Replay replay = answer(claim, shared.uncommitted().ofThisThread(claim.id()));
        while (replay == null && flight == null) {
            SingleFlight.Flight mine = shared.flights().create(claim.id());
            SingleFlight.Flight other = mine.openOrFind();
            if (other == null) {
                flight = mine;
            } else {
                replay = follow(claim, other);
            }
        }
        return replay;
    }

    /** Makes one try. Returns null if it claimed nothing, because a key is in the way or a batch {@link #isAllDone}. */
    public @Nullable ClaimHandle tryOnce(Placement placement) {
        obstacle = null;
        // A retry of the work takes up the record that its own earlier try left, and so is no duplicate of it.
        long owner = standing != null ? standing.owner() : OwnerIds.next();
        List<Key> wanted = new ArrayList<>(keys.size());
        for (Key key : keys) {
            if (!batch || shared.uncommitted().ofThisThread(key.claim.id()) == null) {
                wanted.add(new Key(key.index, place(key.claim.by(owner, key.claim.times()), placement)));
            }
        }
        try {
            return wanted.isEmpty() ? null : claimAllOrNone(wanted, placement);
        } catch (TransactionLostException lost) {
            if (placement == Placement.CALLERS_TRANSACTION) {
                throw Claims.failCallers(store, lost);
            }
            obstacle = new Obstacle(wanted.get(0), Found.Signal.BUSY, placement);
            return null;
        } catch (RuntimeException e) {
            if (placement != Placement.ALONE) {
                // Some claims may have been written, and must not commit without their work.
                ((TransactionalStore) store).forbidCommit(e);
            }
            throw e;
        }
    }

    /** After a try that claimed nothing, returns whether that is because every key of the batch was done before. */
    public boolean isAllDone() {
        return obstacle == null;
    }

    /**
     * Deals with what was in the way of the last try.
     *
     * @return the stored result, or null after a pause, if another try is to follow
     * @throws IdemException if the call is refused
     */
    public @Nullable Replay answerOrPause() {
        Obstacle last = requireNonNull(obstacle);
        if (flight != null && isFinal(last.key.claim, last.found)) {
            // What the caller's transaction sees may be its own write, which can still roll back.
            flight.end(last.placement == Placement.CALLERS_TRANSACTION ? null : last.found);
        } else if (flight != null) {
            flight.share(last.found);
        }
        Replay replay = answer(last.key.claim, last.found);
        if (replay == null) {
            boolean holderSeen = !batch && last.found instanceof Found.Existing;
            transactions.releaseIdleConnections();
            if (!waitFor(() -> deadline.pause(holderSeen ? 0 : BackoffDeadline.BUSY_GRACE))) {
                throw inProgress();
            }
        }
        return replay;
    }

    /** Lets the waiters in this JVM go on after a failure. If the store is down, they are told so and do not try it. */
    public void giveUp(Throwable failure) {
        if (flight != null && failure instanceof IdemException.StoreUnavailable down) {
            flight.fail(down);
        } else if (flight != null) {
            flight.end(null);
        }
    }

    private BackoffDeadline newDeadline() {
        Policy policy = call.policy();
        return new BackoffDeadline(policy.reject() && !batch ? Duration.ZERO : policy.waitFor());
    }

    private Claim place(Claim claim, Placement placement) {
        if (placement != Placement.ALONE) {
            return claim.inTransaction();
        }
        return freeUntilCommit ? claim.untilFirstCommit() : claim;
    }

    private @Nullable ClaimHandle claimAllOrNone(List<Key> wanted, Placement placement) {
        List<Claim> claims = wanted.stream().map(Key::claim).toList();
        List<Found> found =
                shared.send(store, claims, () -> batch ? store.claimAll(claims) : List.of(store.claim(claims.get(0))));
        SortedMap<Integer, Claim> held = new TreeMap<>();
        Set<Integer> takenOver = new HashSet<>(0);
        for (int i = 0; i < wanted.size(); i++) {
            if (found.get(i) == Found.Signal.ACQUIRED) {
                held.put(wanted.get(i).index, claims.get(i));
            }
        }
        try {
            for (int i = 0; i < wanted.size() && obstacle == null; i++) {
                Key key = wanted.get(i);
                Found.Existing record = found.get(i) instanceof Found.Existing existing ? existing : null;
                if (record != null && mayTakeOver(key.claim, record) && store.takeOver(key.claim, record.owner())) {
                    held.put(key.index, key.claim);
                    takenOver.add(key.index);
                } else if (found.get(i) != Found.Signal.ACQUIRED
                        && !(batch && record != null && record.state() == Found.State.DONE)) {
                    obstacle = new Obstacle(key, found.get(i), placement);
                }
            }
        } catch (RuntimeException | Error e) {
            if (placement == Placement.ALONE) {
                giveBack(held, takenOver);
            }
            throw e;
        }
        if (obstacle != null) {
            giveBack(held, takenOver);
        }
        return obstacle != null || held.isEmpty() ? null : new ClaimHandle(shared, store, held, takenOver, flight);
    }

    /** Holding some keys while waiting for others is how batches would deadlock. */
    private void giveBack(SortedMap<Integer, Claim> held, Set<Integer> takenOver) {
        if (held.isEmpty()) {
            return;
        }
        ClaimHandle partial = new ClaimHandle(shared, store, held, takenOver, null);
        IntFunction<Verdict> asBefore = index -> takenOver.contains(index) ? Verdict.DOUBT : Verdict.FREE;
        if (partial.isJoined()) {
            partial.writeJoined(asBefore, ClaimHandle.NO_RESULT);
        } else {
            partial.writeAlone(asBefore, ClaimHandle.NO_RESULT);
        }
    }

    /** Returns null when the other flight has ended without an answer for this call. */
    private @Nullable Replay follow(Claim claim, SingleFlight.Flight other) {
        transactions.releaseIdleConnections();
        Replay replay = answer(claim, waitFor(() -> other.awaitLook(deadline.nanosLeft() + FIRST_POLL_GRACE)));
        if (replay != null || other.hasEnded()) {
            return replay;
        }
        if (!waitFor(() -> other.awaitEnd(deadline.nanosLeft()))) {
            throw inProgress();
        }
        return answer(claim, other.latest());
    }

    /** The table of what a repeat gets. Returns null if it has to wait or try again. */
    private @Nullable Replay answer(Claim claim, @Nullable Found found) {
        if (found == Found.Signal.NO_SUCH_TOKEN) {
            throw new IdemException.TokenInvalid();
        }
        if (!(found instanceof Found.Existing record)) {
            return null;
        }
        // Another caller must not learn even whether the content matches.
        boolean sameCaller = record.caller().equals(claim.caller());
        if (!batch && sameCaller && !record.content().equals(claim.content())) {
            throw new IdemException.KeyReused(call.operation());
        }
        if (!isFinal(claim, record)) {
            return null;
        }
        if (record.state() == Found.State.IN_DOUBT) {
            shared.observers().happened(Observer.Event.IN_DOUBT, claim.label());
            throw new IdemException.OutcomeUnknown(call.operation());
        }
        if (!sameCaller || call.policy().reject() || record.result().length == 0) {
            throw new IdemException.Duplicate(call.operation());
        }
        byte[] result = shared.settings().seal().open(claim, record.result());
        shared.observers().happened(Observer.Event.REPLAYED, claim.label());
        return new Replay(result);
    }

    /** Returns whether waiting would change nothing for this claim. */
    private boolean isFinal(Claim claim, Found found) {
        return found instanceof Found.Existing record
                ? record.state() != Found.State.RUNNING && !mayTakeOver(claim, record)
                : found == Found.Signal.NO_SUCH_TOKEN;
    }

    /** The items of a batch are not compared, and a store need not give their caller or content. */
    private boolean mayTakeOver(Claim claim, Found.Existing record) {
        return record.state() == Found.State.IN_DOUBT
                && call.policy().takesOver()
                && (batch
                        || (record.caller().equals(claim.caller())
                                && record.content().equals(claim.content())));
    }

    @SuppressWarnings("NullAway") // The result is the wait's own.
    private <T> T waitFor(Work<T, InterruptedException> wait) {
        try {
            return wait.call();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw inProgress();
        }
    }

    private IdemException inProgress() {
        return new IdemException.InProgress(call.operation());
    }
}
