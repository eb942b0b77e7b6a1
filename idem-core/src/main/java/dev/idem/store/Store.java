package dev.idem.store;

import dev.idem.IdemException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Keeps records. Waiting, renewal and failure policy are the engine's, so a store only makes single writes.
 *
 * <p>Each write is atomic, goes by the store's own clock, treats an expired record as absent, and does no harm if it is
 * delivered twice. Any method may throw {@link IdemException.StoreUnavailable}, after which the write may or
 * may not take effect. A store is thread safe and passes {@code StoreContract} from {@code idem-test}.
 */
public interface Store {

    /** Makes a token's record, unless there is one. */
    void issue(Digest id, long ttlMillis);

    /** Makes a running record, from nothing or from an issued token, or says what is in the way. */
    Found claim(Claim claim);

    /** Like {@link #claim} for a token, but the record is done at once, and expires when the token would have. */
    Found spend(Claim claim);

    /** Gives the claim a record that {@code previousOwner} left in doubt. Returns false if it is no longer so. */
    boolean takeOver(Claim claim, long previousOwner);

    /**
     * Starts the lease anew, even if it has lapsed. With a {@linkplain Claim#lapsed lapsed} claim, that puts the record in
     * doubt. Returns false if the claim holds no running record, unless its own open transaction has completed that.
     */
    boolean renew(Claim claim);

    /** Makes the record done, with a result that may be empty. Returns false if the claim does not hold it. */
    boolean complete(Claim claim, byte[] result);

    /**
     * Starts {@link #complete} for a claim that is not joined and has no journal, and does not wait for the answer.
     * Returns null, having sent nothing, if that would save no time. What the engine chains to the future does not block. If
     * the future gives anything but true, or takes so long that the engine cancels it, the engine calls {@link #complete}.
     */
    default @Nullable CompletableFuture<Boolean> sendCompletion(Claim claim, byte[] result) {
        return null;
    }

    /**
     * Undoes a claim, even a completed one, or a spend. A token keeps its first expiry. Returns false if the claim does
     * not hold the record.
     */
    boolean release(Claim claim);

    /**
     * Makes many claims, for a store that can do so in fewer round trips. They are not tokens, are sorted by id, and
     * differ only in id, owner, content, caller and label. It may wait a few seconds for another such call, but must
     * not deadlock with it. Of an existing record, only the state and owner need be given.
     */
    default List<Found> claimAll(List<Claim> claims) {
        return claims.stream().map(this::claim).toList();
    }

    /** Renews the claims of one {@link #claimAll}. Returns false if any was not held. */
    default boolean renewAll(List<Claim> claims) {
        return claims.stream().allMatch(this::renew);
    }

    /**
     * Renews up to 1,000 leases that have nothing to do with each other, in few round trips. None of the claims is joined,
     * and two may have one id. A store on a network sends this on a connection that no other call can occupy, does not wait
     * for a record that a transaction has locked, and gives that connection up once the timeout has passed.
     *
     * @param timeout the longest wait for the store, with the wait for a connection
     * @return an answer for each claim, in their order
     */
    default List<Renewal> renewEach(List<Claim> claims, Duration timeout) {
        List<Renewal> answers = new ArrayList<>(claims.size());
        int failuresInARow = 0;
        for (Claim claim : claims) {
            try {
                answers.add(renew(claim) ? Renewal.RENEWED : Renewal.LOST);
                failuresInARow = 0;
            } catch (IdemException.StoreUnavailable e) {
                // One blocked record must not hold up the rest. After three failures the store counts as down.
                if (++failuresInARow == 3) {
                    throw e;
                }
                answers.add(Renewal.UNKNOWN);
            }
        }
        return answers;
    }

    /**
     * Returns true if the record is committed and under a lease that has not lapsed, without waiting for any transaction.
     * A waiting call asks this from another thread, so that it can give up while the store hangs, and claims again only
     * after an answer of false. So false is always safe.
     */
    default boolean isRunning(Digest id) {
        return false;
    }

    /** Completes the claims of one {@link #claimAll} with no result. Returns false if any was not held. */
    default boolean completeAll(List<Claim> claims) {
        return claims.stream().allMatch(claim -> complete(claim, new byte[0]));
    }

    /**
     * Returns a number above every earlier one of this counter, which is kept for ever. Gaps do no harm.
     *
     * @param counter from 0 to 63
     */
    long increment(int counter);

    /**
     * Lists up to {@code limit} records in doubt whose labels have the namespace, those that fell into doubt last first.
     * Each instance asks this once in a lease, so its cost should not grow with the records that are done.
     */
    List<Doubt> inDoubt(String namespace, int limit);

    /** Returns the record with this id, if it is in doubt and its label has the namespace. */
    default Optional<Doubt> findInDoubt(String namespace, Digest id) {
        return inDoubt(namespace, Integer.MAX_VALUE).stream()
                .filter(doubt -> doubt.claim().id().equals(id))
                .findAny();
    }

    /** Removes a small batch of expired records, and returns whether there may be more. */
    boolean purge();

    /** Returns what keeps the journals of this store's records, or null if it cannot. Steps and resumption need one. */
    default @Nullable JournalStore journals() {
        return null;
    }

    /**
     * A record in doubt.
     *
     * @param claim the claim that left it; of its times only the ttl need be known
     * @param since when its lease lapsed
     */
    record Doubt(Claim claim, Instant since) {}

    /** What became of one claim in {@link #renewEach}. */
    enum Renewal {
        RENEWED,
        /** The claim holds no running record. */
        LOST,
        /** The record is locked, or its part of the store did not answer. The engine soon tries again. */
        UNKNOWN
    }
}
