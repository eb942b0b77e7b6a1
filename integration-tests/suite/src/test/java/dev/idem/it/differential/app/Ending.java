package dev.idem.it.differential.app;

/** How a first call ends. A repeat that runs always succeeds. */
public enum Ending {
    SUCCEEDS,
    THROWS,
    /** The first try throws, and a retry succeeds. */
    THROWS_ONCE,
    /** Spring commits after a checked exception. */
    THROWS_CHECKED,
    THROWS_ERROR,
    /** It throws an exception with a 4xx status before it writes anything. */
    DECLINES,
    /** JPA finds the violation when it flushes for the commit, and the other mappers find it at once. */
    VIOLATES_CONSTRAINT,
    /** The database refuses the commit. */
    VIOLATES_DEFERRED_CONSTRAINT,
    /** The database refuses the first try's commit, and a retry succeeds. */
    VIOLATES_DEFERRED_CONSTRAINT_ONCE,
    THROWS_BEFORE_COMMIT,
    THROWS_AFTER_COMMIT,
    /** It returns a result, and has asked for a rollback. */
    SETS_ROLLBACK_ONLY,
    /** It catches the failure of a method that joined its transaction, so Spring refuses the commit. */
    CATCHES_INNER_FAILURE,
    /** It catches a failed statement and returns. PostgreSQL then answers the commit with a silent rollback. */
    CATCHES_SQL_FAILURE;

    public boolean violatesDeferredConstraint() {
        return this == VIOLATES_DEFERRED_CONSTRAINT || this == VIOLATES_DEFERRED_CONSTRAINT_ONCE;
    }
}
