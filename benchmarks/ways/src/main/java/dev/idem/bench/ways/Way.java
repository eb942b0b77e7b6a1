package dev.idem.bench.ways;

import dev.idem.bench.Sweep;
import dev.idem.bench.Testbed;
import java.util.function.Consumer;

/**
 * One way in which a call reaches the work.
 *
 * @param recorded whether each guarded call must leave a record in the store
 */
record Way(String name, Sweep.Load unguarded, Sweep.Load guarded, boolean recorded) {

    static Way of(String name, Testbed testbed, Consumer<String> unguarded, Consumer<String> guarded) {
        return new Way(name, testbed.calls.fresh(unguarded), testbed.calls.fresh(guarded), true);
    }

    String guardedName() {
        return name + ", Idem";
    }

    void addTo(Sweep sweep) {
        sweep.add(name, unguarded);
        if (recorded) {
            sweep.addRecorded(guardedName(), guarded);
        } else {
            sweep.add(guardedName(), guarded);
        }
    }
}
