package dev.idem.internal.steps;

import dev.idem.Caller;
import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.Fields;
import dev.idem.spi.RunningSteps.Kind;
import dev.idem.store.Label;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a journal says of one operation, as a value. Each time in it is an age of the journal in milliseconds, so that only the
 * store's clock counts.
 *
 * @param nonce makes the keys of its steps differ from those of an earlier operation with the same key
 * @param resume null unless it is finished with no client
 * @param steps those that have an outcome, in the order in which they ran
 * @param open the step whose work may have been done, though it has no outcome
 * @param lastError empty if there is none, as is {@code doubt}, which says why it waits for an operator
 */
public record Progress(
        long nonce,
        @Nullable Resume resume,
        List<Ended> steps,
        @Nullable Open open,
        int tries,
        String lastError,
        String doubt) {

    private static final char TAG = 'P';
    private static final Backoff PAUSES = new Backoff(Duration.ofSeconds(1), Duration.ofMinutes(5));

    /**
     * What is needed to make the call again.
     *
     * @param from when the time limit began: at the start, or when an operator last stepped in
     */
    public record Resume(Caller caller, List<byte[]> arguments, long from, long within) {}

    /**
     * A step that has finished, or has failed for good.
     *
     * @param failure the name of the exception's class, or null if the step has finished
     * @param value the result or the exception. It is empty for an exception that could not be stored.
     */
    @SuppressWarnings("ArrayRecordComponent")
    public record Ended(String name, @Nullable String failure, byte[] value) {}

    /**
     * The open step.
     *
     * @param since the earliest time at which its work may have begun
     * @param settled the result that an operator has given it, or null
     */
    @SuppressWarnings("ArrayRecordComponent")
    public record Open(String name, Kind kind, long since, byte @Nullable [] settled) {}

    static Progress first(long nonce, @Nullable Resume resume) {
        return new Progress(nonce, resume, List.of(), null, 1, "", "");
    }

    Progress plus(Ended step) {
        List<Ended> all = new ArrayList<>(steps);
        all.add(step);
        return new Progress(nonce, resume, List.copyOf(all), null, tries, lastError, doubt);
    }

    Progress withOpen(@Nullable Open step) {
        return new Progress(nonce, resume, steps, step, tries, lastError, doubt);
    }

    Progress withoutResume() {
    return new Progress(nonce, null, steps, open, tries, lastError, doubt);
}

Progress triedAgain() {
        return new Progress(nonce, resume, steps, open, tries + 1, lastError, doubt);
    }

    Progress failedWith(Throwable failure) {
        return new Progress(nonce, resume, steps, open, tries, Label.readable(failure.toString()), doubt);
    }

    Progress inDoubt(String reason) {
        return new Progress(nonce, resume, steps, open, tries, lastError, reason);
    }

    /** Lifts the doubt, and starts the time limit anew. */
    Progress restartedAt(long age) {
        Resume anew = resume == null ? null : new Resume(resume.caller, resume.arguments, age, resume.within);
        return new Progress(nonce, anew, steps, open, tries, lastError, "");
    }

    /** Returns whether any step has had an effect, or may have had one. */
    boolean hasBegun() {
        return open != null || hasFinishedStep();
    }

    boolean hasFinishedStep() {
        return steps.stream().anyMatch(step -> step.failure == null);
    }

    /** Says why an operation that is not running must not go on, or returns an empty text. */
    String whyInDoubt(long age, long keyLife) {
        if (!doubt.isEmpty()) {
            return doubt;
        }
        String ofStep = whyOpenStepIsInDoubt(age, keyLife);
        return ofStep.isEmpty() && resume != null && age - resume.from >= resume.within
                ? "It was not finished within its resumeWithin."
                : ofStep;
    }

    String whyOpenStepIsInDoubt(long age, long keyLife) {
        if (open == null || open.settled != null) {
            return "";
        }
        if (open.kind == Kind.ONCE) {
            return "The outcome of its step " + quote(open.name) + " is unknown, and that step runs at most once.";
        }
        return open.kind == Kind.KEYED && age - open.since >= keyLife
                ? "The outcome of its step " + quote(open.name)
                        + " is unknown, and the receiver may have forgotten its key."
                : "";
    }

    /** Returns when an operation that has just stopped is to be resumed, or else to be checked for doubt. */
    long dueIn(long age, long keyLife, long never) {
        long keyEnds =
                open != null && open.kind == Kind.KEYED && open.settled == null ? open.since + keyLife - age : never;
        long nextTry = resume == null
                ? never
                : Math.min(PAUSES.pause(tries - 1).toMillis(), resume.from + resume.within - age);
        return Math.max(0, Math.min(keyEnds, nextTry));
    }

    long storedBytes() {
        long arguments = resume == null
                ? 0
                : resume.arguments.stream().mapToLong(each -> each.length).sum();
        return arguments + steps.stream().mapToLong(step -> step.value.length).sum();
    }

    static String quote(String name) {
        return "'" + Label.readable(name) + "'";
    }

    byte[] encode() {
        Fields fields =
                new Fields(TAG).number(nonce).number(tries).text(lastError).text(doubt);
        fields.number(resume == null ? -1 : resume.arguments.size());
        if (resume != null) {
            resume.arguments.forEach(fields::bytes);
            fields.text(resume.caller.id())
                    .text(resume.caller.tenant())
                    .number(resume.from)
                    .number(resume.within);
        }
        fields.number(steps.size());
        steps.forEach(step -> fields.text(step.name).text(step.failure).bytes(step.value));
        fields.text(open == null ? null : open.name);
        if (open != null) {
            fields.text(open.kind.name()).number(open.since).bytes(open.settled);
        }
        return fields.finish();
    }

    /** Throws a {@link RuntimeException} if the bytes are damaged, or of a later format. */
    static Progress decode(byte[] stored) {
        Fields.Reader in = new Fields.Reader(TAG, stored);
        long nonce = in.number();
        int tries = Math.toIntExact(in.number());
        String lastError = in.text();
        String doubt = in.text();
        long argumentCount = in.number();
        List<byte[]> arguments = new ArrayList<>();
        while (arguments.size() < argumentCount) {
            arguments.add(in.bytes());
        }
        Resume resume = argumentCount < 0
                ? null
                : new Resume(
                        new Caller(in.textOrNull(), in.textOrNull()), List.copyOf(arguments), in.number(), in.number());
        List<Ended> steps = new ArrayList<>();
        for (long left = in.number(); left > 0; left--) {
            steps.add(new Ended(in.text(), in.textOrNull(), in.bytes()));
        }
        String openName = in.textOrNull();
        Open open =
                openName == null ? null : new Open(openName, Kind.valueOf(in.text()), in.number(), in.bytesOrNull());
        return new Progress(nonce, resume, List.copyOf(steps), open, tries, lastError, doubt);
    }
}
