package dev.idem.spi;

import dev.idem.IdemException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What became of one call. */
public sealed interface Outcome {
    /** The work ran, or recovery found its result. For a batch with no new key, nothing ran and the result is null. */
    record Returned(@Nullable Object result) implements Outcome {}

    /**
     * The work, or the advice around it, failed.
     *
     * @param afterResult whether the work had already returned a result, as when its commit fails
     */
    record Threw(Throwable failure, boolean afterResult) implements Outcome {}

    /** The call is a repeat. The bytes are those of the first call's {@link Reply}, and must not be changed. */
    @SuppressWarnings("ArrayRecordComponent")
    record Replayed(byte[] stored) implements Outcome {}

    /** Nothing ran. In a batch, {@code index} is that of the call that was in the way. */
    record Refused(IdemException refusal, int index) implements Outcome {}

    /**
     * The work goes on elsewhere.
     *
     * @param end completes when the work has ended
     * @param outcome waits for that end, and gives {@link Returned} or {@link Threw}. It may run recovery, which blocks.
     */
    record Pending(CompletableFuture<?> end, Supplier<Outcome> outcome) implements Outcome {
        /** Returns a future of the result, completed by the executor. Cancelling that future stops nothing. */
        public CompletableFuture<@Nullable Object> result(Executor executor) {
            CompletableFuture<@Nullable Object> result = new CompletableFuture<>();
            CompletableFuture<?> unused = end.whenCompleteAsync(
                    (value, failure) -> {
                        try {
                            result.complete(get());
                        } catch (Throwable thrown) {
                            result.completeExceptionally(thrown);
                        }
                    },
                    executor);
            return result;
        }
    }

    /** Returns or throws as a plain Java call would, even a checked exception. A replay returns its stored bytes. */
    @SuppressWarnings("unchecked")
    default <E extends Throwable> @Nullable Object get() throws E {
        if (this instanceof Threw threw) {
            throw (E) threw.failure;
        }
        if (this instanceof Refused refused) {
            throw refused.refusal;
        }
        if (this instanceof Pending pending) {
            return pending.outcome.get().<E>get();
        }
        return this instanceof Returned returned ? returned.result : ((Replayed) this).stored;
    }

    /** The same, but a pending outcome gives a future. Use it where no blocking is left to do, as after {@link Engine#execute}. */
    default <E extends Throwable> @Nullable Object getOrFuture() throws E {
        return this instanceof Pending pending ? pending.result(Runnable::run) : this.<E>get();
    }
}
