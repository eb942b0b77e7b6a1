package dev.idem.internal.steps;

import java.util.concurrent.TimeoutException;

import static dev.idem.internal.steps.Progress.quote;

import dev.idem.IdemException;
import dev.idem.internal.support.Causes;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.RunningSteps.Step;
import dev.idem.spi.Task;
import dev.idem.spi.ValueCodec;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Type;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Judges what a step has returned or thrown, turns that into what is stored, and gives it back in a later run. */
final class StepOutcomes {

    private static final Logger LOG = System.getLogger(StepOutcomes.class.getName());

    /** A step's result as the method gets it, and the progress that holds it. */
    record Result(@Nullable Object value, Progress progress) {}

    private final AttemptJournal journal;
    private final Task task;
    private final Policy policy;
    private final ValueCodec values;

    StepOutcomes(AttemptJournal journal, Task task) {
        this.journal = journal;
        this.task = task;
        this.policy = journal.call.policy();
        this.values = journal.context.settings().values();
    }

    /** Returns whether an exception is the answer for good. A refusal from a lock or guard further in never is. */
    boolean isFinal(Throwable thrown) {
        return thrown instanceof Exception
                && Causes.of(thrown, IdemException.class).findAny().isEmpty()
                && (policy.ruleFor(thrown) == Policy.Rule.KEEP
                        || task.replyToFailure(thrown).kind().blamesCaller());
    }

    /**
 * A timeout or a broken connection is no answer from a receiver, even if the application turns each exception into a 4xx. Nor does a
 * rate limit, or a conflict with the first request, say what became of that one.
 */
boolean mayBeAnAnswer(Throwable thrown, boolean sentBefore) {
    if (policy.ruleFor(thrown) == Policy.Rule.KEEP) {
        return true;
    }
    return Causes.of(thrown, Exception.class).noneMatch(cause -> cause instanceof IOException || cause instanceof TimeoutException)
            && !(sentBefore && task.replyToFailure(thrown).kind() == Reply.Kind.CALLER_ERROR_FOR_NOW);
}

    /** A 4xx from asking may be about the question itself, so only what {@code keepOn} names tells of the request. */
    boolean isFinalWhenAsking(Throwable thrown) {
        return isFinal(thrown) && policy.ruleFor(thrown) == Policy.Rule.KEEP;
    }

    boolean showsThatNothingHappened(Throwable thrown) {
        Policy.Rule rule = policy.ruleFor(thrown);
        return rule == Policy.Rule.FREE || rule == Policy.Rule.FREE_UNLESS_COMMITTED;
    }

    /** The value is decoded at once, so that the first run sees just what a resumed one would. */
    Result finished(Step step, @Nullable Object value) {
        String what = "The result of the step " + quote(step.name());
        byte[] stored = values.encodeLasting(what, value, step.type());
        Progress next = journal.progress().plus(new Progress.Ended(step.name(), null, stored));
        journal.requireRoom(what, next);
        try {
            return new Result(values.decodeLasting(stored, step.type()), next);
        } catch (IOException e) {
            throw new IllegalArgumentException(what + " cannot be stored: " + e.getMessage(), e);
        }
    }

    Progress failed(Step step, Throwable failure) {
        journal.finalFailures.put(step.name(), failure);
String type = failure.getClass().getName();
        try {
            if (typeNamed(type).isPresent()) {
                byte[] stored = values.encodeLasting("An exception", failure, failure.getClass());
                Progress next = journal.progress().plus(new Progress.Ended(step.name(), type, stored));
                journal.requireRoom("An exception", next);
                return next;
            }
        } catch (IllegalArgumentException e) {
            LOG.log(Level.DEBUG, "Only the class of a step's exception is stored", e);
        }
        return journal.progress().plus(new Progress.Ended(step.name(), type, new byte[0]));
    }

    /** Returns or throws what the step did when it ran. */
    @Nullable
    Object replay(Step step, Progress.Ended ended) throws Exception {
        String failure = ended.failure();
        if (failure == null) {
            return decode(step, ended.value(), step.type());
        }
        if (journal.finalFailures.get(step.name()) instanceof Exception known) { throw known; }
Optional<Class<?>> type = typeNamed(failure);
        if (type.isPresent()
                && ended.value().length > 0
                && decode(step, ended.value(), type.get()) instanceof Exception again) {
            journal.finalFailures.put(step.name(), again);
throw again;
        }
        throw journal.doubt(cannotThrowAgain(ended), null);
    }

    @Nullable
    Object decode(Step step, byte[] stored, Type type) {
        try {
            return values.decodeLasting(stored, type);
        } catch (IOException e) {
            throw journal.doubt(
                    "What is stored for its step " + quote(step.name()) + " does not decode as " + type.getTypeName()
                            + ": " + e.getMessage(),
                    e);
        }
    }

    static String cannotThrowAgain(Progress.Ended step) {
        return "The method has gone on after its step " + quote(step.name()) + " failed with " + step.failure()
                + ", which a resumed run cannot throw again. Name that very class in keepOn, and let it hold only plain data.";
    }

    /** No class is ever loaded by a name from the store, so only those that the code names can come back. */
    private Optional<Class<?>> typeNamed(String name) {
        return Stream.concat(policy.keepOn().stream(), task.failureTypes().stream())
                .flatMap(StepOutcomes::withNamedSubclasses)
                .filter(type -> type.getName().equals(name))
                .findAny();
    }

    /** A class names the subclasses that it permits, and those that are nested in it. */
private static Stream<Class<?>> withNamedSubclasses(Class<?> type) {
    Stream<Class<?>> named = type.isSealed()
            ? Stream.of(type.getPermittedSubclasses())
            : Stream.of(type.getDeclaredClasses()).filter(type::isAssignableFrom);
    return Stream.concat(Stream.of(type), named.flatMap(StepOutcomes::withNamedSubclasses));
}
}
