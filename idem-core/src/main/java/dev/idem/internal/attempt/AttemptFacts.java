package dev.idem.internal.attempt;

import dev.idem.spi.Policy;
import dev.idem.spi.transaction.TransactionOutcome;

/**
 * All that is known of one try at guarded work when it has ended.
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
record AttemptFacts(
        Progress progress,
        Policy.Rule rule,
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
}
