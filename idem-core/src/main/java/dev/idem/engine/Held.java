package dev.idem.engine;

import dev.idem.store.Claim;
import org.jspecify.annotations.Nullable;

/** What an attempt holds until its verdict is written: one claim, or those of a batch. */
interface Held {

    /** Returns the claim, or the first of them. */
    Claim claim();

    /** Asks the store whether the hold still stands, and gives it a whole lease if so. */
    boolean confirm();

    /** Writes into the record's transaction. If this throws, that transaction must not commit. */
    void writeJoined(Verdict verdict, byte[] result);

    /**
     * Writes outside any transaction, and ends the hold. The work is over, so a failure is for the backlog and not for
     * the caller. Returns false if the hold turns out to have been lost.
     */
    boolean writeAlone(Verdict verdict, byte[] result);

    /** Lets a repeat in the same open transaction have the result, where it would otherwise wait for itself. */
    void keepForThisThread(byte[] result);

    /** Lets the waiters in this JVM go on, with the result if it is final. */
    void end(byte @Nullable [] result);
}
