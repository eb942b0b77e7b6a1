package dev.idem.test;

import dev.idem.Idem;
import dev.idem.internal.DefaultEngine;
import java.time.Duration;

/** The work that Idem does with no caller: resuming operations, and handling the entries of the outbox. */
public final class DueWork {
    static final Duration LIMIT = Duration.ofSeconds(60);

    private DueWork() {}

    /**
     * Tries all of it now, without waiting for a poll or a back-off, and returns when that has ended. Entries that this work
     * adds are handled too. What is in doubt or parked is left alone, and what fails stays in {@link Idem#backlog}. Call it
     * outside any transaction.
     *
     * @throws AssertionError if the work does not end
     */
    public static void run(Idem idem) {
        try {
            if (!engineOf(idem).backlog().runDueWork(LIMIT)) {
                throw new AssertionError("A resumed call or an outbox handler was still running after "
                        + LIMIT.toSeconds() + " seconds");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new AssertionError(e);
        }
    }

    static DefaultEngine engineOf(Idem idem) {
        return (DefaultEngine) idem.engine();
    }
}
