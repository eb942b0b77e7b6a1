package dev.idem.internal.lock;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.Work;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.support.Futures;
import dev.idem.spi.CallContext;
import dev.idem.spi.LockRequest;
import dev.idem.spi.Outcome;
import dev.idem.spi.RunningLock;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One locked call. It takes its locks, checks them before each commit, and releases them when its work has really ended.
 *
 * <p>Design note. The caller's thread takes the locks, and the list does not change after that. They are then held for
 * the work, and for each nested call or caller's transaction that outlasts it. Those may end on different threads; each counts {@code
 * unfinished} down, and the last one releases the locks.
 */
public final class LockScope implements RunningLock {
    private static final Logger LOG = System.getLogger(LockScope.class.getName());
    private static final int FENCING_COUNTERS = 64;

    /** The locks of one engine whose calls have returned into an open transaction. That transaction may re-enter them. */
    public static final class HeldUntilCommit {
        private record Key(Thread thread, Digest id) {}

        private final Map<Key, Lock> locks = new ConcurrentHashMap<>();
    }

    private final ClaimContext context;
    private final HeldUntilCommit untilCommit;
    private final LockRequest request;
    private final @Nullable RunningLock outer = CallContext.current().lock();
    private final List<Lock> locks = new ArrayList<>(2);
    private final AtomicInteger unfinished = new AtomicInteger(1);

    /** Whether the last transaction inside the call committed, after the locks had been checked. */
    private volatile boolean committed;

    public LockScope(ClaimContext context, HeldUntilCommit untilCommit, LockRequest request) {
        this.context = context;
        this.untilCommit = untilCommit;
        this.request = request;
    }

    /** Async work keeps the locks until it ends, but its thread can re-enter them only until the work has returned. */
    public Outcome run(Work<?, ?> work, Executor workers) {
        boolean acquired = false;
        Object result;
        try {
            acquireAll();
            acquired = true;
            result = runHolding(work);
        } catch (Throwable thrown) {
            finishOne();
            return !acquired && thrown instanceof IdemException refusal
                    ? new Outcome.Refused(refusal, 0)
                    : new Outcome.Threw(thrown, false);
        }
        if (result instanceof Task.Async async) {
            CompletableFuture<Outcome> outcome = async.end().handleAsync(this::finishWork, workers);
            return new Outcome.Pending(outcome, outcome::join);
        }
        return finishWork(result, null);
    }

    @Override
    public long fencingNumber() {
        long drawn = locks.get(0).fencingNumber;
        if (drawn != 0 && locks.stream().allMatch(lock -> lock.fencingNumber == drawn)) {
            return drawn;
        }
        long next = context.settings()
                .lockStore()
                .increment(Math.floorMod(request.name().hashCode(), FENCING_COUNTERS));
        // If the locks are still held after the draw, every later holder must draw a higher number.
        requireHeld();
        locks.forEach(lock -> lock.fencingNumber = next);
        return next;
    }

    @Override
    public boolean isHeld() {
        return locks.stream().allMatch(Lock::confirm);
    }

    @Override
    public TransactionWatcher watchInnerTransaction() {
        return new TransactionWatcher(
                this::requireHeld, outcome -> committed = outcome == TransactionOutcome.COMMITTED);
    }

    @Override
    public TransactionWatcher watchCallersTransaction() {
        unfinished.incrementAndGet();
        return new TransactionWatcher(this::requireHeld, outcome -> finishOne());
    }

    @Override
    public Runnable keepHeld(Executor releaser) {
        boolean kept = unfinished.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
        return () -> {
            if (kept && unfinished.decrementAndGet() == 0) {
                releaser.execute(() -> releaseFrom(locks.size() - 1));
            }
        };
    }

    @Override
    public @Nullable RunningLock outer() {
        return outer;
    }

