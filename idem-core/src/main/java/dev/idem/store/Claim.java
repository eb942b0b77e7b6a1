package dev.idem.store;

import org.jspecify.annotations.Nullable;

/**
 * One attempt's hold on one record.
 *
 * @param owner the attempt's own random id, which every write checks
 * @param caller the digest of who may read the result
 * @param token whether the record must exist as an issued token, which it becomes again when it is released
 * @param joined whether the writes go into the calling thread's transaction, see {@link TransactionalStore}
 * @param freeUntilCommit whether the record counts as released once its lease has lapsed, unless a commit has {@linkplain
 *     TransactionalStore#markCommit marked} it. Only a {@link TransactionalStore} is given such a claim.
 * @param journal what is kept with the record while it is running, or null. Only a store that has {@linkplain Store#journals
 *     journals} is given one.
 */
public record Claim(
        Digest id,
        long owner,
        Digest content,
        Digest caller,
        boolean token,
        boolean joined,
        Times times,
        Label label,
        boolean freeUntilCommit,
        @Nullable Journal journal) {

    /** Makes a claim whose record is in doubt once its lease has lapsed. */
    public Claim(
            Digest id,
            long owner,
            Digest content,
            Digest caller,
            boolean token,
            boolean joined,
            Times times,
            Label label) {
        this(id, owner, content, caller, token, joined, times, label, false, null);
    }

    /** The longest time in milliseconds. Sums of it and a clock stay exact in SQL and in Lua. */
    public static final long FOREVER = 1L << 50;

    /**
     * How long each state lasts, in milliseconds.
     *
     * @param lease from a claim or a renewal until the record is in doubt
     * @param doubt from then until it expires
     * @param ttl from completion until it expires
     */
    public record Times(long lease, long doubt, long ttl) {}

    /** Returns this claim with a lease that is over, so that renewing it puts the record in doubt at once. */
    public Claim lapsed() {
        return new Claim(
                id, owner, content, caller, token, joined, new Times(0, times.doubt, times.ttl), label, false, journal);
    }

    /** Returns this claim for the calling thread's transaction. */
    public Claim inTransaction() {
        return new Claim(id, owner, content, caller, token, true, times, label, false, journal);
    }

    /** Returns this claim for work that has no effect until one of its transactions commits. */
    public Claim untilFirstCommit() {
        return new Claim(id, owner, content, caller, token, joined, times, label, true, journal);
    }

    /** Returns a claim on the same record for another attempt, outside any transaction. */
    public Claim by(long newOwner, Times newTimes) {
        return new Claim(id, newOwner, content, caller, token, false, newTimes, label, false, journal);
    }

    /** Returns whether the record is that of an operation with steps, which only a claim with steps may take over. */
public boolean hasSteps() {
    return journal != null && !label.namespace().equals(journal.namespace());
}

public Claim with(@Nullable Journal newJournal) {
        return new Claim(id, owner, content, caller, token, joined, times, label, freeUntilCommit, newJournal);
    }
}
