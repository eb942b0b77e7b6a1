package dev.idem.spi.transaction;

/** How a transaction ended. The later a constant stands here, the more it speaks against running the work again. */
public enum TransactionOutcome {
    /** There was no transaction. */
    NONE,
    ROLLED_BACK,
    COMMITTED,
    /** The commit was sent, and its answer was a failure or never came. */
    UNKNOWN;

    /** Returns the outcome that stands for two transactions together. */
    public TransactionOutcome and(TransactionOutcome other) {
        return compareTo(other) >= 0 ? this : other;
    }

    public boolean mayHaveCommitted() {
        return this == COMMITTED || this == UNKNOWN;
    }
}
