package dev.idem.store;

import org.jspecify.annotations.Nullable;

/**
 * A store whose writes can commit with the application's own. A joined claim, spend or takeover throws {@link
 * TransactionLostException} if it has cost the transaction.
 */
public interface TransactionalStore extends Store {

    /**
     * Returns what stands for the read-write transaction that a {@linkplain Claim#joined claim would join} on this thread,
     * or null if there is none.
     */
    @Nullable
    Object currentTransaction();

    /**
     * Like {@link #claim}, for a key that joins a transaction which was begun for its work, and whose result is known beforehand.
     * The store may write the record as done at once, so that a {@link #complete} with that result need send nothing. Each other
     * write must work as it does after {@code claim}, and a transaction that has lost the record must still be found out.
     */
    default Found claimForeseeing(Claim claim, byte[] result) {
        return claim(claim);
    }

    /**
     * Makes the record of a joined claim done, with its result still to come through {@link #complete}. Until then, and
     * for one lease at most, other claims see it as running. Returns false if the claim does not hold the record.
     */
    boolean completeLater(Claim claim);

    /**
     * Starts the lease anew, and notes that the work may have had an effect, so that a record that was {@linkplain
     * Claim#freeUntilCommit free until a commit} is in doubt if its lease lapses. Returns false if the claim holds no
     * running record.
     */
    boolean markCommit(Claim claim);

    /** Makes the commit of this thread's transaction fail, after the database has rolled back all that it held. */
    void forbidCommit(RuntimeException reason);

    /** Returns what keeps an outbox in this store's database, or null if it cannot. */
    default @Nullable OutboxStore outbox() {
        return null;
    }
}
