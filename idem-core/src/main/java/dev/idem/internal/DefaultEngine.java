package dev.idem.internal;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Outbox;
import dev.idem.TokenService;
import dev.idem.Work;
import dev.idem.internal.attempt.DefaultAttemptScope;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.lock.LockScope;
import dev.idem.internal.outbox.Dispatcher;
import dev.idem.internal.outbox.OutboxWriter;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Pool;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.steps.Resumer;
import dev.idem.internal.steps.StepContext;
import dev.idem.internal.support.Futures;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Background;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Framework;
import dev.idem.spi.LockRequest;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.spi.ValueCodec;
import dev.idem.spi.transaction.Transactions;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;

/**
 * The one {@link Engine}. It only routes: a guarded call goes to {@link DefaultAttemptScope}, and a locked one to {@link
 * LockScope}. Both get their keys from the package {@code claim}.
 */
public final class DefaultEngine implements Engine, AutoCloseable {
    private static final Logger LOG = System.getLogger(DefaultEngine.class.getName());

    private final Settings settings;
    private final EngineExecutors executors;
    private final ClaimContext context;
    private final LockScope.HeldUntilCommit locksUntilCommit;
    private final StepContext steps;
    private final Dispatcher dispatcher;

    private DefaultEngine(
            EngineExecutors executors,
            ClaimContext context,
            LockScope.HeldUntilCommit locksUntilCommit,
            StepContext steps,
            Dispatcher dispatcher) {
        this.steps = steps;
        this.dispatcher = dispatcher;
        this.settings = context.settings();
        this.executors = executors;
        this.context = context;
        this.locksUntilCommit = locksUntilCommit;
    }

    /** Makes an engine and starts its background jobs: renewals, retries of failed writes, the watch for doubt, and purges. */
    public static DefaultEngine start(Settings settings, EngineExecutors executors, Scheduler scheduler) {
        for (Store store : settings.distinctStores()) {
            scheduler.repeat("purge", settings.purgeInterval(), () -> purge(store, executors));
        }
        return new DefaultEngine(
                executors,
                ClaimContext.start(settings, scheduler),
                new LockScope.HeldUntilCommit(),
                new StepContext(new Resumer(settings, executors)),
                new Dispatcher(settings, executors));
    }

    private static void purge(Store store, EngineExecutors executors) {
        RoutingStore.placesOf(store).forEach((name, place) -> {
            try {
                boolean more = true;
                while (more && !executors.isClosed()) {
                    more = place.purge();
                }
            } catch (IdemException.StoreUnavailable e) {
                LOG.log(Level.WARNING, ("The purge failed and will be tried again " + name).strip(), e);
            }
        });
    }

    /** Returns an engine that runs in a framework. It shares its threads, leases and waiters with this one. */
    public DefaultEngine within(Framework framework) {
        return new DefaultEngine(executors, context.within(framework), locksUntilCommit, steps, dispatcher);
    }

    @Override
    public Outcome execute(List<Call> calls, Task task) {
        return offWorkers(new DefaultAttemptScope(context, steps, workers()).runAndClose(calls, task));
    }

    @Override
    public AttemptScope openScope() {
        return new DefaultAttemptScope(context, steps, workers());
    }

    @Override
    public Outcome lock(LockRequest request, Work<?, ?> work) {
        return offWorkers(new LockScope(context, locksUntilCommit, request).run(work, workers()));
    }

    /**
     * Has a pending outcome end on a call thread. The application's code that follows it may wait for another guarded future,
     * which would never end once all the workers did so.
     */
    private Outcome offWorkers(Outcome outcome) {
        if (!(outcome instanceof Outcome.Pending pending)) {
            return outcome;
        }
        Executor callThreadOrThisOne = Futures.orElse(callThreads(), Runnable::run);
        return new Outcome.Pending(
                pending.end().whenCompleteAsync((result, failure) -> {}, callThreadOrThisOne), pending.outcome());
    }

    @Override
    public boolean holdsFormat1Locks() {
        return settings.holdsFormat1Keys(settings.lockStore());
    }

    @Override
    public String issueToken(Caller caller) {
        return new Tokens(context).issue(caller);
    }

    @Override
    public Duration tokenTtl() {
        return settings.tokenTtl();
    }

    @Override
    public Caller currentCaller() {
        return context.currentCaller();
    }

    @Override
    public boolean hasTenants() {
        return context.hasTenants();
    }

    @Override
    public IdemException countRefusal(String operation, IdemException refusal) {
        return context.observers().refused(operation, refusal);
    }

    @Override
    public boolean wouldRefuseAgain(IdemException refusal) {
        return context.obstacles().stillStands(refusal);
    }

    @Override
    public Policy defaultPolicy() {
        return settings.defaults();
    }

    @Override
    public Store storeOf(Call.Kind kind) {
        return settings.storeOf(kind);
    }

    @Override
    public Background background() {
        return new DefaultBackground(context, steps.resumer(), dispatcher);
    }

    @Override
    public ValueCodec values() {
        return settings.values();
    }

    @Override
    public Executor workers() {
        return executors.threads(Pool.WORKER);
    }

    @Override
    public Executor callThreads() {
        return executors.threads(Pool.CALL);
    }

    @Override
    public boolean ownsCurrentThread() {
        return executors.ownsCurrentThread();
    }

    public boolean seesTransactions() {
        return !context.transactions().equals(Transactions.NONE);
    }

    public TokenService tokens() {
        return new Tokens(context);
    }

    public Load load() {
        return new Load(context, executors);
    }

    public Admin admin() {
        return new Admin(context, backlog());
    }

    public BacklogAdmin backlog() {
        return new BacklogAdmin(context, steps.resumer(), dispatcher);
    }

    public Outbox outbox() {
        return new OutboxWriter(context, dispatcher);
    }

    public StepContext steps() {
        return steps;
    }

    @Override
    public void close() {
        steps.resumer().stop();
        dispatcher.stop();
        executors.close();
        context.close();
    }
}
