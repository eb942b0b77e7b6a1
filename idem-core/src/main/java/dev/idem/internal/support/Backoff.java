package dev.idem.internal.support;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Exponential back-off with jitter: pauses that begin at {@code first}, and double until they reach {@code longest}. */
public record Backoff(Duration first, Duration longest) {
    /**
     * Returns the pause that follows a number of earlier ones. It is between half and all of its nominal length, so that
     * callers that failed together do not all come back together.
     */
    public Duration pause(int earlierPauses) {
        double nominal = Math.min(
                (double) TimeUnit.NANOSECONDS.convert(longest),
                TimeUnit.NANOSECONDS.convert(first) * Math.pow(2, earlierPauses));
        return Duration.ofNanos((long) (nominal * ThreadLocalRandom.current().nextDouble(0.5, 1)));
    }
}
