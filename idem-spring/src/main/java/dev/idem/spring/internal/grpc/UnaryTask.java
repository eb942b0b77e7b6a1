package dev.idem.spring.internal.grpc;

import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.MethodTask;
import io.grpc.StatusRuntimeException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One try of a unary method. Its result is the method's {@link Answer}, or null if that is still to come. */
final class UnaryTask extends MethodTask {

    private final UnaryMethod unary;
    private final String operation;
    private final HeldAnswer held;
    private boolean threwItsAnswer;
    private boolean hasRecovered;

    UnaryTask(MethodCall method, Call call, UnaryMethod unary, HeldAnswer held) {
        super(method, call, null);
        this.unary = unary;
        this.operation = call.operation();
        this.held = held;
    }

    /** Returns whether this try's exception is one that the method has passed to {@code onError} before it returned. */
    boolean threwItsAnswer() {
        return threwItsAnswer;
    }

    /** An error status is a failure of the work, except in a transaction: an exception would roll back what must commit. */
    @Override
    public @Nullable Object work(List<Integer> newCalls) throws Throwable {
        super.work(newCalls);
        if (mode() == Mode.ASYNC) {
            CompletableFuture<Answer> end = held.methodReturned()
                    .thenCompose(answer -> answer.failure() == null
                            ? CompletableFuture.completedFuture(answer)
                            : CompletableFuture.<Answer>failedFuture(answer.failure()));
            return new Async(end, end.isDone());
        }
        Answer answer = held.current();
        if (answer != null && answer.failure() != null && !unary.transactional()) {
            threwItsAnswer = true;
            throw answer.failure();
        }
        return answer;
    }

    @Override
    public Mode mode() {
        return unary.mode();
    }

    @Override
    public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
        return result instanceof Answer answer ? replyTo(answer) : null;
    }

    Reply replyTo(Answer answer) {
        return answer.failure() == null
                ? unary.spec().engine().values().encode(operation, answer.response(), unary.responseType())
                : new Reply(Reply.Kind.RESULT, StoredStatus.encode(Statuses.of(answer.failure())));
    }

    /** Returns the answer that {@link #replyTo} has stored. */
    Answer decode(byte[] stored) {
        StatusRuntimeException error = StoredStatus.decode(stored);
        if (error != null) {
            return Answer.failed(error);
        }
        Object response = unary.spec().engine().values().decode(operation, stored, unary.responseType());
        if (response == null) {
            // An earlier release has stored the method's return value, which is void, and not its response.
            throw new IdemException.Duplicate(operation);
        }
        return Answer.of(response);
    }

    @Override
    public byte @Nullable [] foreseenResult() {
        return null;
    }

    @Override
    public Policy.Rule ruleFor(@Nullable Object result) {
        if (!(result instanceof Answer answer)) {
            return Policy.Rule.NONE;
        }
        return answer.failure() == null
                ? super.ruleFor(answer.response())
                : unary.spec().policy().ruleFor(answer.failure());
    }

    @Override
    public Optional<?> recover(int index) throws Throwable {
        Optional<?> response = super.recover(index);
        hasRecovered = response.isPresent();
        return response.map(Answer::of);
    }

    boolean hasRecovered() {
        return hasRecovered;
    }
}
