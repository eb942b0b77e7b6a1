package dev.idem.internal.attempt;

import dev.idem.internal.claim.Verdict;
import dev.idem.spi.Policy;
import dev.idem.spi.transaction.TransactionOutcome;

/** Decides what becomes of a key. Only proof frees one: where an effect cannot be ruled out, there may be one. */
final class OutcomeClassifier {

    private OutcomeClassifier() {}

    static Verdict classify(AttemptFacts facts) {
        return switch (facts.progress()) {
            case NOT_STARTED -> Verdict.FREE;
            case UNFINISHED -> Verdict.DOUBT;
            case RETURNED, THREW -> afterEnd(facts);
        };
    }

    private static Verdict afterEnd(AttemptFacts facts) {
        TransactionOutcome all = facts.enclosing().and(facts.inner());
        if (facts.rule() == Policy.Rule.KEEP) {
            return Verdict.KEEP;
        }
        if (facts.rule() == Policy.Rule.FREE
                || (facts.rule() == Policy.Rule.FREE_UNLESS_COMMITTED && !all.mayHaveCommitted())) {
            return Verdict.FREE;
        }
        // What a transactional method commits in other transactions, such as an audit row, follows its own transaction.
        TransactionOutcome decisive =
                facts.ownTransaction() && !facts.effectsInTransactions() ? facts.enclosing() : all;
        boolean rolledBack = decisive == TransactionOutcome.ROLLED_BACK && !facts.unseenWork();
        if (rolledBack && facts.enclosing() == TransactionOutcome.ROLLED_BACK) {
            return Verdict.FREE;
        }
        if (facts.progress() == AttemptFacts.Progress.RETURNED) {
            boolean stands =
                    facts.enclosing() == TransactionOutcome.NONE || facts.enclosing() == TransactionOutcome.COMMITTED;
            return stands ? Verdict.KEEP : Verdict.DOUBT;
        }
        if (decisive == TransactionOutcome.UNKNOWN) {
            return Verdict.DOUBT;
        }
        if (decisive != TransactionOutcome.COMMITTED && showsThatNothingHappened(facts, rolledBack)) {
            return Verdict.FREE;
        }
        // A client can pick a new key, so it is given the same error again, unless recovery can tell it more.
        return facts.clientKey() && (facts.callerError() || !facts.recovers()) ? Verdict.KEEP : Verdict.DOUBT;
    }

    /** Judges a failure with no commit. An inner rollback alone proves nothing, since a card may have been charged before it. */
    private static boolean showsThatNothingHappened(AttemptFacts facts, boolean rolledBack) {
        return (facts.effectsInTransactions() && !facts.unseenWork())
                || (facts.callerError() && (rolledBack || !facts.clientKey()));
    }
}
