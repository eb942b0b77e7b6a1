package dev.idem;

import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import java.util.Optional;

/** The guarded call that is running. */
public interface Attempt {

    /**
     * Returns the innermost attempt on this thread.
     *
     * @throws IllegalStateException outside guarded work
     */
    static Attempt current() {
        return currentIfAny().orElseThrow(() -> new IllegalStateException("No guarded call is running on this thread"));
    }

    /** Returns the innermost attempt on this thread, or nothing outside guarded work. */
    static Optional<Attempt> currentIfAny() {
        RunningAttempt attempt = CallContext.current().attempt();
        return attempt == null ? Optional.empty() : Optional.of(attempt::derivedKey);
    }

    /**
     * Returns a key for one downstream call, in the form of a UUID. It is the same on every retry of the guarded call
     * and in its recovery, and differs for every other key and step.
     *
     * <p>It does not depend on the time or the arguments. A key that is used again, after its {@code ttl} or after a
     * failure has freed it, derives the same keys, and a service that remembers them gives its first answer again.
     *
     * @param step tells the downstream calls of one attempt apart, such as {@code "charge"}. In a loop, add the
     *     element's own id, and never its position, which may differ in a re-run.
     * @throws IllegalStateException in a batch, or if the call is keyed by its arguments, which name a new operation a
     *     minute later
     */
    String derivedKey(String step);
}
