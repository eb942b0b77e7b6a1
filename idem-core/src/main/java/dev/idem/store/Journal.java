package dev.idem.store;

/**
 * What an unfinished operation has done so far, and what is needed to finish it. See {@link JournalStore}.
 *
 * @param resumable whether an instance that knows the operation finishes it with no client
 * @param revision grows by one with each save
 * @param inDoubt whether it waits for an operator, and so is never due
 * @param dueInMillis how long after this write it is due, up to {@link Claim#FOREVER}, or {@link #SAME_DUE}. A journal that
 *     was read has the latter.
 * @param bytes only the engine reads them; not copied, so not to be changed
 */
@SuppressWarnings("ArrayRecordComponent")
public record Journal(
        String namespace,
        String operation,
        boolean resumable,
        int revision,
        boolean inDoubt,
        long dueInMillis,
        byte[] bytes) {

    /** Leaves the time at which the journal is due as it is. */
    public static final long SAME_DUE = -1;

    /** Returns the journal that replaces this one. */
    public Journal next(boolean nowInDoubt, long newDueInMillis, byte[] newBytes) {
        return new Journal(namespace, operation, resumable, revision + 1, nowInDoubt, newDueInMillis, newBytes);
    }
}
