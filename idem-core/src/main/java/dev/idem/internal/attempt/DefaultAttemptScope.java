package dev.idem.internal.attempt;

import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.steps.StepContext;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Sends each run to the open {@link Execution} if it is a retry, and to a new one if it is not. */
public final class DefaultAttemptScope implements AttemptScope {
    private final ClaimContext context;
    private final StepContext steps;
    private final Executor workers;
    private volatile @Nullable Execution current;
    private volatile boolean closed;

    public DefaultAttemptScope(ClaimContext context, StepContext steps, Executor workers) {
        this.context = context;
        this.steps = steps;
        this.workers = workers;
    }

    /** Runs one try and closes this scope. An outcome that is pending comes only after its record has been written. */
    public Outcome runAndClose(List<Call> calls, Task task) {
        Outcome outcome = run(calls, task);
        if (outcome instanceof Outcome.Pending pending) {
            CompletableFuture<Outcome> stored = pending.end()
                    .handleAsync(
                            (result, failure) -> closeAfter(pending.outcome().get()), workers);
            return new Outcome.Pending(stored, stored::join);
        }
        return closeAfter(outcome);
    }

    @Override
    public Outcome run(List<Call> calls, Task task) {
        Execution execution = current;
        if (execution == null || !execution.beginRetry(calls, task.mode())) {
            try {
                if (execution != null) {
                    execution.end(null);
                }
                IdemException refusal = refusalOf(calls);
                if (refusal != null) {
                    return new Outcome.Refused(
                            context.observers().refused(calls.get(0).operation(), refusal), 0);
                }
                execution = new Execution(context, steps, workers, calls, task);
            } catch (IdemException.StoreUnavailable e) {
                return new Outcome.Refused(
                        context.observers().refused(calls.get(0).operation(), e), 0);
            } catch (RuntimeException e) {
                return new Outcome.Threw(e, false);
            }
            current = execution;
        }
        try {
            return execution.run(task);
        } finally {
            // The request may have timed out before its work began, and then no one else is left to end the attempt.
            if (closed) {
                execution.end(null);
            }
        }
    }

    @Override
    public boolean isOpen() {
        Execution execution = current;
        return execution != null && execution.isOpen();
    }

    /** With null, the task's own reply counts. */
    @Override
    public void end(@Nullable Reply reply) {
        closed = true;
        Execution execution = current;
        if (execution != null) {
            execution.end(reply);
        }
    }

    @Override
    public void close() {
        end(null);
    }

    @Override
    public void abandon() {
        Execution execution = current;
        if (execution != null) {
            execution.abandon();
        }
    }

    private Outcome closeAfter(Outcome outcome) {
        try {
            close();
            return outcome;
        } catch (RuntimeException | Error e) {
            return new Outcome.Threw(e, outcome instanceof Outcome.Returned);
        }
    }

    /** Makes the checks that need no store. */
    private @Nullable IdemException refusalOf(List<Call> calls) {
        context.transactions().requireFollowable();
        for (Call call : calls) {
            if (!call.global() && context.lacksTenant(call.caller().tenant())) {
                return new IdemException.TenantUnknown(call.operation());
            }
            if (call.kind() == Call.Kind.TOKEN && !StoredIds.canBeToken(call.key())) {
                return new IdemException.TokenInvalid();
            }
        }
        return null;
    }
}
