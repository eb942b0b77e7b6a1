package dev.idem.spi;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * Idem as an adapter sees it, from {@code Idem.engine()}. An adapter finds a call's key, caller and content, and turns its
 * result into bytes. Claims, waiting and the meaning of a failure are the engine's. It is thread safe, and it blocks.
 */
public interface Engine {
    /**
     * Runs the task unless it has run for this call before, and stores what became of it.
     *
     * @param calls one call, or the calls of a {@linkplain Task.Mode#BATCH batch}
     */
    Outcome execute(List<Call> calls, Task task);

    /** Opens a scope, for an adapter whose framework may retry the task, or renders the reply after the task has ended. */
    AttemptScope openScope();

    /** Runs work under locks. If it returns a {@link Task.Async}, the locks are held until that ends. */
    Outcome lock(LockRequest request, Work<?, ?> work);

    /** Returns whether a lock whose key had another text in storage format 1 must be taken under that text too. */
    boolean holdsFormat1Locks();

    /** Stores a new one-time token that only this caller can spend, and returns it. */
    String issueToken(Caller caller);

    Duration tokenTtl();

    /** Returns the caller that the {@link CallContext} names, or else the one that the application's resolver finds. */
    Caller currentCaller();

    /** Returns whether the application has tenants, so that a call needs one unless it is global. */
    boolean hasTenants();

    /** Reports a refusal that the adapter itself makes, such as a missing key, and returns it to be thrown. */
    IdemException countRefusal(String operation, IdemException refusal);

    /**
     * Asks the store whether what made this engine refuse a call is still in its way: a running holder, a doubt or an outage. Returns
     * false if that has gone, or if only another call could tell.
     */
    boolean wouldRefuseAgain(IdemException refusal);

    /** Returns the policy of an operation that has no settings of its own. */
    Policy defaultPolicy();

    Store storeOf(Call.Kind kind);

    Background background();

    ValueCodec values();

    /** Returns a few threads for short work that blocks, such as ending an attempt. They queue a task and never reject it. */
    Executor workers();

    /** Returns threads for calls that come from an event loop and may have to wait. They reject a task when all are busy. */
    Executor callThreads();

    /** Returns whether this is one of those threads. Any other may be an event loop, even if it is not marked as one. */
    boolean ownsCurrentThread();
}
