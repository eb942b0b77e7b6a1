package dev.idem.internal.attempt;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.engine.Call;
import dev.idem.internal.TransactionOutcome;
import dev.idem.internal.TransactionWatcher;
import dev.idem.internal.Transactions;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.Claims;
import dev.idem.store.Store;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Watches the transactions around and inside one attempt: it logs how each ends, and checks the claim before each commit. */
final class AttemptTransactions {

    private final Transactions transactions;
    private final Call call;
    private final AttemptLog log;
    private volatile @Nullable ClaimHandle handle;

    /** Whether the next transaction to begin is the method's own, which is watched as the enclosing one. */
    private volatile boolean ownIsBeginning;

    AttemptTransactions(Transactions transactions, Call call, AttemptLog log) {
        this.transactions = transactions;
        this.call = call;
        this.log = log;
    }

    void claimed(ClaimHandle claims) {
        handle = claims;
    }

    void ownIsBeginning(boolean value) {
        ownIsBeginning = value;
    }

    @Nullable
    Object joinable(Store store) {
        return Claims.joinableTransaction(store, transactions);
    }

    boolean isAborted() {
        return transactions.isAborted();
    }

    /** Watches a transaction that is about to begin inside the attempt. */
    void watchInner(Consumer<TransactionWatcher> transaction) {
        ClaimHandle claims = handle;
        if (claims == null || ownIsBeginning) {
            return;
        }
        Consumer<TransactionOutcome> ended = log.current()::innerTransactionEnded;
        if (claims.first().freeUntilCommit() && !claims.isReleased()) {
            transaction.accept(claims.markOnCommit(this::refuseStaleCommit));
            transaction.accept(new TransactionWatcher(() -> {}, ended));
        } else {
            transaction.accept(new TransactionWatcher(this::checkClaim, ended));
        }
    }

    /** Watches the transaction that the method runs in, if there is one. It is the method's own if a view is given. */
    void watchEnclosing(@Nullable MethodTransaction own) {
        watchEnclosing(own, this::checkClaim);
    }

    void watchEnclosing(@Nullable MethodTransaction own, Runnable beforeCommit) {
        ownIsBeginning = false;
        CompletableFuture<TransactionOutcome> end = new CompletableFuture<>();
        TryLog current = log.current();
        Runnable noted = () -> {
            try {
                beforeCommit.run();
            } catch (RuntimeException e) {
                current.stoppedCommit(e);
                throw e;
            }
        };
        if (transactions.watchCurrent(new TransactionWatcher(noted, end::complete))) {
            current.runsIn(end, own);
        }
    }

    TransactionWatcher watchReactive(boolean methodsOwn) {
        CompletableFuture<TransactionOutcome> end = new CompletableFuture<>();
        log.current().runsInReactive(end, methodsOwn);
        return new TransactionWatcher(this::checkClaim, end::complete);
    }

    /** Stops a commit by a worker that was away for so long that another has taken its key. */
    private void checkClaim() {
        ClaimHandle claims = requireNonNull(handle);
        if (claims.isJoined() || claims.isReleased()) {
            return;
        }
        boolean held = claims.first().freeUntilCommit()
                ? claims.markCommit(false)
                : !call.policy().takesOver() || claims.confirm();
        // Work on another thread may have ended, and freed the key itself, while the store was being asked.
        if (!held && !claims.isReleased()) {
            refuseStaleCommit();
        }
    }

    private void refuseStaleCommit() {
        throw new IdemException.InProgress(call.operation());
    }
}
