package dev.idem.internal.runtime;

import java.security.SecureRandom;
import java.util.concurrent.ThreadLocalRandom;

/** Draws the random ids that tell one claim on a record from every other. */
public final class OwnerIds {

    /** On Linux this reads the kernel's generator, so two clones of one JVM checkpoint draw different numbers. */
    private static final SecureRandom SYSTEM = new SecureRandom();

    private record Salt(long millis, long value) {}

    private static volatile Salt salt = new Salt(0, 0);

    private OwnerIds() {}

    /** Returns a new id. Each try takes one, so that a late write of an earlier try cannot hit it. */
    public static long next() {
        // The system's generator has one lock for all threads, so it is asked only once in a millisecond.
        long now = System.currentTimeMillis();
        Salt current = salt;
        if (current.millis != now) {
            current = new Salt(now, SYSTEM.nextLong());
            salt = current;
        }
        return current.value ^ ThreadLocalRandom.current().nextLong();
    }
}
