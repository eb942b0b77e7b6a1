package dev.idem.internal.steps;

import dev.idem.spi.Reply;

import dev.idem.internal.claim.Verdict;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * The steps of one attempt: which try may run them, and what becomes of the key when the attempt ends.
 *
 * <p>Design note. Advice such as a time limiter may leave a try running on another thread while it starts the next, or ends the
 * attempt. So a step holds {@code busy} while it runs, only the latest try may begin one, and an attempt that ends during a step
 * leaves its journal alone, and its key to be resumed.
 */
public final class AttemptSteps {

    final AttemptJournal journal;
    private final AtomicBoolean busy = new AtomicBoolean();
    private volatile @Nullable StepRun latest;
    private volatile boolean ended;
    private volatile boolean endedDuringStep;

    public AttemptSteps(AttemptJournal journal) {
        this.journal = journal;
    }

    /** Begins a try, whose steps are those of the tries before it until it has passed them all. */
    public StepRun nextRun(Task task) {
        StepRun run = new StepRun(this, task);
        latest = run;
        return run;
    }

    /** Lets no further step begin. It comes before the verdict that is written. */
    public void end() {
        ended = true;
        endedDuringStep = !busy.compareAndSet(false, true);
    }

    /** A step's final failure stays final when a fallback or an exception handler answers it, since each later run would meet it too. */
public boolean isFinalFailureOfStep(@Nullable Throwable thrown) {
    return thrown != null && journal.finalFailures.containsValue(thrown);
}

public boolean stepIsRunning() {
        return ended ? endedDuringStep : busy.get();
    }

    /**
     * Decides what becomes of the key. {@link Verdict#DOUBT} gives up the lease and keeps the journal, so that the operation can
     * be resumed.
     *
     * @param run null if the last try has not asked for its steps
     * @param returned whether it gave a result, and has handled its input
     * @param finalFailure its exception, if that ends the operation for good
     */
    public Verdict verdict(
            @Nullable StepRun run, boolean returned, @Nullable Throwable finalFailure, Policy.Rule rule, Reply.Kind replied) {
        if (stepIsRunning() || !journal.isCertain()) {
            return Verdict.DOUBT;
        }
        Progress progress = journal.progress();
        if (!returned && finalFailure == null) {
            return progress.hasBegun() || journal.wasPromised() ? Verdict.DOUBT : Verdict.FREE;
        }
        boolean passedAll = run == null ? progress.steps().isEmpty() : run.hasPassedAll();
        // An exception handler may answer the open step's own exception with a 4xx, which the step could not know.
        boolean openStepIsAnswered = run != null && finalFailure != null && run.isFailureOfOpenStep(finalFailure) && replied == Reply.Kind.CALLER_ERROR;
        if (!passedAll || (progress.open() != null && !openStepIsAnswered)) {
            return Verdict.DOUBT;
        }
        return progress.hasFinishedStep() || (returned && rule == Policy.Rule.NONE) ? Verdict.KEEP : Verdict.FREE;
    }

    void enter(StepRun run) {
        if (!busy.compareAndSet(false, true)) {
            throw new IllegalStateException(
                    ended
                            ? "The guarded call has ended, so no further step of it runs"
                            : "Another step of " + journal.call.operation()
                                    + " is running. Steps run one after the other, and never inside each other.");
        }
        if (ended || !run.equals(latest)) {
            busy.set(false);
            throw new IllegalStateException(
                    "This try of " + journal.call.operation() + " has ended, so no further step of it runs");
        }
    }

    void leave() {
        busy.set(false);
    }
}
