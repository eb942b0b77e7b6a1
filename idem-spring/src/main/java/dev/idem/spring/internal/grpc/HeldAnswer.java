package dev.idem.spring.internal.grpc;

import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spi.transaction.Transactions;
import io.grpc.Status;
import io.grpc.stub.StreamObserver;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The observer that a guarded method is given. It holds the answer back until the method has returned, and until the transaction
 * in which the answer was given has ended, so that no client hears of a success whose commit then fails.
 *
 * <p>Design note. Any thread may answer. All fields are guarded by this object's monitor, and the future is completed outside it.
 */
final class HeldAnswer implements StreamObserver<Object> {

    private final Transactions transactions;
    private final Thread methodsThread = Thread.currentThread();
    private final CompletableFuture<Answer> settled = new CompletableFuture<>();
    private final List<Object> responses = new ArrayList<>(1);

    private boolean methodIsRunning = true;
    private @Nullable Answer answer;

    /** Whether the answer came from other work than the method's own call, whose failure Idem would not see. */
    private boolean cameFromElsewhere;

    /** The end of the transaction in which the answer was given, or null while that is open. */
    private @Nullable TransactionOutcome transaction;

    HeldAnswer(Transactions transactions) {
        this.transactions = transactions;
    }

    @Override
    public synchronized void onNext(Object response) {
        reopen();
        responses.add(response);
    }

    @Override
    public void onError(Throwable failure) {
        give(failure);
    }

    @Override
    public void onCompleted() {
        give(null);
    }

    /** Returns the answer as it stands now, or null if there is none yet. */
    synchronized @Nullable Answer current() {
        if (answer == null || (cameFromElsewhere && transaction == null)) {
            return null;
        }
        // A method that returns after a rollback has asked for that rollback, and has worded its response to suit.
        boolean untrue = isUndone() && (cameFromElsewhere || transaction == TransactionOutcome.UNKNOWN);
        return untrue && answer.failure() == null ? internalError("The transaction of this call failed") : answer;
    }

    /** Takes back a success if the exception that the method or its commit has thrown may have undone the work. */
    synchronized void methodFailed(boolean transactional) {
        responses.clear();
        if (answer != null
                && answer.failure() == null
                && (isUndone() || (transactional && transaction != TransactionOutcome.COMMITTED))) {
            answer = null;
        }
    }

    /** Notes that the method has returned, and returns its final answer, which may be still to come. */
    CompletableFuture<Answer> methodReturned() {
        synchronized (this) {
            methodIsRunning = false;
        }
        settleIfFinal();
        return settled;
    }

    private void give(@Nullable Throwable failure) {
        synchronized (this) {
            reopen();
            if (failure != null) {
                answer = Answer.failed(failure);
            } else if (responses.size() == 1) {
                answer = Answer.of(responses.get(0));
            } else {
                answer = internalError("A unary method gave " + responses.size() + " responses");
            }
            responses.clear();
            transaction = null;
            cameFromElsewhere = !methodIsRunning || !Thread.currentThread().equals(methodsThread);
        }
        if (!transactions.watchCurrent(new TransactionWatcher(() -> {}, this::transactionEnded))) {
            transactionEnded(TransactionOutcome.NONE);
        }
    }

    /** A second answer is an error, as it is in gRPC, unless a retry or a fallback gives it after a rollback. */
    private void reopen() {
        if (answer != null && !(methodIsRunning && isUndone())) {
            throw new IllegalStateException("The call has already been answered");
        }
        answer = null;
    }

    private void transactionEnded(TransactionOutcome outcome) {
        synchronized (this) {
            transaction = outcome;
        }
        settleIfFinal();
    }

    private void settleIfFinal() {
        Answer last;
        synchronized (this) {
            last = methodIsRunning ? null : current();
        }
        if (last != null) {
            settled.complete(last);
        }
    }

    private boolean isUndone() {
        return transaction == TransactionOutcome.ROLLED_BACK || transaction == TransactionOutcome.UNKNOWN;
    }

    private static Answer internalError(String description) {
        return Answer.failed(Status.INTERNAL.withDescription(description).asRuntimeException());
    }
}
