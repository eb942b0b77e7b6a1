package dev.idem.boot;

import dev.idem.IdemException;
import dev.idem.internal.DefaultEngine;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/** Counts the keys in doubt in the background when asked. That scans the store, so it rests 100 times as long as a scan took. */
final class KeysInDoubtGauge implements Supplier<Number> {
    private static final int LIMIT = 1000;
    private static final int REST_FACTOR = 100;
    private static final long LEAST_REST_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final DefaultEngine engine;
    private final AtomicBoolean counting = new AtomicBoolean();
    private volatile long due = System.nanoTime();
    private volatile double count = Double.NaN;

    KeysInDoubtGauge(DefaultEngine engine) {
        this.engine = engine;
    }

    @Override
    public Number get() {
        if (System.nanoTime() - due >= 0 && counting.compareAndSet(false, true)) {
            engine.workers().execute(this::recount);
        }
        return count;
    }

    private void recount() {
        long start = System.nanoTime();
        try {
            count = engine.admin().keysInDoubt(LIMIT).size();
        } catch (IdemException.StoreUnavailable e) {
            count = Double.NaN;
        } finally {
            long end = System.nanoTime();
            due = end + Math.max(LEAST_REST_NANOS, (end - start) * REST_FACTOR);
            counting.set(false);
        }
    }
}
