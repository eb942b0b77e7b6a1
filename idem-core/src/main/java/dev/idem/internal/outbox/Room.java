package dev.idem.internal.outbox;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** Counts entries and their bytes against a limit on each. Threads that ask at the same moment may each pass it by one entry. */
final class Room {

    static final long MAX_BYTES = 8 << 20;

    private final int maxEntries;
    private final AtomicInteger entries = new AtomicInteger();
    private final AtomicLong bytes = new AtomicLong();

    Room(int maxEntries) {
        this.maxEntries = maxEntries;
    }

    int entries() {
        return entries.get();
    }

    long freeBytes() {
        return MAX_BYTES - bytes.get();
    }

    int freeEntries() {
        return freeBytes() > 0 ? maxEntries - entries.get() : 0;
    }

    void take(int size) {
        entries.incrementAndGet();
        bytes.addAndGet(size);
    }

    void giveBack(int size) {
        bytes.addAndGet(-size);
        entries.decrementAndGet();
    }
}
