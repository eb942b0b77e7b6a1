package dev.idem.internal.lock;

import static java.util.Objects.requireNonNull;

import dev.idem.HeldLock;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.Work;
import dev.idem.internal.BackoffDeadline;
import dev.idem.internal.TransactionOutcome;
import dev.idem.internal.TransactionWatcher;
import dev.idem.internal.Transactions;
import dev.idem.internal.attempt.Pending;
import dev.idem.internal.claim.Claims;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One locked call: it takes its locks, checks them before each commit, and lets go when its work has really ended. */
public final class LockScope implements HeldLock {

    /** Two engines on one thread may keep locks of the same name in different stores. */
    private record LockId(Claims engine, Digest id) {}

    private static final int COUNTERS = 64;
    private static final ThreadLocal<@Nullable LockScope> CURRENT = new ThreadLocal<>();

    /** Calls that have returned, and whose transaction is still open on this thread. */
    private static final ThreadLocal<@Nullable Map<LockId, Lock>> LINGERING = new ThreadLocal<>();

    private final Claims shared;
    private final Store store;
    private final Transactions transactions;
    private final LockRequest request;
    private final @Nullable LockScope outer = CURRENT.get();
    private final List<Lock> locks = new ArrayList<>(2);

    /** The work, and then perhaps its transaction. The locks go when none is left. */
    private final AtomicInteger unfinished = new AtomicInteger(1);

    /** Whether the last transaction inside the call committed, after the locks had been checked. */
    private volatile boolean committed;

    private LockScope(Claims shared, Store store, Transactions transactions, LockRequest request) {
        this.shared = shared;
        this.store = store;
        this.transactions = transactions;
        this.request = request;
    }

    public static @Nullable LockScope current() {
        return CURRENT.get();
    }

    /**
     * Takes the locks. {@link #call} or {@link #callAsync} must follow on this thread.
     *
     * @throws IdemException if a lock stays busy, or the store is down
     */
    public static LockScope open(Claims shared, Store store, Transactions transactions, LockRequest request) {
        LockScope scope = new LockScope(shared, store, transactions, request);
        boolean all = false;
        try {
            all = scope.takeAll();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            if (!all) {
                scope.finishOne();
            }
        }
        if (!all) {
            IdemException refusal = new IdemException.Locked(request.name());
            shared.observers().outcome(request.name(), refusal.code());
            throw refusal;
        }
        return scope;
    }

    /** Offers a transaction that is about to begin on this thread to each locked call that is around it. */
    public static void watchNewTransaction(Consumer<TransactionWatcher> transaction) {
        for (LockScope each = CURRENT.get(); each != null; each = each.outer) {
            transaction.accept(each.watcher());
        }
    }

    public <E extends Throwable> @Nullable Object call(Work<?, E> work) throws E {
        Object result = run(work);
        finishWork();
        return result;
    }

    /** The thread gives up its right to re-enter when the work returns, while the locks stay until its stage ends. */
    public <E extends Throwable> CompletableFuture<?> callAsync(Work<?, E> work, Executor workers) throws E {
        Pending pending =
                Pending.of(run(() -> requireNonNull(work.call(), "Locked work returned null in place of a stage")));
        return pending.then(
                () -> {
                    Throwable failure = pending.failure();
                    if (failure != null) {
                        finishOne();
                        throw failure;
                    }
                    finishWork();
                    return pending.end().join();
                },
                workers);
    }

    /** Returns the watcher for a transaction inside the locked call. It stops the commit if a lock was lost. */
    public TransactionWatcher watcher() {
        return new TransactionWatcher(
                this::requireHeld, outcome -> committed = outcome == TransactionOutcome.COMMITTED);
    }

    /** Returns the watcher for a caller's transaction that outlasts the work. The locks stay until it has ended. */
    public TransactionWatcher holdUntilEndOfTransaction() {
        unfinished.incrementAndGet();
        return new TransactionWatcher(this::requireHeld, outcome -> finishOne());
    }

    @Override
    public long fencingNumber() {
        long drawn = locks.get(0).fencingNumber;
        if (drawn != 0 && locks.stream().allMatch(lock -> lock.fencingNumber == drawn)) {
            return drawn;
        }
        long next = store.increment(Math.floorMod(request.name().hashCode(), COUNTERS));
        // Still holding after the draw proves that every later holder draws later.
        requireHeld();
        locks.forEach(lock -> lock.fencingNumber = next);
        return next;
    }

