package dev.idem.internal.support;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** Allows one log line in each period, for warnings that every call would otherwise repeat. */
public final class LogRateLimiter {
    private final long periodNanos;
    private final AtomicLong last;

    public LogRateLimiter(Duration period) {
        this.periodNanos = period.toNanos();
        this.last = new AtomicLong(System.nanoTime() - periodNanos);
    }

    public boolean tryAcquire() {
        long before = last.get();
        long now = System.nanoTime();
        return now - before >= periodNanos && last.compareAndSet(before, now);
    }
}
