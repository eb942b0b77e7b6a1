package dev.idem.internal.attempt;

import dev.idem.internal.claim.ClaimContext;
import dev.idem.spi.Outcome;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reports one call to the metrics and traces, once, however it ends. */
final class CallMeter {
    private final ClaimContext context;
    private final String operation;
    private final int items;
    private final boolean metered;
    private final Consumer<String> trace;
    private final AtomicBoolean ended = new AtomicBoolean();
    private volatile int claimed;

    CallMeter(ClaimContext context, String operation, int items, boolean metered) {
        this.metered = metered;
        this.context = context;
        this.operation = operation;
        this.items = items;
        this.trace = metered ? context.observers().trace(operation) : outcome -> {};
    }

    void claimed(int keys) {
        if (claimed == 0 && !ended.get()) {
            context.attemptsRunning().increment();
        }
        claimed = keys;
    }

    /** The outcome is that of a last try that claimed nothing, or null. */
    void ended(@Nullable Outcome unclaimed) {
        if (!ended.compareAndSet(false, true)) {
            return;
        }
        if (claimed > 0) {
            context.attemptsRunning().decrement();
        }
        if (!metered) {
            return;
        }
        if (unclaimed instanceof Outcome.Threw) {
            trace.accept("error");
        } else if (unclaimed instanceof Outcome.Refused || unclaimed instanceof Outcome.Replayed) {
            String outcome = unclaimed instanceof Outcome.Refused refused
                    ? refused.refusal().code()
                    : "replayed";
            trace.accept(outcome);
            context.observers().outcome(operation, outcome);
        } else {
            trace.accept(claimed == 0 ? "duplicate" : "executed");
            // The items of a batch that were not claimed had been done before.
            for (int i = 0; i < items; i++) {
                context.observers().outcome(operation, i < claimed ? "executed" : "duplicate");
            }
        }
    }
}