    @Override
    public boolean isHeld() {
        return locks.stream().allMatch(Lock::confirm);
    }

    private boolean takeAll() throws InterruptedException {
        BackoffDeadline deadline = new BackoffDeadline(request.waitFor());
        List<String> keys = request.keys();
        for (String key : keys.size() == 1 ? keys : new TreeSet<>(keys)) {
            Claim claim = Lock.claim(shared.settings(), request, key);
            Lock lock = alreadyHeld(claim.id());
            if (lock == null || !lock.reenter()) {
                lock = Lock.take(shared, store, transactions, claim, request.maxRunTime(), deadline);
            }
            if (lock == null) {
                return false;
            }
            locks.add(lock);
        }
        return true;
    }

    private @Nullable Lock alreadyHeld(Digest id) {
        int depth = 1;
        for (LockScope each = outer; each != null; each = each.outer, depth++) {
            for (Lock lock : each.locks) {
                if (lock.id().equals(id) && each.shared.equals(shared)) {
                    return isAnotherTask(depth) ? null : lock;
                }
            }
        }
        Map<LockId, Lock> lingering = LINGERING.get();
        return lingering == null ? null : lingering.get(new LockId(shared, id));
    }

    /** A fork-join thread that waits inside a locked call runs other tasks meanwhile, on top of that call's stack. */
    private static boolean isAnotherTask(int scopesDown) {
        AtomicInteger left = new AtomicInteger(scopesDown);
        return StackWalker.getInstance()
                .walk(frames -> frames.takeWhile(frame -> !(frame.getClassName().equals(LockScope.class.getName())
                                && frame.getMethodName().equals("run")
                                && left.decrementAndGet() == 0))
                        .anyMatch(frame -> frame.getClassName().equals(ForkJoinTask.class.getName())
                                && frame.getMethodName().equals("doExec")));
    }

    private <E extends Throwable> @Nullable Object run(Work<?, E> work) throws E {
        CURRENT.set(this);
        boolean returned = false;
        try {
            Object result = work.call();
            returned = true;
            return result;
        } finally {
            CURRENT.set(outer);
            lingerForTransaction();
            if (!returned) {
                finishOne();
            }
        }
    }

    private void lingerForTransaction() {
        // Only those that no transaction further out has left here already.
        List<LockId> left = new ArrayList<>(0);
        boolean lingers = transactions.watchCurrent(new TransactionWatcher(this::requireHeld, outcome -> {
            Map<LockId, Lock> lingering = LINGERING.get();
            if (lingering != null) {
                left.forEach(lingering::remove);
                LINGERING.set(lingering.isEmpty() ? null : lingering);
            }
            finishOne();
        }));
        if (lingers) {
            unfinished.incrementAndGet();
            Map<LockId, Lock> lingering = Objects.requireNonNullElseGet(LINGERING.get(), HashMap::new);
            for (Lock lock : locks) {
                LockId id = new LockId(shared, lock.id());
                if (lingering.putIfAbsent(id, lock) == null) {
                    left.add(id);
                }
            }
            LINGERING.set(lingering);
        }
    }

    /**
     * If the work was one transaction whose commit was checked, a later loss has harmed nothing, and a failure now would
     * invite a second run.
     */
    private void finishWork() {
        if (!finishOne() && !(committed && request.endsWithCommit())) {
            throw new LockLostException(request.name());
        }
    }

    private boolean finishOne() {
        return unfinished.decrementAndGet() != 0 || leaveFrom(locks.size() - 1);
    }

    /** Lets go in the reverse order of taking. An error at one lock must not leave the others renewed for ever. */
    private boolean leaveFrom(int last) {
        boolean held = true;
        int next = last;
        try {
            while (next >= 0) {
                held &= locks.get(next--).leave();
            }
            return held;
        } finally {
            if (next >= 0) {
                leaveFrom(next);
            }
        }
    }

    private void requireHeld() {
        if (!isHeld()) {
            throw new LockLostException(request.name());
        }
    }
}
