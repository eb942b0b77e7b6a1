package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.Codec;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.store.Store;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Holds the parts that every call shares. A call goes through {@link Arrival}, then {@link Execution}. */
public final class Engine implements AutoCloseable {

    private static volatile @Nullable Function<Idem, Engine> access;

    volatile Transactions transactions = Transactions.NONE;
    final Turns turns;
    final Leases leases;
    final Backlog backlog;

    final Observers observers = new Observers();
    final LongAdder running = new LongAdder();
    private final Settings settings;
    private final Store store;
    private final Store tokenStore;
    final Store lockStore;
    private final Supplier<Caller> callers;
    private final Values values;
    private final Chores chores = new Chores();

    // Counting from a random start gives each attempt an id of its own without a call to the generator.
    private final AtomicLong owners = new AtomicLong(new SecureRandom().nextLong());

    public Engine(
            Settings settings, Store store, Store tokenStore, Store lockStore, Codec codec, Supplier<Caller> callers) {
        this.settings = settings;
        this.store = store;
        this.tokenStore = tokenStore;
        this.lockStore = lockStore;
        this.callers = callers;

        this.values = new Values(this, codec);
        this.turns = new Turns(settings.maxWaiters());
        this.leases = new Leases(settings.lease(), observers);
        this.backlog = new Backlog(settings.lease());
        chores.every("backlog", Backlog.PAUSE, backlog::retry);
        for (Store each : stores()) {
            // A thread each, so that a store that is down does not hold up the other's leases.
            chores.every("leases", leases.pause(), () -> leases.renew(each));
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

    /**
     * Claims the call's key, waiting for a running attempt if the policy says so.
     *
     * @throws IdemException if the call is refused
     */
    public Admission begin(Call call) {
        return begin(call, true);
    }

    /** The same for work that may outlive this thread's transaction, and so cannot have its record in it. */
    public Admission beginLeased(Call call) {
        return begin(call, false);
    }

    private Admission begin(Call call, boolean mayJoin) {
        boolean token = call.kind() == Call.Kind.TOKEN;
        Consumer<String> trace = observers.trace(call.operation());

        try {
            if (token) {
                Tokens.requireWellFormed(call.key());
            }
            Admission admission =
                    new Arrival(this, storeFor(token), call, call.claim(settings, newOwner()), mayJoin).admit();
            if (admission instanceof Execution execution) {
                execution.trace = trace;
                return execution;
            }
            report(call.operation(), "replayed");
            trace.accept("replayed");
            return admission;
        } catch (RuntimeException | Error e) {
            trace.accept(
                    e instanceof IdemException refusal
                            ? refused(call.operation(), refusal).code()
                            : "error");
            throw e;
        }
    }

    public void observe(Observer observer) {
        observers.add(observer);
    }

    /** Counts a refusal, and returns it to be thrown. */
    public IdemException refused(String operation, IdemException refusal) {
        report(operation, refusal.code());
        return refusal;
    }

    void report(String operation, String outcome) {
        observers.outcome(operation, outcome);
    }

    /** Returns whether a transaction that this begins holds the store's records. It begins one to find out. */
    public boolean holdsRecords(Store records, Supplier<OwnTransaction> transaction) {
        Seat seat = new Seat(this, records, transaction);
        seat.leave(false);
        return seat.joins;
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
        return callers.get();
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
        return leases.size();
    }

    /** Waits until no attempt is running, no lock is held and every outcome is stored. Returns false if time ran out. */
    public boolean drain(Duration limit) throws InterruptedException {
        Patience patience = new Patience(limit);
        while (running.sum() > 0 || leases.size() > 0 || backlog.hasResults()) {
            if (!patience.pause(0)) {
                return false;
            }
        }
        return true;
    }

    @Override
    public void close() {
        chores.close();
        backlog.close();
    }

    long newOwner() {
        return owners.incrementAndGet();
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
