package dev.idem.spi;

import dev.idem.Work;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Digest;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A guarded call while its work runs, from {@link CallContext#attempt}. */
public interface RunningAttempt {
    /** One call of the guarded method by advice, such as a retry, that stands between the guard and the method. */
    interface Try {
        /** Runs the method itself. The transaction is the method's own blocking one, if it has any. */
        <E extends Throwable> @Nullable Object runMethod(@Nullable MethodTransaction own, Work<?, E> method) throws E;

        /** Returns the watcher for a reactive transaction that the method runs in, which is its own or its caller's. */
        TransactionWatcher watchReactiveTransaction(boolean methodsOwn);

        /** Reports the end of the try, with null for a success. If the work ends first, its result is a fallback's. */
        void ended(@Nullable Throwable failure);
    }

    /** Returns the id of the call's record, which is the same in each attempt at that call. A batch gives its first. */
    Digest recordId();

    /** Returns the name of the step whose work is running, or null. */
    default @Nullable String runningStep() {
        return null;
    }

    /** See {@code Attempt.derivedKey}. */
    String derivedKey(String step);

    /** Returns the keys for the current try's outgoing requests, or null if they are to be random. */
    @Nullable
    DownstreamKeys downstreamKeys();

    /**
     * Begins a try of a task that {@linkplain Task#reportsTries reports them}.
     *
     * @param ownTransactionFirst whether the method's own transaction is going to begin before the method does
     * @throws java.util.concurrent.CancellationException if the attempt has ended, so that the method must not run
     */
    Try beginTry(boolean ownTransactionFirst);

    /** Returns the watchers for a transaction that is about to begin inside the work. */
    List<TransactionWatcher> watchInnerTransaction();

    /** Returns the steps of the current try, or null if the work has not said that its effects are in steps. */
    @Nullable
    RunningSteps steps();

    /** Returns the attempt whose work made this call, or null. */
    @Nullable
    RunningAttempt outer();
}
