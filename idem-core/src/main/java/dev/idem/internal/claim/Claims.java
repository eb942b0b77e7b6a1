package dev.idem.internal.claim;

import dev.idem.engine.Chores;
import dev.idem.engine.Observers;
import dev.idem.engine.Settings;
import dev.idem.internal.Transactions;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.TransactionLostException;
import dev.idem.store.TransactionalStore;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What all the claims of one engine share, whether they are for keys, tokens or locks. */
public final class Claims {

    private final Settings settings;
    private final Observers observers;
    private final SingleFlight flights;
    private final LeaseRenewer leases;
    private final WriteRetryQueue retries;
    private final UncommittedResults uncommitted = new UncommittedResults();

    public Claims(Settings settings, Observers observers, Chores executors) {
        this.settings = settings;
        this.observers = observers;
        this.flights = new SingleFlight(settings.maxWaiters());
        this.leases = new LeaseRenewer(settings, observers, executors);
        this.retries = new WriteRetryQueue(settings.lease());
    }

    /** Returns what stands for the transaction that a claim in this store would join on this thread, or null. */
    public static @Nullable Object joinableTransaction(Store store, Transactions transactions) {
        return store instanceof TransactionalStore database && transactions.acceptsRecords()
                ? database.currentTransaction()
                : null;
    }

    /** Fails a call whose claim has cost its caller's transaction, and keeps that transaction from committing. */
    public static RuntimeException failCallers(Store store, TransactionLostException lost) {
        ((TransactionalStore) store).forbidCommit(lost.reason());
        return lost.reason();
    }

    /** Sends claims to the store. If that fails, they may have arrived or still arrive, and are then released. */
    public <T> T send(Store store, List<Claim> claims, Supplier<T> write) {
        try {
            return observers.timed(store, "claim", write);
        } catch (RuntimeException | Error e) {
            claims.stream().filter(claim -> !claim.joined()).forEach(claim -> retries.releaseWhenItLands(store, claim));
            throw e;
        }
    }

    public Settings settings() {
        return settings;
    }

    public Observers observers() {
        return observers;
    }

    public SingleFlight flights() {
        return flights;
    }

    public LeaseRenewer leases() {
        return leases;
    }

    public WriteRetryQueue retries() {
        return retries;
    }

    UncommittedResults uncommitted() {
        return uncommitted;
    }
}
