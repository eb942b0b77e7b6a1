package dev.idem.engine;

import java.time.Duration;

/**
 * How one operation treats repeats and failures.
 *
 * @param maxRunTime when the renewals of a running attempt end
 * @param reject whether a repeat is refused in place of being given the stored result
 * @param effectsInTransactions whether each effect of the work is a write in a transaction that Idem sees
 */
public record Policy(
        Duration ttl,
        Duration waitFor,
        Duration maxRunTime,
        boolean reject,
        FailureRules failures,
        InDoubt inDoubt,
        boolean effectsInTransactions) {

    /** What a repeat does with a key in doubt. */
    public enum InDoubt {
        HOLD,
        RERUN,
        RECOVER
    }

    public Policy {
        Settings.requireAtLeast("ttl", ttl, Duration.ofMillis(1));
        Settings.requireAtLeast("time to wait", waitFor, Duration.ZERO);
        Settings.requireAtLeast("max run time", maxRunTime, Duration.ofMillis(1));
    }

    public Policy waitingAtMost(Duration limit) {
        return waitFor.compareTo(limit) <= 0
                ? this
                : new Policy(ttl, limit, maxRunTime, reject, failures, inDoubt, effectsInTransactions);
    }

    /** Returns whether a repeat may take a key that is in doubt. */
    public boolean takesOver() {
        return inDoubt != InDoubt.HOLD;
    }

    public boolean recovers() {
        return inDoubt == InDoubt.RECOVER;
    }
}
