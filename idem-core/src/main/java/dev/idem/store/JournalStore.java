package dev.idem.store;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a {@link Journal} with each running record whose claim has one. The journal belongs to whoever holds the record,
 * and ends with it. So for a claim with a journal, the {@link Store}'s own methods do more:
 *
 * <ul>
 *   <li>{@code claim} writes the journal if it makes the record, and never for a record that it has lost meanwhile.
 *   <li>{@code takeOver} takes the record's journal along in the same atomic write, unchanged. Only if the record has none
 *       does it write the claim's.
 *   <li>{@code complete} and {@code release} remove the journal.
 * </ul>
 *
 * <p>The rules of {@link Store} for clocks, failures and threads hold here too.
 */
public interface JournalStore {

    /**
     * A running record that has a journal.
     *
     * @param claim the claim that holds it, with the journal. Of its times only the ttl need be known.
     * @param running whether its lease has yet to lapse
     * @param ageMillis the time since the journal was first written
     * @param due when it is due, or for one in doubt, when that was saved
     */
    record Unfinished(Claim claim, boolean running, long ageMillis, Instant due) {

        public Journal journal() {
            return requireNonNull(claim.journal());
        }
    }

    /**
     * Makes or checks what journals need. It comes before each write, and is cheap once it has succeeded. Until then the
     * listings may find nothing.
     *
     * @throws dev.idem.SetupException if journals cannot be kept
     */
    void prepare();

    /**
     * Replaces the journal, if the claim holds it and its revision is one less than the new one's, even if the lease has
     * lapsed. A {@linkplain Claim#joined joined} claim writes in this thread's transaction.
     */
    boolean save(Claim claim, Journal journal);

    @Nullable
    Unfinished find(Digest id);

    /**
     * Lists journals that are due, not in doubt, and whose lease has lapsed. It leaves out those that are resumable and of
     * none of the operations. Each instance asks every few seconds, so this must be cheap while much is not due yet.
     * Listings leave the journals' bytes empty.
     */
    List<Unfinished> due(String namespace, Collection<String> operations, int limit);

    /** Lists the journals in doubt, those that were saved last first. Each instance asks once in a lease. */
    List<Unfinished> inDoubt(String namespace, int limit);

    /** Lists the journals that are not in doubt, the oldest first. */
    List<Unfinished> pending(String namespace, int limit);

    /** Counts the journals of each operation. Those in doubt count as parked. */
    List<Tally> tallies(String namespace);
}
