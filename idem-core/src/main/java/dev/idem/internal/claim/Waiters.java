package dev.idem.internal.claim;

import java.util.HashMap;
import java.util.Map;

/** Limits the calls that wait for a key or lock in this JVM, since each of them holds a thread of the application's. */
public final class Waiters {

    private final int maxForOneKey;
    private final int maxTotal;
    private final Map<RecordId, Integer> byKey = new HashMap<>();
    private int total;
    private long refused;

    Waiters(int maxForOneKey, int maxTotal) {
        this.maxForOneKey = maxForOneKey;
        this.maxTotal = maxTotal;
    }

    /** Returns false if there is no room. Otherwise the caller must {@link #leave} once it has stopped waiting. */
    synchronized boolean enter(RecordId key) {
        int others = byKey.getOrDefault(key, 0);
        // The last eighth is for keys that have no waiter yet, so that a storm on one key costs no other its turn.
        int room = others == 0 ? maxTotal : maxTotal - maxTotal / 8;
        if (others >= maxForOneKey || total >= room) {
            refused++;
            return false;
        }
        byKey.put(key, others + 1);
        total++;
        return true;
    }

    synchronized void leave(RecordId key) {
        byKey.computeIfPresent(key, (unused, count) -> count == 1 ? null : count - 1);
        total--;
    }

    public synchronized int size() {
        return total;
    }

    /** Returns how many calls have found no room. */
    public synchronized long refused() {
        return refused;
    }
}
