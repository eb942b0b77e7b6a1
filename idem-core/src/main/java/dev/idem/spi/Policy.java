package dev.idem.spi;

import static dev.idem.SetupException.Kind.INVALID_SETTING;

import dev.idem.SetupException;
import dev.idem.store.Claim;
import java.time.Duration;
import java.util.List;

/**
 * How one operation treats repeats and failures.
 *
 * @param ttl how long a finished record is kept
 * @param waitFor how long a repeat waits for a running attempt
 * @param maxRunTime when the renewals of a running attempt end
 * @param reject whether a repeat is refused in place of being given the stored result
 * @param sharesResult whether any caller is given the stored result of a business key
 * @param resumeWithin for how long after its start an unfinished call is finished with no client, or zero
 * @param retryOn the exceptions that the operation itself says have had no effect
 * @param keepOn the exceptions that are final, even after a rollback
 * @param sharedRetryOn those of the application's harmless exceptions that apply to this operation
 */
public record Policy(
        Duration ttl,
        Duration waitFor,
        Duration maxRunTime,
        boolean reject,
        boolean sharesResult,
        InDoubt inDoubt,
        Effects effects,
        Duration resumeWithin,
        List<Class<? extends Throwable>> retryOn,
        List<Class<? extends Throwable>> keepOn,
        List<Class<? extends Throwable>> sharedRetryOn) {
    public static final Duration FOREVER = Duration.ofMillis(Claim.FOREVER);

    /** What a repeat does with a key whose attempt may or may not have had an effect: it is refused, runs, or asks first. */
    public enum InDoubt {
        HOLD,
        RERUN,
        RECOVER
    }

    /** Where the work's effects are: anywhere, each in a transaction that Idem sees, or each in a step. */
    public enum Effects {
        ANY,
        TRANSACTIONS,
        STEPS
    }

    /** What the application's settings say of one exception or result. */
    public enum Rule {
        NONE,
        /** The operation's {@code keepOn} names the exception. */
        KEEP,
        /** The operation's own {@code retryOn} or {@code unless} applies. */
        FREE,
        /** A setting for all operations applies. It knows less about this one, so a commit overrules it. */
        FREE_UNLESS_COMMITTED
    }

    public Policy {
        requireAtLeast("ttl", ttl, Duration.ofMillis(1));
        requireAtLeast("time to wait", waitFor, Duration.ZERO);
        requireAtLeast("time to resume", resumeWithin, Duration.ZERO);
        requireAtLeast("max run time", maxRunTime, Duration.ofMillis(1));
    }

    /** Throws a {@link SetupException} that names the setting if its value is too short. */
    public static void requireAtLeast(String setting, Duration value, Duration least) {
        if (value.compareTo(least) < 0) {
            throw new SetupException(
                    INVALID_SETTING,
                    "The " + setting + " is " + value.toMillis() + "ms.",
                    "Set it to at least " + least.toMillis() + "ms.");
        }
    }

    public Policy waitingAtMost(Duration limit) {
        return waitFor.compareTo(limit) <= 0
                ? this
                : new Policy(
                        ttl,
                        limit,
                        maxRunTime,
                        reject,
                        sharesResult,
                        inDoubt,
                        effects,
                        resumeWithin,
                        retryOn,
                        keepOn,
                        sharedRetryOn);
    }

    public boolean effectsInTransactions() {
        return effects == Effects.TRANSACTIONS;
    }

    public boolean hasSteps() {
        return effects == Effects.STEPS;
    }

    public boolean resumes() {
        return !resumeWithin.isZero();
    }

    /** Returns whether a repeat may take a key that is in doubt. */
    public boolean takesOver() {
        return inDoubt != InDoubt.HOLD;
    }

    public boolean recovers() {
        return inDoubt == InDoubt.RECOVER;
    }

    /** Returns the rule of the listed type that is closest to the failure's own class. */
    public Rule ruleFor(Throwable failure) {
        for (Class<?> type = failure.getClass(); type != null; type = type.getSuperclass()) {
            // Idem's own refusal of a set-up is not the work's answer, however wide a type keepOn names.
            if (keepOn.contains(type) && !(failure instanceof SetupException)) {
                return Rule.KEEP;
            }
            if (retryOn.contains(type)) {
                return Rule.FREE;
            }
            if (sharedRetryOn.contains(type)) {
                return Rule.FREE_UNLESS_COMMITTED;
            }
        }
        return Rule.NONE;
    }
}
