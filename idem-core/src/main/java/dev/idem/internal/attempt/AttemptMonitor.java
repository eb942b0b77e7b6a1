package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.steps.StepRun;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.RunningSteps;
import dev.idem.spi.Task;
import dev.idem.spi.content.Digester;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The attempt as its running work sees it. It logs each try and how each transaction around or inside the work ends, and
 * checks the claim before each commit. It only watches transactions, and never begins or ends one.
 */
final class AttemptMonitor implements RunningAttempt {
    private final Execution attempt;
    private final Call call;
    private final AttemptLog log;
    private final @Nullable RunningAttempt outer = CallContext.current().attempt();

    /** The latest try that was begun through {@link #beginTry}, until it ends. */
    private final AtomicReference<@Nullable ReportedTry> openTry = new AtomicReference<>();

    /** Whether the next transaction to begin is the method's own, which counts as enclosing the work and not as inside it. */
    private volatile boolean ownTransactionIsNext;

    AttemptMonitor(Execution attempt) {
        this.attempt = attempt;
        this.call = attempt.call;
        this.log = attempt.log;
    }

    @Override
    public String derivedKey(String step) {
        if (call.kind() == Call.Kind.ARGUMENTS) {
            throw new IllegalStateException(call.operation() + " is keyed by its arguments, so it has no lasting"
                    + " identity to derive a key from. Give it a key, a token or an Idempotency-Key.");
        }
        if (attempt.mode == Task.Mode.BATCH) {
            throw new IllegalStateException(call.operation()
                    + " runs a batch, whose members differ between retries. Derive keys from each element's own id.");
        }
        return Digester.derivedKey(recordId(), step);
    }

    @Override
    public Digest recordId() {
        // The claim's id is not the call's own if the attempt has taken over a record of storage format 1.
        ClaimHandle held = log.handle();
        return held != null ? held.first().id() : StoredIds.idOf(call, attempt.context.settings());
    }

    @Override
    public @Nullable String runningStep() {
        StepRun steps = log.current().stepsIfAsked();
        return steps == null ? null : steps.running();
    }

    @Override
    public @Nullable DownstreamKeys downstreamKeys() {
        Supplier<@Nullable DownstreamKeys> ofAttempt =
                () -> call.kind() == Call.Kind.ARGUMENTS ? null : log.current().downstreamKeys(this::derivedKey);
        StepRun steps = log.current().stepsIfAsked();
        return steps == null ? ofAttempt.get() : steps.downstreamKeys(ofAttempt);
    }

    @Override
    public @Nullable RunningSteps steps() {
        return log.handle() == null ? null : log.stepsOfTry(attempt.task());
    }

    @Override
    public Try beginTry(boolean ownTransactionFirst) {
        requireNotEnded();
        log.nextTryUnderLease();
        ownTransactionIsNext = ownTransactionFirst;
        ReportedTry next = new ReportedTry(log.current());
        if (!ownTransactionFirst) {
            next.facts.started();
        }
        openTry.set(next);
        return next;
    }

    @Override
    public List<TransactionWatcher> watchInnerTransaction() {
        ClaimHandle claims = log.handle();
        if (claims == null || ownTransactionIsNext) {
            return List.of();
        }
        Consumer<TransactionOutcome> logEnd = log.current()::innerTransactionEnded;
        return claims.first().freeUntilCommit() && !claims.isClosed()
                ? List.of(claims.markOnCommit(this::refuseStaleCommit), new TransactionWatcher(() -> {}, logEnd))
                : List.of(new TransactionWatcher(this::checkClaim, logEnd));
    }

    @Override
    public @Nullable RunningAttempt outer() {
        return outer;
    }

    void expectOwnTransaction() {
        ownTransactionIsNext = true;
    }

    /** Notes that the work has given its result. If the method's try is still open, that result is a fallback's. */
    void workReturned() {
        ReportedTry open = openTry.get();
        if (open != null) {
            open.ended(new CancellationException("Advice has answered in the method's place"));
        }
    }

    /** Watches the blocking transaction that the method runs in, if there is one. If {@code own} is null, it is a caller's. */
    void watchEnclosing(TryLog facts, @Nullable MethodTransaction own, Runnable beforeCommit) {
        ownTransactionIsNext = false;
        CompletableFuture<TransactionOutcome> end = new CompletableFuture<>();
        Runnable logged = () -> {
            try {
                beforeCommit.run();
            } catch (RuntimeException e) {
                facts.stoppedCommit(e);
                throw e;
            }
        };
        if (attempt.context.transactions().watchCurrent(new TransactionWatcher(logged, end::complete))) {
            facts.runsIn(end, own);
        }
    }

    /** Stops the commit of a worker that has stalled for so long that another has taken its key. */
    void checkClaim() {
        ClaimHandle claims = requireNonNull(log.handle());
        if (claims.isJoined() || claims.isClosed()) {
            return;
        }
        boolean held = claims.first().freeUntilCommit()
                ? claims.markCommit(false)
                : !call.policy().takesOver() || claims.confirm();
        // Work on another thread may have ended, and freed the key itself, while the store was being asked.
        if (!held && !claims.isClosed()) {
            refuseStaleCommit();
        }
    }

    private void refuseStaleCommit() {
        throw new IdemException.InProgress(call.operation());
    }

    /** Advice that has timed out may still have the call in a queue, after the key was freed because it never began. */
    private void requireNotEnded() {
        if (attempt.hasEnded()) {
            throw new CancellationException("The guarded call has ended before its method began");
        }
    }

    private final class ReportedTry implements Try {
        private final TryLog facts;

        ReportedTry(TryLog facts) {
            this.facts = facts;
        }

        @Override
        public <E extends Throwable> @Nullable Object runMethod(@Nullable MethodTransaction own, Work<?, E> method)
                throws E {
            facts.started();
            watchEnclosing(facts, own, AttemptMonitor.this::checkClaim);
            Object result;
            try {
                requireNotEnded();
                result = method.call();
            } catch (Throwable thrown) {
                facts.threw(thrown);
                throw thrown;
            }
            if (own != null && own.isNew() && result instanceof Future<?> future && future.isDone()) {
                facts.doneInOwnTransaction();
            }
            if (attempt.mode == Task.Mode.ASYNC) {
                facts.goesOnElsewhere(false);
            } else {
                facts.methodReturned();
            }
            return result;
        }

        @Override
        public TransactionWatcher watchReactiveTransaction(boolean methodsOwn) {
            CompletableFuture<TransactionOutcome> end = new CompletableFuture<>();
            facts.runsInReactive(end, methodsOwn);
            return new TransactionWatcher(AttemptMonitor.this::checkClaim, end::complete);
        }

        @Override
        public void ended(@Nullable Throwable failure) {
            if (openTry.compareAndSet(this, null) && failure != null) {
                ownTransactionIsNext = false;
                facts.threw(failure);
            }
        }
    }
}
