package dev.idem.internal.attempt;

/** A view, from inside the transaction advice, of the transaction that the framework has given a guarded method. */
public interface MethodTransaction {

    /** Returns whether it began for this call, and so ends when the method does. If not, it is the caller's. */
    boolean isNew();

    /** Returns whether the caller's transaction can no longer commit. It is asked only while that one is open. */
    boolean isRollbackOnly();

    /** Says that the method is not going to run, so that a new transaction must end without leaving a trace. */
    void leaveUnused();
}
