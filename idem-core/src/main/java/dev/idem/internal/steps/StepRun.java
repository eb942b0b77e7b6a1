package dev.idem.internal.steps;

import static dev.idem.internal.steps.Progress.quote;

import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningSteps;
import dev.idem.spi.Task;
import dev.idem.store.Label;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The steps as one try of the method asks for them. It matches them with the stored ones, and lets a new one run only when the
 * method has passed all of those, and no failure stands in the way.
 */
public final class StepRun implements RunningSteps {

    static final int MAX_STEPS = 1_000;

    private static final Logger LOG = System.getLogger(StepRun.class.getName());
    private static final LogRateLimiter WARNINGS = new LogRateLimiter(Duration.ofMinutes(1));

    /** A failure that is not final. Until its step has been tried again with success, nothing else may follow. */
    private record Obstacle(String step, Throwable failure) {}

    private final AttemptSteps attempt;
    private final AttemptJournal journal;
    private final StepOutcomes outcomes;
    private final StepWork work;
    private final Set<String> passed = new HashSet<>();
    private volatile @Nullable Obstacle obstacle;
    private volatile @Nullable String running;

    StepRun(AttemptSteps attempt, Task task) {
        this.attempt = attempt;
        this.journal = attempt.journal;
        this.outcomes = new StepOutcomes(journal, task);
        this.work = new StepWork(journal, outcomes);
    }

    @Override
    public @Nullable Object run(Step step) throws Exception {
        attempt.enter(this);
        try {
            return runOrReplay(step);
        } catch (Throwable thrown) {
            if (obstacle == null && !(ended(step.name()).isPresent() && outcomes.isFinal(thrown))) {
                obstacle = new Obstacle(step.name(), thrown);
            }
            throw thrown;
        } finally {
            attempt.leave();
        }
    }

    /** Returns the keys for the requests of the step that is running, or else those that the work has outside any step. */
    public @Nullable DownstreamKeys downstreamKeys(Supplier<@Nullable DownstreamKeys> outsideSteps) {
        return work.downstreamKeys(outsideSteps);
    }

    /** Returns the name of the step whose work is running, or null. */
    public @Nullable String running() {
        return running;
    }

    /** Throws if the method has no right to the result that it has returned. */
    public void returned() {
        requireNoObstacle("");
        requireNothingLeft();
    }

    /** Returns the exception that the try ends with. A final one is replaced if the operation cannot end yet. */
    public Throwable threw(Throwable thrown) {
        if (attempt.stepIsRunning() || !outcomes.isFinal(thrown) || isFailureOfOpenStep(thrown)) {
            return thrown;
        }
        try {
            // A step that has rolled back leaves nothing unknown, so the method may answer it with an exception of its
            // own.
            if (journal.progress().open() != null || !journal.isCertain()) {
                requireNoObstacle("");
            }
            requireNothingLeft();
            return thrown;
        } catch (RuntimeException cannotEnd) {
            cannotEnd.addSuppressed(thrown);
            return cannotEnd;
        }
    }

    boolean hasPassedAll() {
        return passed.size() == journal.progress().steps().size();
    }

    boolean isFailureOfOpenStep(Throwable thrown) {
        return work.isFailureOfOpenStep(thrown);
    }

    private @Nullable Object runOrReplay(Step step) throws Exception {
        String name = step.name();
        if (name.isBlank() || name.length() > Label.MAX_LENGTH) {
            throw new IllegalArgumentException("The name of a step must have 1 to " + Label.MAX_LENGTH + " characters");
        }
        requireNoObstacle(name);
        obstacle = null;
        if (journal.context.transactions().isActive()) {
            throw new IllegalStateException(
                    "The step " + quote(name) + " was called inside a transaction, whose rollback could not"
                            + " undo it. Remove the transaction, and put its writes into a transaction step.");
        }
        if (passed.contains(name)) {
            throw new IllegalStateException("The step " + quote(name) + " was used twice in one run of "
                    + journal.call.operation() + ". Give each step its own name; in a loop, add the element's id.");
        }
        Optional<Progress.Ended> ended = ended(name);
        if (ended.isPresent()) {
            passed.add(name);
            return outcomes.replay(step, ended.get());
        }
        requireIsNext(step);
        running = name;
        try {
            return work.run(step);
        } finally {
            running = null;
            if (ended(name).isPresent()) {
                passed.add(name);
            }
        }
    }

