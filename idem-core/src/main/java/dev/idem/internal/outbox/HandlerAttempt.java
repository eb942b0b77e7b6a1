package dev.idem.internal.outbox;

import dev.idem.Caller;
import dev.idem.Work;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.spi.Background;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.RunningSteps;
import dev.idem.spi.content.Digester;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** One delivery as its handler sees it: an attempt whose keys derive from the entry, and whose transaction ends the entry. */
final class HandlerAttempt implements RunningAttempt, Background.Delivery {

    private final Held held;
    private final Caller caller;
    private volatile DownstreamKeys downstream = new DownstreamKeys(this::derivedKey);
    private volatile TransactionOutcome outcome = TransactionOutcome.NONE;

    HandlerAttempt(Held held, Caller caller) {
        this.held = held;
        this.caller = caller;
    }

    /** Returns how the last transaction ended in which the entry was marked as handled. */
    TransactionOutcome outcome() {
        return outcome;
    }

    @Override
    public Caller caller() {
        return caller;
    }

    /** The entry is marked first, so that its row is locked for as long as the handler runs, and no renewal can conflict with that. */
    @Override
    public @Nullable Object runMethod(Work<?, Throwable> method) throws Throwable {
        // Retry advice may call the method again, which may then send each request again.
        downstream = new DownstreamKeys(this::derivedKey);
        ClaimContext context = held.lane.context;
        if (context.joinableTransaction(held.place) == null) {
            return method.call();
        }
        AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
        context.transactions()
                .watchCurrent(new TransactionWatcher(() -> forbidCommitAfter(failure.get()), ended -> outcome = ended));
        try {
            if (!held.outbox().markHandled(held.entry)) {
                throw new IllegalStateException(
                        "This entry of the outbox is already handled, or another instance has taken it");
            }
            return method.call();
        } catch (Throwable thrown) {
            failure.set(thrown);
            throw thrown;
        }
    }

    /** A transaction commits after a checked exception too. That would end an entry that was not handled, or double its writes. */
    private static void forbidCommitAfter(@Nullable Throwable failure) {
        if (failure != null) {
            throw new IllegalStateException(
                    "The handler has failed with " + failure + ", so its transaction rolls back", failure);
        }
    }

    @Override
    public String derivedKey(String step) {
        return Digester.derivedKey(recordId(), step);
    }

    @Override
    public Digest recordId() {
        return held.entry.header().id();
    }

    @Override
    public DownstreamKeys downstreamKeys() {
        return downstream;
    }

    @Override
    public Try beginTry(boolean ownTransactionFirst) {
        throw new UnsupportedOperationException(
                "Only the task of a guarded call reports tries, and a delivery has none");
    }

    @Override
    public List<TransactionWatcher> watchInnerTransaction() {
        return List.of();
    }

    @Override
    public @Nullable RunningSteps steps() {
        return null;
    }

    @Override
    public @Nullable RunningAttempt outer() {
        return null;
    }
}
