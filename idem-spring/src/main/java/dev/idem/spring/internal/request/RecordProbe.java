package dev.idem.spring.internal.request;

import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds out whether a call has a record. A store has no plain read, so this claims the key, and frees it at once. */
final class RecordProbe implements Task {

    private RecordProbe() {}

    /** Gives {@link Outcome.Returned} if there is no record, and otherwise what a repeat that is rejected would get. */
    static Outcome of(Engine engine, Call call) {
        Policy policy = call.policy();
        // With steps or recovery, the probe would take over a record that is in doubt, and then free it.
        Policy rejecting = new Policy(
                policy.ttl(),
                Duration.ZERO,
                policy.maxRunTime(),
                true,
                false,
                Policy.InDoubt.HOLD,
                Policy.Effects.ANY,
                Duration.ZERO,
                List.of(),
                List.of(),
                List.of());
        return engine.execute(List.of(call.withPolicy(rejecting)), new RecordProbe());
    }

    /** Returns whether a probe has met the record of a call that has the same content, and is no longer running. */
    static boolean isOfEqualCall(Outcome found) {
        return found instanceof Outcome.Refused refused
                && (refused.refusal() instanceof IdemException.Duplicate
                        || refused.refusal() instanceof IdemException.OutcomeUnknown);
    }

    @Override
    public @Nullable Object work(List<Integer> newCalls) {
        return null;
    }

    @Override
    public Policy.Rule ruleFor(@Nullable Object result) {
        return Policy.Rule.FREE;
    }

    @Override
    public boolean isMetered() {
        return false;
    }
}
