package dev.idem.spring.internal.http;

import dev.idem.IdemException;
import dev.idem.store.Digest;
import java.time.Duration;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Counts the tokens that each caller has asked for in its current minute. It is thread safe. */
final class TokenCounts {
    private static final long MINUTE = TimeUnit.MINUTES.toNanos(1);

    /** Past this many callers in a minute, further ones share a few counts, so that made-up names cannot fill the heap. */
    private static final int MAX_CALLERS = 50_000;

    private static final int SHARED_COUNTS = 1_024;

    private final int tokensPerMinute;
    private final ConcurrentHashMap<Digest, Minute> minutes = new ConcurrentHashMap<>();
    private final AtomicLong sweptAt = new AtomicLong(System.nanoTime());

    TokenCounts(int tokensPerMinute) {
        this.tokensPerMinute = tokensPerMinute;
    }

    /** Counts one more token, and throws {@link IdemException.TooManyTokens} if that is past the caller's limit. */
    void count(Digest who) {
        long now = System.nanoTime();
        long swept = sweptAt.get();
        if (now - swept > MINUTE && sweptAt.compareAndSet(swept, now)) {
            minutes.values().removeIf(minute -> now - minute.start >= MINUTE);
        }
        boolean hasOwnCount = minutes.size() < MAX_CALLERS || minutes.containsKey(who);
        Minute minute = minutes.merge(
                hasOwnCount ? who : new Digest(0, Math.floorMod(who.hashCode(), SHARED_COUNTS)),
                new Minute(now, 1),
                (old, fresh) -> now - old.start >= MINUTE ? fresh : new Minute(old.start, old.count + 1));
        if (minute.count > tokensPerMinute) {
            throw new IdemException.TooManyTokens(Duration.ofNanos(minute.start + MINUTE - now));
        }
    }

    private record Minute(long start, long count) {}
}
