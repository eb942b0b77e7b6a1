package dev.idem.internal.attempt;

import dev.idem.internal.claim.Verdict;
import dev.idem.spi.Policy.Rule;
import dev.idem.spi.transaction.TransactionOutcome;

/**
 * All that is known of one try at guarded work when it has ended, and the verdict as a pure function of that.
 *
 * @param rule what the application's own settings say of the exception or result
 * @param callerError whether the reply to the failure blames the call. A refusal from a lock or guard further in never does.
 * @param enclosing the end of the transaction that the method ran in, whether its own or its caller's
 * @param ownTransaction whether the method itself is transactional, so that all its work is part of that transaction
 * @param inner the combined end of the transactions that began during the work
 * @param unseenWork whether a part of the work ran on another thread, which no rollback that was seen has undone
 * @param clientKey whether the key is a token or an Idempotency-Key, so that the client can pick a new one after an error
 * @param recovers whether the method has a way to find out what an earlier attempt did
 * @param effectsInTransactions whether the method says that each of its effects is a write in a transaction
 */
record TryFacts(
        Progress progress,
        Rule rule,
        boolean callerError,
        TransactionOutcome enclosing,
        boolean ownTransaction,
        TransactionOutcome inner,
        boolean unseenWork,
        boolean clientKey,
        boolean recovers,
        boolean effectsInTransactions) {

    /** How far the application's code got. */
    enum Progress {
        NOT_STARTED,
        /** It began, and its end was not seen. */
        UNFINISHED,
        RETURNED,
        THREW
    }

    /** Decides what becomes of the key. Only proof frees it: where an effect cannot be ruled out, there may be one. */
    Verdict verdict() {
        return switch (progress) {
            case NOT_STARTED -> Verdict.FREE;
            case UNFINISHED -> Verdict.DOUBT;
            case RETURNED, THREW -> afterEnd();
        };
    }

    private Verdict afterEnd() {
        TransactionOutcome all = enclosing.and(inner);
        if (rule == Rule.KEEP) {
            return Verdict.KEEP;
        }
        if (rule == Rule.FREE || (rule == Rule.FREE_UNLESS_COMMITTED && !all.mayHaveCommitted())) {
            return Verdict.FREE;
        }
        // What a transactional method commits in other transactions, such as an audit row, follows its own transaction.
        TransactionOutcome decisive = ownTransaction && !effectsInTransactions ? enclosing : all;
        boolean rolledBack = decisive == TransactionOutcome.ROLLED_BACK && !unseenWork;
        if (rolledBack && enclosing == TransactionOutcome.ROLLED_BACK) {
            return Verdict.FREE;
        }
        if (progress == Progress.RETURNED) {
            boolean stands = enclosing == TransactionOutcome.NONE || enclosing == TransactionOutcome.COMMITTED;
            return stands ? Verdict.KEEP : Verdict.DOUBT;
        }
        if (decisive == TransactionOutcome.UNKNOWN) {
            return Verdict.DOUBT;
        }
        if (decisive != TransactionOutcome.COMMITTED && showsThatNothingHappened(rolledBack)) {
            return Verdict.FREE;
        }
        // A client can pick a new key, so it is given the same error again, unless recovery can tell it more.
        return clientKey && (callerError || !recovers) ? Verdict.KEEP : Verdict.DOUBT;
    }

    /** Judges a failure with no commit. An inner rollback alone proves nothing, since a card may have been charged before it. */
    private boolean showsThatNothingHappened(boolean rolledBack) {
        return (effectsInTransactions && !unseenWork) || (callerError && (rolledBack || !clientKey));
    }
}
