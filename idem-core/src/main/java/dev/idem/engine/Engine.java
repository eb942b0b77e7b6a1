package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.Codec;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.internal.BackoffDeadline;
import dev.idem.internal.CallerScope;
import dev.idem.internal.Transactions;
import dev.idem.internal.attempt.CallMeter;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.claim.Claims;
import dev.idem.internal.claim.WriteRetryQueue;
import dev.idem.internal.lock.LockRequest;
import dev.idem.internal.lock.LockScope;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Holds the parts that every call shares. A guarded call is an {@link Execution}, and a locked one a {@link LockScope}. */
public final class Engine implements AutoCloseable {

    private static volatile @Nullable Function<Idem, Engine> access;

    private volatile Transactions transactions = Transactions.NONE;
    private volatile boolean tenantRequired;
    private final Claims claims;
    private final Observers observers = new Observers();
    private final LongAdder running = new LongAdder();
    private final Settings settings;
    private final Store store;
    private final Store tokenStore;
    private final Store lockStore;
    private final Supplier<Caller> callers;
    private final Values values;
    private final Chores chores = new Chores();

    public Engine(
            Settings settings, Store store, Store tokenStore, Store lockStore, Codec codec, Supplier<Caller> callers) {
        this.settings = settings;
        this.store = store;
        this.tokenStore = tokenStore;
        this.lockStore = lockStore;
        this.callers = callers;

        this.values = new Values(this, codec);
        this.claims = new Claims(settings, observers, chores);
        chores.every("write-retries", WriteRetryQueue.PAUSE, claims.retries()::retry);
        for (Store each : stores()) {
            // A thread each, so that a store that is down does not hold up the other's leases.
            chores.every(
                    "leases", claims.leases().pause(), () -> claims.leases().renew(each));
            chores.every("purge", settings.purgeInterval(), () -> purge(each));
        }
    }

    /** Lets adapters reach an {@link Idem}'s engine without that showing in its API. */
    public static void reachThrough(Function<Idem, Engine> accessor) {
        access = accessor;
    }

    public static Engine of(Idem idem) {
        return requireNonNull(access).apply(idem);
    }

    /** Gives the engine a framework's view of transactions. */
    public void see(Transactions view) {
        this.transactions = view;
    }

    /** Says that the application has tenants, so that a call whose tenant is unknown runs nothing. */
    public void requireTenants() {
        this.tenantRequired = true;
    }

    /**
     * Makes the attempt for one call, or for the calls of a batch. It touches no store until it is run.
     *
     * @throws IdemException if a call has no tenant and needs one, or a token that cannot have been issued
     */
    public Execution open(List<Call> calls, Execution.Mode mode) {
        Call first = calls.get(0);
        transactions.requireFollowable();
        for (Call call : calls) {
            if (!call.global()) {
                requireTenant(call.operation(), call.caller().tenant());
            }
        }
        boolean token = first.kind() == Call.Kind.TOKEN;
        if (token && !Tokens.isWellFormed(first.key())) {
            throw refused(first.operation(), new IdemException.TokenInvalid());
        }
        CallMeter meter = new CallMeter(observers, running, first.operation(), calls.size());
        return new Execution(claims, storeFor(token), transactions, calls, mode, meter);
    }

    /** Takes the locks of one call. Work must then be run through the scope, on this thread. */
    public LockScope lock(LockRequest request) {
        transactions.requireFollowable();
        return LockScope.open(claims, lockStore, transactions, request);
    }

    /** Returns the tenant, or refuses the operation if it is null in an application that has tenants. */
    public @Nullable String requireTenant(String operation, @Nullable String tenant) {
        if (tenant == null && tenantRequired) {
            throw refused(operation, new IdemException.TenantUnknown(operation));
        }
        return tenant;
    }

    public void observe(Observer observer) {
        observers.add(observer);
    }

    /** Counts a refusal, and returns it to be thrown. */
    public IdemException refused(String operation, IdemException refusal) {
        observers.outcome(operation, refusal.code());
        return refusal;
    }

    public Transactions transactions() {
        return transactions;
    }

    public Claims claims() {
        return claims;
    }

    public Settings settings() {
        return settings;
    }

    public Values values() {
        return values;
    }

    public Tokens tokens() {
        return new Tokens(this);
    }

    public Doubts doubts() {
        return new Doubts(this);
    }

    public Records records() {
        return new Records(this);
    }

    public Caller currentCaller() {
        Caller named = CallerScope.current();
        return named != null ? named : callers.get();
    }

    /** Returns threads for what must not block the thread that completes a future. */
    public Executor workers() {
        return chores.workers();
    }

    /** Returns threads for calls from an event loop, which may wait. It rejects what it has no thread for. */
    public Executor arrivals() {
        return chores.arrivals();
    }

    /** Returns whether this is one of those threads. Any other may be an event loop, even if it is not marked as one. */
    public static boolean ownsThisThread() {
        return Thread.currentThread() instanceof Chores.Own;
    }

    public long attemptsRunning() {
        return running.sum();
    }

    /** Returns how many attempts and locks are being renewed. */
    public int leasesHeld() {
        return claims.leases().size();
    }

    /** Waits until no attempt is running, no lock is held and every outcome is stored. Returns false if time ran out. */
    public boolean drain(Duration limit) throws InterruptedException {
        BackoffDeadline deadline = new BackoffDeadline(limit);
        while (running.sum() > 0 || leasesHeld() > 0 || claims.retries().hasResults()) {
            if (!deadline.pause(0)) {
                return false;
            }
        }
        return true;
    }

    @Override
    public void close() {
        chores.close();
        claims.retries().close();
    }

    public Store storeFor(boolean token) {
        return token ? tokenStore : store;
    }

    List<Store> stores() {
        return Stream.of(store, tokenStore, lockStore).distinct().toList();
    }

    private void purge(Store store) {
        boolean more = true;
        while (more && !chores.closed()) {
            more = store.purge();
        }
    }
}
