package dev.idem.engine;

import dev.idem.internal.attempt.Rule;
import java.util.List;

/**
 * The exceptions of which the application knows more than Idem can see.
 *
 * @param retryOn those that the method itself says have had no effect
 * @param keepOn those that are final, even after a rollback
 * @param sharedRetryOn those that the application names for all its methods
 */
public record FailureRules(
        List<Class<? extends Throwable>> retryOn,
        List<Class<? extends Throwable>> keepOn,
        List<Class<? extends Throwable>> sharedRetryOn) {

    /** Returns what the closest of the listed types says of a failure. */
    public Rule ruleFor(Throwable failure) {
        for (Class<?> type = failure.getClass(); type != null; type = type.getSuperclass()) {
            if (keepOn.contains(type)) {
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
