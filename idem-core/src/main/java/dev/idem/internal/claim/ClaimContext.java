package dev.idem.internal.claim;

import dev.idem.Caller;
import dev.idem.SetupException;
import dev.idem.internal.runtime.Observers;
import dev.idem.internal.runtime.Obstacles;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.runtime.UnconfirmedWrites;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Framework;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spi.transaction.Transactions;
import dev.idem.store.Claim;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What all the claims of one engine share, whether they are for keys, tokens or locks. */
public record ClaimContext(
        Settings settings,
        Scheduler scheduler,
        Transactions transactions,
        Observers observers,
        boolean hasTenants,
        LongAdder attemptsRunning,
        SingleFlight flights,
        Waiters waiters,
        LeaseRenewer leases,
        DoubtWatch doubts,
        WriteRetryQueue retries,
        UnconfirmedWrites unconfirmed,
        UncommittedResults uncommitted,
        Obstacles obstacles) {

    /** Makes the context of an engine outside any framework, and starts the background jobs of its claims. */
    public static ClaimContext start(Settings settings, Scheduler scheduler) {
        LeaseRenewer leases = new LeaseRenewer(settings, scheduler);
        WriteRetryQueue retries = new WriteRetryQueue(settings.lease(), scheduler);
        scheduler.repeat("write-retries", WriteRetryQueue.PAUSE, retries::retry);
        DoubtWatch doubts = new DoubtWatch(settings, scheduler);
        scheduler.repeat("doubt-watch", doubts.pause(), doubts::look);
        UnconfirmedWrites unconfirmed =
                new UnconfirmedWrites(settings.maxUnconfirmed(), settings.renewalTimeout(), scheduler);
        scheduler.repeat("lease-watch", leases.pause(), () -> {
            unconfirmed.cancelOverdue();
            leases.watch();
        });
        for (Store store : settings.distinctStores()) {
            scheduler.repeat("leases", leases.pause(), () -> leases.renew(store));
        }
        if (settings.store() instanceof RoutingStore routing && routing.routes()) {
            scheduler.repeat("routed-leases", leases.pause(), leases::renewAwayFromHome);
        }
        return new ClaimContext(
                settings,
                scheduler,
                Transactions.NONE,
                new Observers(List.of()),
                settings.tenantRequired(),
                new LongAdder(),
                new SingleFlight(),
                new Waiters(settings.maxWaiters(), settings.maxTotalWaiters()),
                leases,
                doubts,
                retries,
                unconfirmed,
                new UncommittedResults(),
                new Obstacles());
    }

    public ClaimContext within(Framework framework) {
        doubts.subscribe(framework.observers());
        return new ClaimContext(
                settings,
                scheduler,
                framework.transactions(),
                new Observers(framework.observers()),
                settings.tenantRequired() || framework.hasTenants(),
                attemptsRunning,
                flights,
                waiters,
                leases,
                doubts,
                retries,
                unconfirmed,
                uncommitted,
                obstacles);
    }

    public Caller currentCaller() {
        Caller named = CallContext.current().caller();
        return named != null ? named : settings.callers().get();
    }

    public boolean lacksTenant(@Nullable String tenant) {
        return tenant == null && hasTenants;
    }

    /** Returns the store for a call of this thread. Tokens and ticks have no route, and stay at the home of their store. */
    public Store storeFor(Call.Kind kind, Task task) {
        Store store = settings.storeOf(kind);
        if (kind == Call.Kind.TOKEN || kind == Call.Kind.TICK || !(store instanceof RoutingStore routing)) {
            return store;
        }
        MethodTransaction.Advice advice = task.transactionAdvice();
        return routing.forThisThread(advice != null && advice.suspendsCallers());
    }

    /** Returns an object that stands for the transaction that a claim in this store would join on this thread, or null. */
    public @Nullable Object joinableTransaction(Store store) {
        return store instanceof TransactionalStore database && transactions.acceptsRecords()
                ? database.currentTransaction()
                : null;
    }

    /** Sends claims to the store. If that fails they may have arrived, or may still arrive, so a release is queued. */
    public <T> T send(Store store, List<Claim> claims, Supplier<T> write) {
        try {
            T answer = observers.timed(store, "claim", write);
            retries.noteSuccess(store);
            return answer;
        } catch (SetupException nothingWasSent) {
            throw nothingWasSent;
        } catch (RuntimeException | Error e) {
            claims.stream().filter(claim -> !claim.joined()).forEach(claim -> retries.addRelease(store, claim));
            throw e;
        }
    }

    public boolean isIdle() {
        return attemptsRunning.sum() == 0 && leases.size() == 0 && unconfirmed.size() == 0 && !retries.hasOutcomes();
    }

    /** Gives the outcomes that are not stored yet one last try. */
    public void close() {
        unconfirmed.close();
        retries.close();
    }
}
