package dev.idem.internal.steps;

import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.spi.ValueCodec;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.JournalStore.Unfinished;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** What an operator can see of one unfinished operation, and do with it. Each change holds only if nothing has changed since. */
public final class JournalAdmin {

    /**
     * An operation as it was read, without its arguments and results.
     *
     * @param place the name of its place, which is empty unless the store routes
     * @param failedSteps those that have failed for good, after which the method went on
     * @param doubt why it is in doubt, or null
     */
    public record View(
            String place,
            Store store,
            Claim claim,
            int revision,
            boolean running,
            boolean hasSteps,
            boolean resumable,
            Duration age,
            int tries,
            List<String> finishedSteps,
            List<String> failedSteps,
            @Nullable String openStep,
            @Nullable String openStepKey,
            @Nullable String lastError,
            @Nullable String doubt) {}

    private final Journals journals;
    private final Resumer resumer;

    public JournalAdmin(ClaimContext context, Resumer resumer) {
        this.journals = new Journals(context);
        this.resumer = resumer;
    }

    public @Nullable View find(String place, Store store, Digest id) {
        JournalStore kept = store.journals();
        Unfinished found = kept == null ? null : kept.find(id);
        if (found == null || !found.journal().namespace().equals(journals.namespace())) {
            return null;
        }
        Progress progress;
        try {
            progress = journals.decode(found);
        } catch (RuntimeException unreadable) {
            progress = Progress.first(0, null);
        }
        Progress.Open open = progress.open();
        return new View(
                place,
                store,
                found.claim().with(null),
                found.journal().revision(),
                found.running(),
                found.claim().hasSteps(),
                found.journal().resumable(),
                Duration.ofMillis(found.ageMillis()),
                progress.tries(),
                progress.steps().stream()
                        .filter(step -> step.failure() == null)
                        .map(Progress.Ended::name)
                        .toList(),
                progress.steps().stream()
                        .filter(step -> step.failure() != null)
                        .map(Progress.Ended::name)
                        .toList(),
                open == null ? null : open.name(),
                open == null ? null : Journals.keyOfStep(id, progress, open.name()),
                progress.lastError().isEmpty() ? null : progress.lastError(),
                found.journal().inDoubt() ? journals.whyInDoubt(found) : null);
    }

    /** Lifts the doubt and the back-off. Returns false if the open step is still in doubt, and has to be settled. */
    public boolean resume(View view) {
        return counted("resume", restart(view, false, UnaryOperator.identity()));
    }

    /**
     * Says what became of the open step, and resumes the operation.
     *
     * @param result as {@link ValueCodec#decodeLasting} reads it, or null if the step has had no effect
     */
    public boolean settleStep(View view, byte @Nullable [] result) {
        return counted("settle-step", restart(view, true, progress -> {
            Progress.Open open = progress.open();
            return progress.withOpen(
                    open == null || result == null
                            ? null
                            : new Progress.Open(open.name(), open.kind(), open.since(), result));
        }));
    }

    /**
     * Says that what is unknown of an operation has had no effect. The steps that have finished stay so, and the key is freed only
     * if there is none, and nobody was told that the operation goes on.
     */
    public boolean settleAsNotDone(View view) {
        if (!view.finishedSteps.isEmpty() || view.resumable) {
            return counted("settle", restart(view, false, progress -> progress.withOpen(null)));
        }
        Unfinished found = unchanged(view);
        return counted(
                "settle",
                found != null
                        && journals.replace(
                                view.store, found, read(found).withOpen(null).restartedAt(0), 0)
                        && view.store.release(found.claim()));
    }

    /** Ends the operation for good. Repeats get the result, or {@code duplicate} if it is empty. */
    public boolean settle(View view, byte[] result) {
        return counted("settle", end(view, result));
    }

    public boolean abandon(View view) {
        return counted("abandon", end(view, new byte[0]));
    }

    private boolean counted(String action, boolean changed) {
        return journals.context().observers().operatorActed(action, changed);
    }

    private boolean end(View view, byte[] result) {
        Unfinished found = unchanged(view);
        if (found == null) {
            return false;
        }
        Claim left = found.claim();
        Journal stopped = found.journal().next(true, 0, found.journal().bytes());
        Claim claim = left.by(
                        OwnerIds.next(),
                        new Claim.Times(
                                journals.lease(), Claim.FOREVER, left.times().ttl()))
                .with(stopped);
        byte[] stored = result.length == 0
                ? result
                : journals.context().settings().cipher().encryptOrThrow(claim.id(), result);
        // The journal is put in doubt first, so that nothing resumes it if this instance dies before the completion.
        return Journals.of(view.store).save(left, stopped)
                && view.store.takeOver(claim, left.owner())
                && view.store.complete(claim, stored);
    }

    private boolean restart(View view, boolean needsOpenStep, UnaryOperator<Progress> change) {
        Unfinished found = unchanged(view);
        if (found == null || (needsOpenStep && view.openStep == null)) {
            return false;
        }
        Progress next = change.apply(read(found)).restartedAt(found.ageMillis());
        if (!next.whyInDoubt(found.ageMillis(), journals.keyLife()).isEmpty()
                || !journals.replace(view.store, found, next, 0)) {
            return false;
        }
        resumer.lookIn(Duration.ZERO);
        return true;
    }

    private Progress read(Unfinished found) {
        try {
            return journals.decode(found);
        } catch (RuntimeException e) {
            throw new IdemException.OutcomeUnknown(found.journal().operation(), journals.whyInDoubt(found), e);
        }
    }

    private static @Nullable Unfinished unchanged(View view) {
        Unfinished found = Journals.of(view.store).find(view.claim.id());
        return found != null
                        && !found.running()
                        && found.claim().owner() == view.claim.owner()
                        && found.journal().revision() == view.revision
                ? found
                : null;
    }
}