    private void requireIsNext(Step step) {
        Progress progress = journal.progress();
        Progress.Open open = progress.open();
        boolean isOpenStep = open != null && open.name().equals(step.name()) && canGoOnAs(open.kind(), step.kind());
        if (!hasPassedAll() || (open != null && !isOpenStep)) {
            throw mismatch("asks for the " + describe(step.name(), step.kind()));
        }
        if (progress.steps().size() >= MAX_STEPS) {
            throw new IllegalStateException(journal.call.operation() + " has reached the limit of " + MAX_STEPS
                    + " steps. Split the work, as with an outbox entry for each part.");
        }
        Progress.Ended last = progress.steps().isEmpty()
                ? null
                : progress.steps().get(progress.steps().size() - 1);
        if (last != null && last.value().length == 0 && WARNINGS.tryAcquire()) {
            LOG.log(
                    Level.WARNING,
                    () -> "A crash would leave " + journal.call.operation() + " in doubt. "
                            + StepOutcomes.cannotThrowAgain(last));
        }
        journal.shared.nextSteps.note(journal.call.operation(), progress, new NextSteps.Next(step.name(), step.kind()));
    }

    /** A receiver that was sent the key can be asked about it, but one that had to be asked may not honour it. */
    private static boolean canGoOnAs(Kind begun, Kind now) {
        return begun == now || (begun == Kind.KEYED && now == Kind.ASKED);
    }

    private void requireNoObstacle(String nextStep) {
        Obstacle failed = obstacle;
        if (journal.isInDoubt()) {
            throw journal.doubt(journal.progress().doubt(), failed == null ? null : failed.failure);
        }
        if (failed != null && failed.failure instanceof CrashPoint.Crash crash) {
            throw crash;
        }
        if (failed != null && (!failed.step.equals(nextStep) || journal.isCutOff())) {
            throw new IllegalStateException(
                    "The step " + quote(failed.step) + " has failed with " + failed.failure
                            + ", so " + journal.call.operation()
                            + " cannot go on until that step has an outcome. If the exception is a final"
                            + " answer, name it in keepOn.",
                    failed.failure);
        }
    }

    private void requireNothingLeft() {
        if (!hasPassedAll() || journal.progress().open() != null) {
            throw mismatch("has ended");
        }
        if (obstacle == null) {
            journal.shared.nextSteps.note(journal.call.operation(), journal.progress(), null);
        }
    }

    private RuntimeException mismatch(String whatTheCodeDoes) {
        Progress progress = journal.progress();
        Progress.Open open = progress.open();
        String stored = progress.steps().stream()
                .filter(step -> !passed.contains(step.name()))
                .findFirst()
                .map(step -> "finished step " + quote(step.name()))
                .orElseGet(() -> open == null ? "steps" : "open " + describe(open.name(), open.kind()));
        return journal.doubt(
                "The method " + whatTheCodeDoes + " without asking for the " + stored + ". Its steps have changed,"
                        + " or the code between them depends on something that has.",
                null);
    }

    private static String describe(String name, Kind kind) {
        return switch (kind) {
                    case TRANSACTION -> "transaction step ";
                    case KEYED -> "remote step ";
                    case ASKED -> "asking remote step ";
                    case ONCE -> "once step ";
                }
                + quote(name);
    }

    private Optional<Progress.Ended> ended(String name) {
        return journal.progress().steps().stream()
                .filter(step -> step.name().equals(name))
                .findAny();
    }
}
