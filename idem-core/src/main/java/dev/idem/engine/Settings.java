package dev.idem.engine;

import dev.idem.SetupException;
import dev.idem.store.Claim;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** What holds for every call of one engine. {@code Idem.Builder} explains each setting. */
public record Settings(
        String namespace,
        Policy defaults,
        Duration lease,
        Duration tokenTtl,
        Duration purgeInterval,
        Duration longRunningAfter,
        int maxResultSize,
        int maxWaiters,
        Seal seal) {

    public Settings {
        requireAtLeast("lease", lease, Duration.ofMillis(100));
        requireAtLeast("token ttl", tokenTtl, Duration.ofMillis(1));
        requireAtLeast("purge interval", purgeInterval, Duration.ofMillis(1));
        requireAtLeast("time after which work is long-running", longRunningAfter, Duration.ofMillis(1));
        if (maxResultSize < 0 || maxWaiters < 0) {
            throw new SetupException("The max result size or the max waiters is negative.", "Give 0 or more.");
        }
    }

    public static void requireAtLeast(String name, Duration value, Duration least) {
        if (value.compareTo(least) < 0) {
            throw new SetupException(
                    "The " + name + " is " + value.toMillis() + "ms.", "Give at least " + least.toMillis() + "ms.");
        }
    }

    /** Converts a duration for a store, which knows nothing longer than for ever. */
    public static long millis(Duration duration) {
        return Math.min(TimeUnit.MILLISECONDS.convert(duration), Claim.FOREVER);
    }
}
