package dev.idem.spring.client;

import java.time.Duration;

/**
 * How a client sends its key and retries.
 *
 * @param header the header that carries the key
 * @param quoted whether the key is in double quotes, as the IETF draft asks, or bare
 * @param maxTries how often a request is sent at most
 * @param firstPause the pause after the first try, which doubles after each further one
 * @param maxPause the longest pause. A response that asks for a longer one is handed to the caller.
 */
public record RetrySettings(String header, boolean quoted, int maxTries, Duration firstPause, Duration maxPause) {
    /** A quoted {@code Idempotency-Key}, and five tries with pauses from 200 ms up to 5 s. */
    public static final RetrySettings DEFAULTS =
            new RetrySettings("Idempotency-Key", true, 5, Duration.ofMillis(200), Duration.ofSeconds(5));

    /** Checks the ranges. */
    public RetrySettings {
        if (maxTries < 1 || firstPause.toMillis() < 1 || maxPause.compareTo(firstPause) < 0) {
            throw new IllegalArgumentException(
                    "Give at least one try, and a first pause from 1ms up to the longest pause");
        }
    }

    /** Returns these settings for a service that wants a bare UUID, in the given header. */
    public RetrySettings bareIn(String name) {
        return new RetrySettings(name, false, maxTries, firstPause, maxPause);
    }

    /** Returns these settings with another back-off. */
    public RetrySettings trying(int tries, Duration first, Duration longest) {
        return new RetrySettings(header, quoted, tries, first, longest);
    }
}
