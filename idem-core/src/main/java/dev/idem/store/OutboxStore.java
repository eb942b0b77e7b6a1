package dev.idem.store;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the entries of the outbox, beside the application's own rows. An entry that has an owner is leased until it is due
 * again. The rules of {@link Store} for clocks, failures and threads hold here too.
 */
public interface OutboxStore {

    long NO_OWNER = 0;

    /** Of the entries of one order key, all but one at most are waiting. */
    enum State {
        /** Its turn among the entries of its order key has not come. */
        WAITING,
        PENDING,
        /** It waits for an operator, and is never due. */
        PARKED,
        /** Its handler has committed, and it only has to be removed. */
        HANDLED
    }

    /**
     * What stays the same of an entry.
     *
     * @param orderKey null if it is delivered in no order
     * @param orderText what an operator can read of that key
     */
    record Header(
            Digest id,
            String namespace,
            String name,
            @Nullable Digest orderKey,
            String orderText) {}

    /**
     * What changes with each delivery.
     *
     * @param failures how many deliveries have failed
     * @param crashes how many in a row have begun and never ended
     * @param lastError at most {@link Label#MAX_LENGTH} characters, and empty if there is none
     */
    record Status(State state, long owner, int failures, int crashes, String lastError) {

        public Status with(State newState, long newOwner) {
            return new Status(newState, newOwner, failures, crashes, lastError);
        }
    }

    /** One entry. Its payload is not copied, so it is not to be changed. */
    @SuppressWarnings("ArrayRecordComponent")
    record Entry(Header header, Status status, long ageMillis, byte[] payload) {

        public Entry with(Status newStatus) {
            return new Entry(header, newStatus, ageMillis, payload);
        }
    }

    /** See {@link JournalStore#prepare}. */
    void prepare();

    /** Writes entries in this thread's transaction. Each takes its place after all that were written before it. */
    void add(List<Entry> entries, long dueInMillis);

    /**
     * Returns whether an entry has committed with a transaction that reported a commit. Some databases roll a transaction back
     * at a deadlock, and let an application that catches the error go on in a new one.
     */
    boolean hasCommitted(Entry entry);

    /**
     * Returns those of the names that have an entry that is due, with one cheap query. An entry that has committed long after it
     * fell due may be found only by one of the next 20 calls.
     */
    Set<String> namesDue(String namespace, Collection<String> names);

    /**
     * Leases entries that are due, and waits for none that a transaction has locked. One whose lease has lapsed then has at
     * least one crash. One that is waiting is put off in place of being leased, and is returned with no payload, so that its
     * key can be given a turn. Until the next {@link #namesDue}, this may pass over entries that fell due before those that
     * it has returned.
     *
     * @param maxBytes the size at which no further payload is read
     */
    List<Entry> take(String namespace, String name, long owner, long leaseMillis, int limit, long maxBytes);

    /**
     * Removes the finished entry, if one is given and its owner still holds it. If all entries of the key are then waiting,
     * it leases the first and returns it. Calls for one key never overlap.
     */
    @Nullable
    Entry passTurn(Digest orderKey, @Nullable Entry finished, long owner, long leaseMillis);

    /** Renews leases as {@link Store#renewEach} does. Returns those that it has renewed. Two may have one id. */
    List<Entry> renew(List<Entry> entries, long leaseMillis, Duration timeout);

    /** Makes a pending entry handled, in this thread's transaction. That must roll back if this returns false: the owner has lost it. */
    boolean markHandled(Entry entry);

    /** Changes an entry that still has the given one's state and owner. Returns false if it has not. */
    boolean update(Entry entry, Status status, long dueInMillis);

    /** Removes entries that have been handled and have no order key. */
    void remove(List<Entry> entries);

    /** Returns the entry with no payload, as the listings do. */
    @Nullable
    Entry find(String namespace, Digest id);

    /** Lists the parked entries, in the order in which they were parked. With a name, it lists only those that have it. */
    List<Entry> parked(String namespace, @Nullable String name, int limit);

    /** Lists the entries that have failed and wait to be tried again. */
    List<Entry> failing(String namespace, int limit);

    List<Tally> tallies(String namespace);
}
