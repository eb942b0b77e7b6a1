package dev.idem.internal.attempt;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.internal.claim.Replay;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** An attempt whose result is a Java value. It remembers how its last try ended, so that ending it needs no argument. */
public final class ValueAttempt {

    private final Execution execution;
    private final Function<@Nullable Object, byte[]> encoder;
    private final Function<byte[], @Nullable Object> decoder;
    private final Predicate<Throwable> clientError;
    private byte @Nullable [] encoded;
    private @Nullable Object encodedResult;
    private @Nullable Throwable failure;

    public ValueAttempt(
            Execution execution,
            Function<@Nullable Object, byte[]> encoder,
            Function<byte[], @Nullable Object> decoder,
            Predicate<Throwable> clientError) {
        this.execution = execution;
        this.encoder = encoder;
        this.decoder = decoder;
        this.clientError = clientError;
    }

    /** Returns whether {@link #run} may be called again, for a retry of these very calls. */
    public boolean awaitsRetryOf(List<Call> retry) {
        return execution.awaitsRetryOf(retry);
    }

    /** Makes one try, and returns its result or the stored one. {@link #end} must follow the last try. */
    public <E extends Throwable> @Nullable Object run(Task<E> task) throws E {
        return note(() -> execution.run(task, (result, committing) -> {
            encoded = encoder.apply(result);
            encodedResult = result;
            return encoded;
        }));
    }

    public void end() {
        Throwable thrown = failure;
        if (thrown == null) {
            execution.succeed(encoded);
            return;
        }
        boolean blamesRequest = false;
        try {
            blamesRequest = clientError.test(thrown);
        } finally {
            execution.fail(null, blamesRequest);
        }
    }

    public <E extends Throwable> @Nullable Object runAndEnd(Task<E> task) throws E {
        try {
            return run(task);
        } finally {
            end();
        }
    }

    /**
     * The same for a task that returns a {@link Pending}. The claim is made on this thread, and the key is held until the
     * work ends, whatever becomes of the returned future. A refusal comes through that future.
     */
    public <E extends Throwable> CompletableFuture<@Nullable Object> runAsync(Task<E> task, Executor workers) throws E {
        Object first = null;
        try {
            first = run(task);
        } catch (IdemException refusal) {
            if (execution.hasEnded()) {
                return CompletableFuture.failedFuture(refusal);
            }
            throw refusal;
        } finally {
            if (!(first instanceof Pending)) {
                end();
            }
        }
        if (!(first instanceof Pending pending)) {
            return CompletableFuture.completedFuture(first);
        }
        return pending.then(
                () -> {
                    try {
                        return note(() -> execution.resume(task, pending));
                    } finally {
                        end();
                    }
                },
                workers);
    }

    /** A result is encoded at once, since advice further out may change it. */
    private <E extends Throwable> @Nullable Object note(Work<?, E> outcome) throws E {
        encoded = null;
        failure = null;
        try {
            Object result = outcome.call();
            if (result instanceof Replay replay) {
                return decoder.apply(replay.result());
            }
            // If the commit was refused, recovery may have found another result than the one that was encoded for it.
            if ((encoded == null || result != encodedResult) && !(result instanceof Pending)) {
                encoded = encoder.apply(result);
            }
            return result;
        } catch (Throwable thrown) {
            failure = thrown;
            throw thrown;
        }
    }
}
