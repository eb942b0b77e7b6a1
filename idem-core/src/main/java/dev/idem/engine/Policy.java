package dev.idem.engine;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How one operation treats repeats and failures.
 *
 * @param reject whether a repeat is refused in place of being given the stored result
 * @param takesOver whether a repeat may take a key that is in doubt, to recover or rerun it
 */
public record Policy(
        Duration ttl,
        Duration waitFor,
        boolean reject,
        List<Class<? extends Throwable>> retryOn,
        List<Class<? extends Throwable>> keepOn,
        boolean takesOver) {

    public Policy {
        Settings.requireAtLeast("ttl", ttl, Duration.ofMillis(1));
        Settings.requireAtLeast("time to wait", waitFor, Duration.ZERO);
    }

    public Policy waitingAtMost(Duration limit) {
        return waitFor.compareTo(limit) <= 0 ? this : new Policy(ttl, limit, reject, retryOn, keepOn, takesOver);
    }

    /** Returns what the closest of the listed types says of a failure, or null if none fits. */
    @Nullable
    Verdict ruleFor(Throwable failure) {
        for (Class<?> type = failure.getClass(); type != null; type = type.getSuperclass()) {
            if (keepOn.contains(type)) {
                return Verdict.KEEP;
            }
            if (retryOn.contains(type)) {
                return Verdict.FREE;
            }
        }
        return null;
    }
}
