package dev.idem.spring.internal.request;

import dev.idem.spi.Call;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;

/** What one request knows of the numbered records under its key. Numbers begin at 1. It is thread-safe. */
final class RecordList {

    /** The records that stand for a call of this request. */
    private final BitSet taken = new BitSet();

    /** The records that have refused a call of this request as a duplicate. */
    private final BitSet duplicates = new BitSet();

    /** The calls of this request that may or may not have had an effect. They are among those taken. */
    private final Map<Integer, Call> unknown = new HashMap<>(0);

    /**
     * Returns the first number after the given one whose record may be this call's. A call that equals one with an unknown
     * outcome is its retry, and goes to its record, where steps resume and recovery is asked.
     */
    synchronized int nextFor(Call call, int after) {
        int next = taken.nextClearBit(after + 1);
        for (Map.Entry<Integer, Call> each : unknown.entrySet()) {
            if (each.getKey() > after
                    && each.getValue().operation().equals(call.operation())
                    && each.getValue().content().equals(call.content())) {
                next = Math.min(next, each.getKey());
            }
        }
        return next;
    }

    synchronized boolean isDuplicate(int number) {
        return duplicates.get(number);
    }

    synchronized void take(int number) {
        taken.set(number);
        unknown.remove(number);
    }

    synchronized void giveBack(int number) {
        taken.clear(number);
    }

    synchronized void noteDuplicate(int number) {
        duplicates.set(number);
    }

    synchronized void noteUnknown(int number, Call call) {
        unknown.put(number, call);
    }
}
