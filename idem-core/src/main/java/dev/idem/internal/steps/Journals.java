package dev.idem.internal.steps;

import static dev.idem.SetupException.Kind.STEPS_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Observer;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;

/** Reads and writes the {@link Progress} in journals, for attempts, the {@link Resumer} and operators alike. */
record Journals(ClaimContext context) {

    private static final Logger LOG = System.getLogger(Journals.class.getName());

    static JournalStore of(Store place) {
        JournalStore journals = place.journals();
        if (journals == null) {
            throw new SetupException(
                    STEPS_SETUP,
                    "The store " + place.getClass().getName() + " does not support steps or resumeWithin.",
                    "Use the database or Redis store, or implement journals() in this store.");
        }
        return journals;
    }

    static String keyOfStep(Digest id, Progress progress, String step) {
        return Digester.derivedKey(id, "step " + Long.toHexString(progress.nonce()) + " " + step);
    }

    String namespace() {
        return Label.readable(context.settings().namespace());
    }

    long keyLife() {
        return Settings.millis(context.settings().stepKeyLife());
    }

    long lease() {
        return Settings.millis(context.settings().lease());
    }

    byte[] encode(Digest id, Progress progress) {
        return context.settings().cipher().encryptOrThrow(id, progress.encode());
    }

    /** Throws a {@link RuntimeException} if this instance cannot read it. */
    Progress decode(JournalStore.Unfinished found) {
        return Progress.decode(context.settings()
                .cipher()
                .decryptOrThrow(found.claim().id(), found.journal().bytes()));
    }

    /** Returns the journal that follows {@code before}. One in doubt is never due, and its time says since when. */
    Journal next(Digest id, Journal before, Progress progress, long dueInMillis) {
        boolean inDoubt = !progress.doubt().isEmpty();
        return before.next(inDoubt, inDoubt ? 0 : dueInMillis, encode(id, progress));
    }

    /**
     * Changes the journal of an operation that is not running. Only one of several instances or operators succeeds, and a worker
     * that has only stalled can save nothing afterwards.
     */
    boolean replace(Store place, JournalStore.Unfinished found, Progress progress, long dueInMillis) {
        return !found.running()
                && of(place).save(found.claim(), next(found.claim().id(), found.journal(), progress, dueInMillis));
    }

    /** Says why a journal is in doubt, even one that this instance cannot read. */
    String whyInDoubt(JournalStore.Unfinished found) {
        try {
            String reason = decode(found).doubt();
            return reason.isEmpty()
                    ? "An instance could not read its journal, or an operator began to settle it."
                    : reason;
        } catch (RuntimeException e) {
            return "Its journal cannot be read: " + e + ".";
        }
    }

    /** Puts a journal in doubt and leaves its bytes as they are, so that an instance with the right key or release can go on. */
    void parkUnreadable(Store place, JournalStore.Unfinished found) {
        if (of(place)
                .save(
                        found.claim(),
                        found.journal().next(true, 0, found.journal().bytes()))) {
            reportDoubt(place, found.claim(), whyInDoubt(found));
        }
    }

    /** A key with no steps is reported as any other is, when its lease lapses. */
    void reportDoubt(Store place, Claim claim, String reason) {
        LOG.log(Level.WARNING, () -> claim.label() + " is in doubt. " + reason + " Its id is " + claim.id() + ".");
        if (claim.hasSteps()) {
            context.doubts().noteReported(place, claim);
            context.observers().happened(Observer.Event.IN_DOUBT, claim.label());
        }
    }
}
