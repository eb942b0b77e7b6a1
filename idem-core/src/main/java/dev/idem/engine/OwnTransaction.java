package dev.idem.engine;

import dev.idem.Work;
import org.jspecify.annotations.Nullable;

/** The guarded method's own transaction. The engine begins and ends it, so that the record can be part of it. */
public interface OwnTransaction {

    /** Returns whether this is a real read-write transaction. */
    boolean writes();

    /** Returns whether the caller's transaction decides what becomes of the writes. */
    boolean withinCallers();

    /** Runs the method with this as its current transaction. */
    <E extends Throwable> @Nullable Object run(Work<?, E> work) throws E;

    boolean rollsBackOn(Throwable failure);

    /** Returns whether a commit would roll back. */
    boolean isRollbackOnly();

    /** Sends the writes that an object mapper is holding back. */
    void flush();

    void commit();

    void rollback();

    /** Returns how a transaction that is not within the caller's ended, also after a commit that threw. */
    Fate fate();
}
