package dev.idem.internal.attempt;

import dev.idem.IdemException;
import dev.idem.engine.Observers;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;

/** Reports one call to the metrics and traces, once, however it ends. */
public final class CallMeter {

    private final Observers observers;
    private final LongAdder running;
    private final String operation;
    private final int items;
    private final Consumer<String> trace;
    private final AtomicBoolean ended = new AtomicBoolean();
    private volatile int claimed;

    public CallMeter(Observers observers, LongAdder running, String operation, int items) {
        this.observers = observers;
        this.running = running;
        this.operation = operation;
        this.items = items;
        this.trace = observers.trace(operation);
    }

    void claimed(int keys) {
        if (claimed == 0 && !ended.get()) {
            running.increment();
        }
        claimed = keys;
    }

    /** Ends a call that ran the work for the keys that it claimed. The other items of a batch were duplicates. */
    void ran() {
        if (end(claimed == 0 ? "duplicate" : "executed")) {
            for (int i = 0; i < items; i++) {
                observers.outcome(operation, i < claimed ? "executed" : "duplicate");
            }
        }
    }

    void replayed() {
        report("replayed");
    }

    /** Ends a call that failed before it had a claim. */
    void failed(Throwable thrown) {
        if (thrown instanceof IdemException refusal) {
            report(refusal.code());
        } else {
            end("error");
        }
    }

    private void report(String outcome) {
        if (end(outcome)) {
            observers.outcome(operation, outcome);
        }
    }

    private boolean end(String outcome) {
        if (!ended.compareAndSet(false, true)) {
            return false;
        }
        if (claimed > 0) {
            running.decrement();
        }
        trace.accept(outcome);
        return true;
    }
}