    /** All calls take their locks in the order of the keys, so they cannot deadlock. */
    private void acquireAll() {
        if (!request.global() && context.lacksTenant(request.tenant())) {
            throw context.observers().refused(request.name(), new IdemException.TenantUnknown(request.name()));
        }
        context.transactions().requireFollowable();
        long start = context.scheduler().nanoTime();
        List<String> keys = request.keys();
        for (String key : keys.size() == 1 ? keys : new TreeSet<>(keys)) {
            Claim claim = StoredIds.claimOf(request, key, context.settings());
            Lock held = heldByThisThread(claim.id());
            Duration left = request.waitFor()
                    .minusNanos(locks.isEmpty() ? 0 : context.scheduler().nanoTime() - start);
            try {
                locks.add(
                        held != null && held.reenter()
                                ? held
                                : Lock.acquire(context, claim, left, request.maxRunTime()));
            } catch (IdemException.Locked busy) {
                throw context.observers().refused(request.name(), busy);
            }
        }
    }

    private @Nullable Lock heldByThisThread(Digest id) {
        for (RunningLock each = outer; each != null; each = each.outer()) {
            // Two engines may keep locks of the same name in different stores.
            if (each instanceof LockScope scope && scope.untilCommit.equals(untilCommit)) {
                for (Lock lock : scope.locks) {
                    if (lock.id().equals(id)) {
                        return isForkJoinWorker() ? null : lock;
                    }
                }
            }
        }
        return untilCommit.locks.get(new HeldUntilCommit.Key(Thread.currentThread(), id));
    }

    /** Such a thread runs other tasks while it waits inside a locked call, and they look just like nested calls. */
    private boolean isForkJoinWorker() {
        boolean worker = ForkJoinTask.inForkJoinPool();
        if (worker) {
            LOG.log(
                    Level.WARNING,
                    () -> "The lock " + request.name() + " is not re-entered on a thread of a ForkJoinPool. If this"
                            + " is a nested call, run the outer one on another executor.");
        }
        return worker;
    }

    private @Nullable Object runHolding(Work<?, ?> work) throws Throwable {
        try {
            return CallContext.current().with(this).run(work);
        } finally {
            holdUntilCallersCommit();
        }
    }

    private void holdUntilCallersCommit() {
        // A transaction further out may have listed a lock already, and is then the one to remove it.
        List<HeldUntilCommit.Key> listedHere = new ArrayList<>(0);
        boolean inTransaction = context.transactions()
                .watchCurrent(new TransactionWatcher(this::requireHeld, outcome -> {
                    listedHere.forEach(untilCommit.locks::remove);
                    finishOne();
                }));
        if (inTransaction) {
            unfinished.incrementAndGet();
            for (Lock lock : locks) {
                HeldUntilCommit.Key key = new HeldUntilCommit.Key(Thread.currentThread(), lock.id());
                if (untilCommit.locks.putIfAbsent(key, lock) == null) {
                    listedHere.add(key);
                }
            }
        }
    }

    private Outcome finishWork(@Nullable Object result, @Nullable Throwable failure) {
        boolean held = finishOne();
        if (failure != null) {
            return new Outcome.Threw(requireNonNull(Futures.unwrap(failure)), false);
        }
        // A loss after the checked commit that ends the work has harmed nothing, and a failure would invite a second
        // run.
        return held || (committed && request.endsWithCommit())
                ? new Outcome.Returned(result)
                : new Outcome.Threw(new LockLostException(request.name()), true);
    }

    /** Returns false if this was the last thing that held the locks, and one of them turns out to have been lost. */
    private boolean finishOne() {
        return unfinished.decrementAndGet() != 0 || releaseFrom(locks.size() - 1);
    }

    /** Releases in the reverse order of taking. An error at one lock must not leave the others renewed for ever. */
    private boolean releaseFrom(int last) {
        boolean held = true;
        int next = last;
        try {
            while (next >= 0) {
                held &= locks.get(next--).release();
            }
            return held;
        } finally {
            if (next >= 0) {
                releaseFrom(next);
            }
        }
    }

    private void requireHeld() {
        if (!isHeld()) {
            throw new LockLostException(request.name());
        }
    }
}
