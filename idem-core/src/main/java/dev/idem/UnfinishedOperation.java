package dev.idem;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.steps.JournalAdmin;
import dev.idem.spi.ValueCodec;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An operation with steps or {@code resumeWithin} that has begun and not ended, as the {@link Backlog} found it. Each method that
 * changes it returns false, and changes nothing, if it is running or has changed since.
 */
public final class UnfinishedOperation {

    private final JournalAdmin admin;
    private final JournalAdmin.View view;
    private final ValueCodec values;

    UnfinishedOperation(JournalAdmin admin, JournalAdmin.View view, ValueCodec values) {
        this.admin = admin;
        this.view = view;
        this.values = values;
    }

    /** Returns the id by which the log and the actuator's endpoint name it. */
    public String id() {
        return view.claim().id().toString();
    }

    public String operation() {
        return view.claim().label().operation();
    }

    /** Returns the key, cut to 255 characters. It is empty for a token. */
    public String key() {
        return view.claim().label().key();
    }

    /** Returns who made the call, as {@code id} or {@code tenant/id}, or an empty string. */
    public String caller() {
        return view.claim().label().caller();
    }

    public Duration age() {
        return view.age();
    }

    public int tries() {
        return view.tries();
    }

    public boolean isRunning() {
        return view.running();
    }

    public List<String> finishedSteps() {
        return view.finishedSteps();
    }

    /** Returns the step that may have taken effect, though it has no result. */
    public Optional<String> openStep() {
        return Optional.ofNullable(view.openStep());
    }

    /** Returns the key that the open step has sent, to ask its receiver what happened. */
    public Optional<String> openStepKey() {
        return Optional.ofNullable(view.openStepKey());
    }

    public Optional<String> lastError() {
        return Optional.ofNullable(view.lastError());
    }

    /** Says why it waits for an operator, if it does. Repeats are then refused as {@code outcome-unknown}. */
    public Optional<String> whyInDoubt() {
        return Optional.ofNullable(view.doubt());
    }

    /**
     * Lifts its doubt and starts its {@code resumeWithin} anew, so that an instance resumes it at once. Without that attribute, the
     * next repeat does. Returns false if the outcome of its open step has to be settled first.
     */
    public boolean resume() {
        return admin.resume(view);
    }

    /**
     * Says that the open step has taken effect, and then does what {@link #resume} does.
     *
     * @param type the one that the code gives the step, or {@code void.class}
     */
    public boolean settleStep(Type type, @Nullable Object result) {
        return admin.settleStep(view, values.encodeLasting("The result", result, type));
    }

    /** Says that the open step has had no effect and never will, so that it runs again, and then does what {@link #resume} does. */
    public boolean settleStepAsNotDone() {
        return admin.settleStep(view, null);
    }

    /**
     * Ends it with a result, which the repeats of a service get. No further step runs.
     *
     * @param type the one that the method returns
     */
    public boolean settle(Type type, @Nullable Object result) {
        String whyNot = result == null ? null : values.whyNotReplayed(result, type);
        if (whyNot != null) {
            throw new IllegalArgumentException("The result cannot be stored: " + whyNot);
        }
        return admin.settle(
                view, requireNonNull(values.encode(operation(), result, type).bytes()));
    }

    /** Ends it with no result. No further step runs, nothing is undone, and repeats are refused as duplicates. */
    public boolean abandon() {
        return admin.abandon(view);
    }

    @Override
    public String toString() {
        return view.claim().label() + " after the steps " + view.finishedSteps();
    }
}
