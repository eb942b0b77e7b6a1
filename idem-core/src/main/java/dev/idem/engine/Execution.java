package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.Attempt;
import dev.idem.Work;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One attempt. An adapter calls {@link #run}, turns the outcome into bytes, and ends it with {@link #succeed} or {@link
 * #fail}. If the record is in the method's own transaction, that stays open until the end, and so all of this happens on
 * one thread. Otherwise one thread may hand it to the next.
 */
public final class Execution implements Admission, Attempt {
    private static final Logger LOG = System.getLogger(Execution.class.getName());
    private static final ThreadLocal<@Nullable Execution> CURRENT = new ThreadLocal<>();

    private final Engine engine;
    private final Call call;
    private final Held hold;
    private final Evidence evidence;
    private final Ending ending;
    private final Bracket transaction;
    private final @Nullable Execution outer = CURRENT.get();

    Consumer<String> trace = Observer.NO_TRACE;

    private final AtomicReference<@Nullable Downstream> downstream = new AtomicReference<>();

    private boolean ended;

    Execution(Engine engine, Call call, Held hold, @Nullable OwnTransaction transaction, boolean takenOver) {
        this.engine = engine;
        this.call = call;
        this.hold = hold;
        this.evidence = new Evidence(call, takenOver ? Evidence.Reached.NO_ANSWER : Evidence.Reached.NOTHING);
        this.ending = new Ending(engine, call, hold, evidence, transaction);
        this.transaction = ending.transaction;
        engine.running.increment();
    }

    public static @Nullable Execution current() {
        return CURRENT.get();
    }

    /** Offers a transaction that has just begun on this thread to each attempt and lock that is around it. */
    public static void observe(Consumer<Transactions.Watcher> newTransaction) {
        for (Execution each = CURRENT.get(); each != null; each = each.outer) {
            newTransaction.accept(each.ending.watcher(each.evidence::saw));
        }
        LockScope.observe(newTransaction);
    }

    @Override
    public String derivedKey(String step) {
        if (call.kind() == Call.Kind.ARGUMENTS) {
            throw new IllegalStateException(call.operation() + " is keyed by its arguments, so it has no lasting"
                    + " identity to derive a key from. Give it a key, a token or an Idempotency-Key.");
        }
        if (hold instanceof BatchHold) {
            throw new IllegalStateException(call.operation()
                    + " runs a batch, whose members differ between retries. Derive keys from each element's own id.");
        }
        return Digester.derivedKey(hold.claim().id(), step);
    }

    /** Returns the keys of this attempt's outgoing requests, or null if it has no lasting identity. */
    public @Nullable Downstream downstream() {
        return call.kind() == Call.Kind.ARGUMENTS
                ? null
                : downstream.updateAndGet(known -> known != null ? known : new Downstream(this));
    }

    /** Makes this the thread's current attempt, and returns what undoes that. */
    public Runnable enter() {
        Execution before = CURRENT.get();
        CURRENT.set(this);
        return () -> CURRENT.set(before);
    }

    /** Returns whether the attempt must end on the thread that began it. */
    public boolean isInTransaction() {
        return transaction.joined;
    }

    /**
     * Runs the task, or recovers its result, and ends the method's transaction unless the record needs it. If this
     * returns a {@link Pending}, the adapter goes on with {@link #resume} or {@link #abandon}.
     */
    public <E extends Throwable> @Nullable Object run(Task<E> task) throws E {
        if (evidence.reached == Evidence.Reached.NO_ANSWER && task.recover() != null) {
            Optional<?> earlier = requireNonNull(asCurrent(task.recover()));
            if (earlier.isPresent()) {
                return recovered(earlier.get());
            }
            evidence.forgetTransactions();
            downstream.set(null);
        }
        evidence.reached = Evidence.Reached.NOTHING;
        if (transaction.open == null && call.transaction() != null) {
            transaction.open = call.transaction().get();
        }
        OwnTransaction own = transaction.open;
        if (own != null) {
            evidence.transactional = own.writes();
            ending.followsCallers = own.withinCallers();
        }
        try {
            Object result = asCurrent(() -> own == null ? task.work().call() : own.run(task.work()));
            if (result instanceof Pending pending) {
                return goOnElsewhere(pending);
            }
            transaction.afterReturn();
            return returned(task, result);
        } catch (Throwable thrown) {
            Optional<?> existing =
                    evidence.reached == Evidence.Reached.NOTHING ? threw(task, thrown) : Optional.empty();
            if (existing.isPresent()) {
                return recovered(existing.get());
            }
            throw thrown;
        }
    }

    /** Gives what {@link #run} would have given, once the pending work has ended. */
    public @Nullable Object resume(Task<?> task, Pending pending) throws Throwable {
        Throwable failure = pending.failure();
        if (failure == null) {
            return returned(task, pending.end().join());
        }
        return recovered(threw(task, failure).orElseThrow(() -> failure));
    }

    /** Lets go of pending work whose end can no longer be seen. Its key falls into doubt as if its worker had died. */
    public void abandon() {
        if (!ended) {
            close();
            LOG.log(
                    Level.WARNING,
                    () -> hold.claim().label() + " has not ended and cannot be followed; it will be in doubt");
            hold.end(null);
        }
    }

    /** Notes that the work's own reactive transaction has rolled back. */
    public void sawRollback() {
        evidence.elsewhere = false;
        evidence.transactional = true;
        evidence.enclosing = Fate.ROLLED_BACK;
    }

    /** Holds the verdict back until a transaction of the caller's, in which the work runs, has ended. */
    public void follow(CompletableFuture<Fate> transactionEnd) {
        ending.callersEnd = transactionEnd;
    }

    /**
     * Frees the key of work that returned only to turn its input down, unless it is seen to have written.
     *
     * @param foreseen whether the input was known to be bad before the work began, so that its own commit says nothing
     */
    public void rejectInput(boolean foreseen) {
        if (evidence.reached == Evidence.Reached.RETURNED
                && !evidence.sawInnerCommit()
                && (foreseen || !evidence.transactional)) {
            evidence.reached = Evidence.Reached.RETURNED_UNWANTED;
        }
    }

    /**
     * Ends an attempt whose {@link #run} returned. If this throws, the caller must not be told of a success.
     *
     * @param result null if it cannot be stored
     */
    public void succeed(byte @Nullable [] result) {
        end(result);
    }

    /**
     * Ends an attempt after a failure of {@link #run}, or of what followed it.
     *
     * @param answer what the caller is told, if that can be told again
     * @param clientError whether that answer blames the request
     */
    public void fail(byte @Nullable [] answer, boolean clientError) {
        evidence.clientError = clientError;
        end(evidence.reached == Evidence.Reached.THREW ? answer : null);
    }

    /** Rolls back, where it still can, work that returned but whose caller is going to be told of a failure. */
    public void abort() {
        if (!ended && evidence.reached != Evidence.Reached.THREW) {
            transaction.rollback();
        }
    }

    /** Returns whether what the work did before it threw is known to stand. */
    boolean partialWorkStands() {
        return evidence.partialWorkStands();
    }

    private <T, E extends Throwable> @Nullable T asCurrent(Work<T, E> work) throws E {
        Runnable leave = enter();
        try {
            return work.call();
        } finally {
            leave.run();
        }
    }

    private Pending goOnElsewhere(Pending pending) {
        // The method's own transaction ends here, and so covers none of what follows.
        evidence.elsewhere = !pending.watched() || transaction.open != null;
        Throwable failure = pending.failure();
        if (failure == null) {
            transaction.afterReturn();
        } else {
            // Spring's advice also looks into a future that has failed already.
            transaction.afterThrow(failure);
        }
        ending.leaveThread();
        evidence.reached = Evidence.Reached.NO_ANSWER;
        return pending;
    }

    private @Nullable Object returned(Task<?> task, @Nullable Object result) {
        evidence.reached = Evidence.Reached.RETURNED;
        if (task.unless().test(result)) {
            evidence.reached = Evidence.Reached.RETURNED_UNWANTED;
        }
        return result;
    }

    private Object recovered(Object result) {
        evidence.forgetTransactions();
        evidence.reached = Evidence.Reached.RETURNED;
        ending.followsCallers = false;
        ending.callersEnd = null;
        return result;
    }

    /** Notes a failure, and asks the application whether a unique index stopped the work because it was done before. */
    private <E extends Throwable> Optional<?> threw(Task<E> task, Throwable thrown) {
        evidence.reached = Evidence.Reached.THREW;
        evidence.failure = thrown;
        transaction.afterThrow(thrown);

        if (task.recover() == null
                || !Evidence.violatesUniqueIndex(thrown)
                || transaction.joined
                || ending.isInCallers()) {
            return Optional.empty();
        }
        try {
            return requireNonNull(asCurrent(task.recover()));
        } catch (Throwable e) {
            LOG.log(Level.WARNING, "The recovery of " + hold.claim().label() + " failed", e);
            return Optional.empty();
        }
    }

    private void close() {
        ended = true;
        engine.running.decrement();
        engine.report(call.operation(), "executed");
        trace.accept("executed");
    }

    private void end(byte @Nullable [] bytes) {
        if (!ended) {
            try {
                ending.write(bytes);
            } finally {
                close();
            }
        }
    }
}
