package dev.idem.spring.internal.grpc;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.Transactions;
import dev.idem.spring.internal.aop.MethodCall;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/**
 * One call of a guarded unary method. It runs the method with a {@link HeldAnswer}, ends the attempt with what the client is going
 * to hear, and only then passes that to the real observer. Cancellation plays no part, since the work may go on after it.
 */
final class UnaryCall {

    private static final Logger LOG = System.getLogger(UnaryCall.class.getName());

    private final UnaryMethod unary;
    private final StreamObserver<Object> observer;
    private final HeldAnswer held;

    /** Null if the observer is not the server's own, as when another bean calls the method. */
    private final @Nullable ServedCall served;

    /** An attempt in a transaction of the caller's must end before the method returns. */
    private final boolean inCallersTransaction;

    private final AttemptScope scope;

    // These belong to the latest try.
    private volatile @Nullable UnaryTask task;
    private volatile @Nullable Outcome outcome;

    /** The answer of a replay, or of the recover method. */
    private volatile @Nullable Answer found;

    UnaryCall(
            UnaryMethod unary,
            StreamObserver<Object> observer,
            @Nullable ServedCall served,
            Transactions transactions) {
        this.unary = unary;
        this.observer = observer;
        this.served = served;
        this.held = new HeldAnswer(transactions);
        this.inCallersTransaction = transactions.isActive();
        AttemptScope retried = served == null ? null : served.resumeFailedAttempt();
        this.scope = retried != null ? retried : unary.spec().engine().openScope();
    }

    /** The arguments are those of {@link MethodCall#guard}. */
    void run(MethodInvocation invocation, Call call, @Nullable Caller innerCaller) throws Throwable {
        Object[] arguments = invocation.getArguments().clone();
        arguments[unary.observerAt()] =
                observer instanceof ServerCallStreamObserver<?> real ? new HeldServerObserver(real, held) : held;
        try {
            MethodCall.guard(
                    unary.spec(),
                    ((ProxyMethodInvocation) invocation).invocableClone(arguments),
                    call,
                    innerCaller,
                    method -> tryOnce(method, call));
        } catch (Throwable thrown) {
            afterException(thrown);
            throw thrown;
        }
        afterReturn();
    }

    private @Nullable Object tryOnce(MethodCall method, Call call) throws Throwable {
        UnaryTask current = new UnaryTask(method, call, unary, held);
        task = current;
        Outcome latest = scope.run(List.of(call), current);
        outcome = latest;
        if (latest instanceof Outcome.Replayed replay) {
            found = current.decode(replay.stored());
        } else if (latest instanceof Outcome.Returned returned
                && returned.result() instanceof Answer answer
                && current.hasRecovered()) {
            found = answer;
        } else if (latest instanceof Outcome.Refused
                || (latest instanceof Outcome.Threw && !current.threwItsAnswer())) {
            held.methodFailed(unary.transactional());
            latest.<Throwable>get();
        }
        return null;
    }

    private void afterReturn() {
        CompletableFuture<Answer> answer =
                found != null ? CompletableFuture.completedFuture(found) : held.methodReturned();
        if (answer.isDone()) {
            finish(answer.join());
            return;
        }
        if (inCallersTransaction && unary.mode() == Task.Mode.BLOCKING) {
            scope.close();
        }
        // The thread that answers may be an event loop, or be ending a transaction, and the end of an attempt may
        // block.
        CompletableFuture<?> unused = answer.thenAcceptAsync(
                        this::finish, unary.spec().engine().workers())
                .exceptionally(failure -> {
                    LOG.log(
                            Level.WARNING,
                            "The answer of " + unary.spec().guarded().signature() + " was not sent",
                            failure);
                    return null;
                });
    }

    /** Without Idem the client would have had an answer that came before the exception, so it gets that if it is still true. */
    private void afterException(Throwable thrown) {
        Answer answer = scope.isOpen() ? held.current() : null;
        if (served != null) {
            served.state().noteCall(false);
        }
        if (answer != null) {
            finish(answer);
        } else if (served != null && served.isDispatchedByThisThread() && !inCallersTransaction) {
            served.endOnError(scope, error -> scope.end(replyTo(error, thrown)));
        } else {
            scope.close();
        }
    }

    private void finish(Answer given) {
        Answer answer = given;
        if (outcome instanceof Outcome.Pending pending) {
            outcome = pending.outcome().get();
            // After a failure on a unique index, the recover method may have found a response.
            answer = outcome instanceof Outcome.Returned returned ? (Answer) requireNonNull(returned.result()) : given;
        }
        if (served != null) {
            served.state().noteCall(outcome instanceof Outcome.Replayed);
        }
        Throwable failure = answer.failure();
        if (failure == null || !scope.isOpen()) {
            endWithResponse(answer);
            answer.sendTo(observer);
        } else if (served != null && Status.fromThrowable(failure).getCode() == Status.Code.UNKNOWN) {
            // The application's exception handlers have yet to choose the status.
            served.endOnError(scope, error -> scope.end(replyTo(error, failure)));
            try {
                answer.sendTo(observer);
            } finally {
                served.endFailedAttempt(Status.OK, new Metadata());
            }
        } else {
            try (scope) {
                scope.end(replyTo(Statuses.of(failure), failure));
            }
            answer.sendTo(observer);
        }
    }

    /** The task has already made the reply to a response that was its result. */
    private void endWithResponse(Answer answer) {
        try (scope) {
            if (scope.isOpen() && !(outcome instanceof Outcome.Returned returned && returned.result() != null)) {
                scope.end(requireNonNull(task).replyTo(answer));
            }
        }
    }

    /** If the work has returned, as one that commits does after {@code onError}, the status is its result. */
    private Reply replyTo(StatusRuntimeException error, Throwable failure) {
        Reply.Kind kind =
                outcome instanceof Outcome.Threw ? Statuses.kindOf(error.getStatus(), failure) : Reply.Kind.RESULT;
        return new Reply(kind, StoredStatus.encode(error));
    }
}
