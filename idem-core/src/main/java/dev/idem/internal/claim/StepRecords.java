package dev.idem.internal.claim;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.Label;

/**
 * Sets the record of an operation with steps apart from all others, since it may only be resumed, and never run anew.
 *
 * <ul>
 *   <li>Its content is marked. A call without steps never takes it over. A record in
 *       doubt that lacks the mark may have had effects outside any step, and is not resumed.
 *   <li>Its label has another namespace, so that it is not listed as in doubt merely because its lease has lapsed.
 *   <li>It never expires while it is unfinished, so that no purge forgets its steps.
 * </ul>
 */
public final class StepRecords {

    private static final long CONTENT_MARK = 0x1de3_f002_57e9_5000L;
    private static final String NAMESPACE_MARK = "steps:";

    private StepRecords() {}

    public static Claim mark(Claim plain, Journal journal) {
        Claim.Times times = new Claim.Times(
                plain.times().lease(), Claim.FOREVER, plain.times().ttl());
        return flip(plain, NAMESPACE_MARK + journal.namespace(), times).with(journal);
    }

    /** Returns the claim without its journal and its marks, as work with no journal would make it. */
    static Claim plain(Claim claim) {
        Journal journal = claim.journal();
        if (journal == null) {
            return claim;
        }
        return claim.hasSteps() ? flip(claim, journal.namespace(), claim.times()) : claim.with(null);
    }

    /** Marks a content, or takes its mark off. */
    static Digest flip(Digest content) {
        return new Digest(content.high() ^ CONTENT_MARK, content.low());
    }

    private static Claim flip(Claim claim, String namespace, Claim.Times times) {
        Label label = claim.label();
        return new Claim(
                claim.id(),
                claim.owner(),
                flip(claim.content()),
                claim.caller(),
                claim.token(),
                claim.joined(),
                times,
                new Label(namespace, label.operation(), label.caller(), label.key()));
    }
}
