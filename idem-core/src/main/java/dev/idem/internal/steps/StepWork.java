package dev.idem.internal.steps;

import static dev.idem.SetupException.Kind.TRANSACTION_SETUP;
import static dev.idem.internal.steps.Progress.quote;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.internal.steps.CrashPoint.Moment;
import dev.idem.internal.support.SqlFailures;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningSteps;
import dev.idem.spi.RunningSteps.Kind;
import dev.idem.spi.RunningSteps.Step;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spi.transaction.Transactions;
import dev.idem.store.TransactionalStore;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Does the work of a step that has no outcome yet, in the way that its kind promises, and enters the outcome in the journal. */
final class StepWork {

    /** The keys for the requests of the code that is running. They are null while a receiver is being asked. */
    private record Requests(@Nullable DownstreamKeys keys) {}

    private final AttemptJournal journal;
    private final StepOutcomes outcomes;
    private final Transactions transactions;
    private volatile @Nullable Requests requests;
    private volatile @Nullable Throwable failureOfOpenStep;

    StepWork(AttemptJournal journal, StepOutcomes outcomes) {
        this.journal = journal;
        this.outcomes = outcomes;
        this.transactions = journal.context.transactions();
    }

    @Nullable
    Object run(Step step) throws Exception {
        journal.reach(step.name(), Moment.BEFORE);
        Object result = step.kind() == Kind.TRANSACTION ? new InTransaction(step).run() : remote(step);
        journal.reach(step.name(), Moment.AFTER);
        return result;
    }

    @Nullable
    DownstreamKeys downstreamKeys(Supplier<@Nullable DownstreamKeys> outsideSteps) {
        Requests current = requests;
        return current == null ? outsideSteps.get() : current.keys;
    }

    boolean isFailureOfOpenStep(Throwable thrown) {
        return thrown.equals(failureOfOpenStep);
    }

    private @Nullable Object remote(Step step) throws Exception {
        transactions.releaseIdleConnections();
        failureOfOpenStep = null;
        Progress.Open earlier = journal.progress().open();
        byte[] settled = earlier == null ? null : earlier.settled();
        if (settled != null) {
            return finish(step, outcomes.decode(step, settled, step.type()));
        }
        journal.requireOpenStepCanGoOn();
        RunningSteps.Body<? extends Optional<?>> ask = step.ask();
        if (earlier == null) {
            journal.begin(new NextSteps.Next(step.name(), step.kind()));
        } else if (ask != null) {
            Optional<?> found = ask(step, ask);
            if (found.isPresent()) {
                return finish(step, found.get());
            }
        }
        journal.requireLease();
        Object value;
        try {
            value = call(step, step.work(), true);
        } catch (Exception thrown) {
            boolean answered = outcomes.mayBeAnAnswer(thrown, earlier != null && ask == null);
            if (answered && outcomes.isFinal(thrown)) {
                enter(step, outcomes.failed(step, thrown));
            } else if (earlier == null && outcomes.showsThatNothingHappened(thrown)) {
                // The same exception from a later request would say nothing of the earlier ones.
                journal.note(journal.progress().withOpen(null));
            } else if (answered) {
                failureOfOpenStep = thrown;
            }
            throw thrown;
        }
        journal.reach(step.name(), Moment.DURING);
        return finish(step, value);
    }

    private Optional<?> ask(Step step, RunningSteps.Body<? extends Optional<?>> ask) throws Exception {
        Optional<?> found;
        try {
            found = call(step, ask, false);
        } catch (Exception thrown) {
            if (outcomes.isFinalWhenAsking(thrown)) {
                enter(step, outcomes.failed(step, thrown));
            }
            throw thrown;
        }
        return requireNonNull(found, "Asking a receiver gave null in place of an Optional");
    }

    private @Nullable Object finish(Step step, @Nullable Object value) {
        StepOutcomes.Result result;
        try {
            result = outcomes.finished(step, value);
        } catch (IllegalArgumentException e) {
            throw journal.doubt("Its step " + quote(step.name()) + " has taken effect. " + e.getMessage(), e);
        }
        enter(step, result.progress());
        return result.value();
    }

    /** The outcome of a step that can be tried again waits for the next write. That of a once step could not be had again. */
    private void enter(Step step, Progress next) {
        journal.note(next);
        if (step.kind() == Kind.ONCE) {
            journal.save(next);
        }
    }

    private <T> @Nullable T call(Step step, RunningSteps.Body<T> body, boolean sendsKey) throws Exception {
        String key = journal.keyOf(step.name());
        requests = new Requests(sendsKey ? new DownstreamKeys(target -> key) : null);
        try {
            return body.run(key);
        } finally {
            requests = null;
        }
    }

    /** One transaction step. Its result is stored just before the commit, when a persistence context has been flushed. */
    private final class InTransaction {

        private final Step step;
        private final boolean wasCertain = journal.isCertain();
        private @Nullable Object returned;
        private @Nullable Object result;
        private Runnable afterCommit = () -> {};
        private TransactionOutcome outcome = TransactionOutcome.NONE;

        InTransaction(Step step) {
            this.step = step;
        }

        @Nullable
        Object run() throws Exception {
            if (!(journal.store instanceof TransactionalStore)) {
                throw refuse(
                        "Idem's store cannot take part in a database transaction",
                        "Use idem.store=jdbc, or make it a remote or once step.");
            }
            try {
                transactions.inNewTransaction(journal.store, this::work);
            } catch (Throwable thrown) {
                if (outcome == TransactionOutcome.COMMITTED) {
                    afterCommit.run();
                } else if (outcome != TransactionOutcome.UNKNOWN || SqlFailures.refusesCommit(thrown)) {
                    journal.rolledBack(wasCertain);
                    if (outcomes.isFinal(thrown)) {
                        journal.note(outcomes.failed(step, thrown));
                    }
                }
                throw thrown;
            }
            if (outcome != TransactionOutcome.COMMITTED) {
                journal.rolledBack(wasCertain && outcome != TransactionOutcome.UNKNOWN);
                throw new IllegalStateException(
                        "The transaction of the step " + quote(step.name())
                                + " has rolled back, though its work returned. It was marked as rollback-only, or went on after an SQL error.");
            }
            afterCommit.run();
            return result;
        }

        private @Nullable Object work() throws Exception {
            if (journal.context.joinableTransaction(journal.store) == null
                    || !transactions.watchCurrent(new TransactionWatcher(this::save, ended -> outcome = ended))) {
                throw refuse(
                        "its transaction is not on the database that has the operation's record",
                        "Give Idem's DataSource a transaction manager, and, if you use"
                                + " several data sources, select one before the guarded call.");
            }
            returned = call(step, step.work(), true);
            journal.reach(step.name(), Moment.DURING);
            return null;
        }

        private void save() {
            StepOutcomes.Result finished = outcomes.finished(step, returned);
            result = finished.value();
            afterCommit = journal.saveInTransaction(finished.progress());
        }

        private SetupException refuse(String cause, String fix) {
            return new SetupException(
                    TRANSACTION_SETUP,
                    "The transaction step " + quote(step.name()) + " of " + journal.call.operation() + " cannot run: "
                            + cause + ".",
                    fix);
        }
    }
}
