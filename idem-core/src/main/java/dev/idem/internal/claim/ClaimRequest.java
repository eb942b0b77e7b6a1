package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.spi.Observer;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one call wants from the {@link ClaimAcquirer}, and the rules for a record that it finds in its way.
 *
 * @param claims one for each key, with no owner yet unless it is to be resumed. Only a batch has several.
 * @param rejectsRepeats whether a record that is done is refused as a duplicate, even if it has a result
 * @param sharesResult whether another caller may have the result, or take the record over
 * @param takesOver whether a record that is in doubt may be claimed
 * @param freeUntilCommit see {@link Claim#freeUntilCommit}
 */
public record ClaimRequest(
        Kind kind,
        List<Claim> claims,
        Duration waitFor,
        boolean rejectsRepeats,
        boolean sharesResult,
        boolean takesOver,
        boolean freeUntilCommit,
        Format1Records format1,
        @Nullable Journaling journaling) {

    /** Keeps a journal with the record of one key. */
    public interface Journaling {

        boolean hasSteps();

        /** Returns the claim with the journal that a new operation begins with. */
        Claim attachTo(Claim claim);

        /** Throws if the operation that has left this claim's record is in doubt. */
        void requireResumable(Claim claim);
    }
    /** The things that are claimed. */
    public enum Kind {
        /** The key or token of one guarded call. */
        KEY,
        /** All the keys of a batch that are not done yet, or none of them. */
        BATCH,
        LOCK,
        /** The record that the given claim has left unfinished. It is taken over, and never made. */
        RESUME,
        /** A token that is done as soon as it is claimed. */
        SPEND
    }

    public static ClaimRequest toLock(Claim claim, Duration waitFor) {
        return new ClaimRequest(
                Kind.LOCK, List.of(claim), waitFor, false, false, false, false, Format1Records.NONE, null);
    }

    public static ClaimRequest toSpend(Claim claim) {
        return new ClaimRequest(
                Kind.SPEND, List.of(claim), Duration.ZERO, true, false, false, false, Format1Records.NONE, null);
    }

    public static ClaimRequest toResume(Claim left, Journaling journaling) {
        return new ClaimRequest(
                Kind.RESUME,
                List.of(StepRecords.plain(left)),
                Duration.ZERO,
                false,
                false,
                true,
                false,
                Format1Records.NONE,
                journaling);
    }

    /**
     * Decides what a repeat gets.
     *
     * @return the stored result, or null if the call has to wait or poll again
     * @throws IdemException if the call is refused
     */
    byte @Nullable [] answer(Claim claim, @Nullable Found found, ClaimContext context) {
        if (found == Found.Signal.NO_SUCH_TOKEN) {
            throw new IdemException.TokenInvalid();
        }
        if (kind == Kind.SPEND) {
            throw isFinal(claim, found) ? new IdemException.Duplicate(operation()) : stillHeld();
        }
        if (kind == Kind.RESUME) {
            throw stillHeld();
        }
        if (!(found instanceof Found.Existing record) || Placeholders.isPlaceholder(record)) {
            return null;
        }
        // Another caller must not even learn whether the content matches.
        boolean mayRead = mayRead(claim, record);
        if (kind == Kind.KEY && mayRead && !hasSameSteps(claim, record) && !hasSameContent(claim, record)) {
            throw new IdemException.KeyReused(operation());
        }
        if (!isFinal(claim, record)) {
            return null;
        }
        if (record.state() == Found.State.IN_DOUBT) {
            context.observers().happened(Observer.Event.IN_DOUBT, claim.label());
            throw new IdemException.OutcomeUnknown(operation());
        }
        if (!mayRead || rejectsRepeats || record.result().length == 0) {
            throw new IdemException.Duplicate(operation());
        }
        byte[] result = context.settings().cipher().decrypt(claim, record.result());
        context.observers().happened(Observer.Event.REPLAYED, claim.label());
        return result;
    }

    /** Returns whether waiting would change nothing for this claim. */
    boolean isFinal(Claim claim, @Nullable Found found) {
        return found instanceof Found.Existing record
                ? kind != Kind.LOCK && record.state() != Found.State.RUNNING && !mayTakeOver(claim, record)
                : found == Found.Signal.NO_SUCH_TOKEN;
    }

    /** A store need not give the caller or content of a batch's records, so those are not compared. */
    boolean mayTakeOver(Claim claim, Found.Existing record) {
        if (record.state() != Found.State.IN_DOUBT) {
            return false;
        }
        if (hasSameSteps(claim, record)) {
            return journaling != null && journaling.hasSteps() && mayRead(claim, record);
        }
        return takesOver && (kind == Kind.BATCH || (mayRead(claim, record) && hasSameContent(claim, record)));
    }

    /** Returns whether the record was made for this content by an operation with steps. */
    private boolean hasSameSteps(Claim claim, Found.Existing record) {
        return StepRecords.flip(record.content())
                .equals(StepRecords.plain(claim).content());
    }

    private boolean mayRead(Claim claim, Found.Existing record) {
        return sharesResult || record.caller().equals(claim.caller());
    }

    private boolean hasSameContent(Claim claim, Found.Existing record) {
        // Under its id of format 1 a call has the content of that format, but the record there may be of either.
        return record.content().equals(StepRecords.plain(claim).content())
                || record.content().equals(claims.get(0).content())
                || format1.hadContent(record.content());
    }

    /** Returns the refusal for a call that can wait no longer. */
    IdemException stillHeld() {
        return kind == Kind.LOCK ? new IdemException.Locked(operation()) : new IdemException.InProgress(operation());
    }

    private String operation() {
        return claims.get(0).label().operation();
    }
}
