package dev.idem.engine;

/** How a transaction ended, from the outcome that says least against a second run to the one that says most. */
public enum Fate {
    NONE,
    ROLLED_BACK,
    COMMITTED,
    /** The commit was sent, and its answer was a failure or never came. */
    UNKNOWN;

    Fate and(Fate other) {
        return compareTo(other) >= 0 ? this : other;
    }
}
