package dev.idem.internal.attempt;

/** What the application's settings say of one exception or result. */
public enum Rule {
    NONE,
    /** The method's {@code keepOn} names the exception. */
    KEEP,
    /** The method's own {@code retryOn} or {@code unless} applies. */
    FREE,
    /** {@code idem.retry-on} or {@code idem.unless} applies. It speaks for all methods, and so yields to a commit. */
    FREE_UNLESS_COMMITTED
}
