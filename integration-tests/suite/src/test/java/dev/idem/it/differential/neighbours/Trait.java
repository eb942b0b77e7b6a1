package dev.idem.it.differential.neighbours;

/** A fact about a method under test that changes what the suite expects of it. */
public enum Trait {
    /** The method itself runs in no transaction, so only a 4xx proves that a failed call had no effect. */
    NO_TRANSACTION,
    /** The method runs in no transaction, and says that all its effects are in those further in. */
    EFFECTS_IN_TRANSACTIONS,
    /** An aspect outside Idem begins the transaction, and so begins and commits one for a repeat too. */
    OUTER_TRANSACTION,
    /** Idem has no key for the call, so a repeat runs as it does without Idem. */
    NO_KEY,
    /** No advice stands outside the handler's transaction, so Idem may render its body before the commit. */
    PLAIN_HANDLER,
    /** The result changes at the flush. In a caller's transaction that is too late for Idem, which has stored it. */
    RESULT_CHANGES_AT_FLUSH,
    /** The method needs savepoints, which Spring's JPA transactions do not have. */
    SAVEPOINTS
}
