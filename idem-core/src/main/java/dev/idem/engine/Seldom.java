package dev.idem.engine;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** Lets one caller through in each period, for warnings that every call would otherwise repeat. */
public final class Seldom {
    private final long periodNanos;
    private final AtomicLong last;

    public Seldom(Duration period) {
        this.periodNanos = period.toNanos();
        this.last = new AtomicLong(System.nanoTime() - periodNanos);
    }

    public boolean isDue() {
        long before = last.get();
        long now = System.nanoTime();
        return now - before >= periodNanos && last.compareAndSet(before, now);
    }
}
