package dev.idem.internal.claim;

/** What becomes of a record when its attempt ends. */
public enum Verdict {
    /** The record is done, and repeats do not run. */
    KEEP,
    /** The record is removed, or its token can be spent again, and the next repeat runs. */
    FREE,
    /** The work may have had an effect, and repeats wait for recovery or an operator. */
    DOUBT
}
