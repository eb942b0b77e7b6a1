package dev.idem.internal.steps;

/** A point in an operation with steps at which the test kit can make its worker die. */
public record CrashPoint(String operation, String step, Moment moment) {

    /** The moments of one step. */
    public enum Moment {
        /** The step has not been entered in the journal, and its work has not begun. */
        BEFORE,
        /** Its work is done, and neither that nor its result has been committed. */
        DURING,
        /** It is about to return its result. */
        AFTER
    }

    /** Ends the method as a dead process would end it. Nothing is written afterwards, but the lease lapses at once. */
    public static final class Crash extends Error {
        private static final long serialVersionUID = 1L;

        Crash(CrashPoint point) {
            super("A simulated crash at " + point);
        }
    }
}
