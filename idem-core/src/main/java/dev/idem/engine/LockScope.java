package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import dev.idem.HeldLock;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One locked call: it takes its locks, checks them before each commit, and lets go when its work has really ended. */
public final class LockScope implements HeldLock {

    private static final int COUNTERS = 64;
    private static final ThreadLocal<@Nullable LockScope> CURRENT = new ThreadLocal<>();

    /** Calls that have returned, and whose transaction is still open on this thread. */
    private static final ThreadLocal<@Nullable Map<Digest, Lock>> LINGERING = new ThreadLocal<>();

    private final Engine engine;
    private final String name;
    private final @Nullable LockScope outer = CURRENT.get();
    private final List<Lock> locks = new ArrayList<>(2);

    /** The work, and then perhaps its transaction. The locks go when none is left. */
    private final AtomicInteger unfinished = new AtomicInteger(1);

    private boolean lingers;
    private volatile boolean committed;

    private LockScope(Engine engine, String name) {
        this.engine = engine;
        this.name = name;
    }

    public static @Nullable HeldLock current() {
        return CURRENT.get();
    }

    public static <E extends Throwable> @Nullable Object call(
            Engine engine, String name, List<String> keys, Duration waitFor, Work<?, E> work) throws E {
        LockScope scope = open(engine, name, keys, waitFor);
        Object result = scope.run(work);
        scope.finishWork();
        return result;
    }

    /** The thread gives up its right to re-enter when the work returns, while the locks stay until its stage ends. */
    public static <E extends Throwable> CompletableFuture<?> callAsync(
            Engine engine, String name, List<String> keys, Duration waitFor, Work<?, E> work) throws E {
        LockScope scope = open(engine, name, keys, waitFor);
        Object stage = scope.run(() -> requireNonNull(work.call(), "Locked work returned null in place of a stage"));
        Pending pending = Pending.of(stage);
        return pending.then(
                () -> {
                    Throwable failure = pending.failure();
                    if (failure != null) {
                        scope.finishOne();
                        throw failure;
                    }
                    scope.finishWork();
                    return pending.end().join();
                },
                engine.workers());
    }

    static void observe(Consumer<Transactions.Watcher> newTransaction) {
        for (LockScope each = CURRENT.get(); each != null; each = each.outer) {
            LockScope scope = each;
            newTransaction.accept(new Transactions.Watcher(
                    () -> {
                        if (!scope.lingers) {
                            scope.requireHeld();
                        }
                    },
                    fate -> scope.committed = fate == Fate.COMMITTED));
        }
    }

    @Override
    public long fencingNumber() {
        long drawn = locks.get(0).fencingNumber;
        if (drawn != 0 && locks.stream().allMatch(lock -> lock.fencingNumber == drawn)) {
            return drawn;
        }
        long next = engine.lockStore.increment(Math.floorMod(name.hashCode(), COUNTERS));
        // Still holding after the draw proves that every later holder draws later.
        requireHeld();
        locks.forEach(lock -> lock.fencingNumber = next);
        return next;
    }

    @Override
    public boolean isHeld() {
        return locks.stream().allMatch(Lock::confirm);
    }

    private static LockScope open(Engine engine, String name, List<String> keys, Duration waitFor) {
        String tenant = engine.currentCaller().tenant();
        LockScope scope = new LockScope(engine, name);
        Patience patience = new Patience(waitFor);
        boolean all = false;
        try {
            for (String key : keys.size() == 1 ? keys : new TreeSet<>(keys)) {
                Claim claim = Lock.claim(engine, name, tenant, key);
                Lock lock = scope.alreadyHeld(claim.id());
                lock = lock != null && lock.reenter() ? lock : Lock.take(engine, claim, patience);
                if (lock == null) {
                    throw engine.refused(name, new IdemException.Locked(name));
                }
                scope.locks.add(lock);
            }
            all = true;
            return scope;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IdemException.Locked(name);
        } finally {
            if (!all) {
                scope.finishOne();
            }
        }
    }

    private @Nullable Lock alreadyHeld(Digest id) {
        int depth = 1;
        for (LockScope each = outer; each != null; each = each.outer, depth++) {
            for (Lock lock : each.locks) {
                if (lock.id().equals(id) && each.engine.equals(engine)) {
                    return isAnotherTask(depth) ? null : lock;
                }
            }
        }
        Map<Digest, Lock> lingering = LINGERING.get();
        return lingering == null ? null : lingering.get(id);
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
        List<Digest> left = new ArrayList<>(0);
        lingers = engine.transactions.watchCurrent(new Transactions.Watcher(this::requireHeld, fate -> {
            Map<Digest, Lock> lingering = LINGERING.get();
            if (lingering != null) {
                left.forEach(lingering::remove);
                LINGERING.set(lingering.isEmpty() ? null : lingering);
            }
            finishOne();
        }));
        if (lingers) {
            unfinished.incrementAndGet();
            Map<Digest, Lock> lingering = Objects.requireNonNullElseGet(LINGERING.get(), HashMap::new);
            for (Lock lock : locks) {
                if (lingering.putIfAbsent(lock.id(), lock) == null) {
                    left.add(lock.id());
                }
            }
            LINGERING.set(lingering);
        }
    }

    /** A loss after a commit that was checked has harmed nothing, and a failure now would invite a second run. */
    private void finishWork() {
        if (!finishOne() && !committed) {
            throw new LockLostException(name);
        }
    }

    private boolean finishOne() {
        boolean held = true;
        if (unfinished.decrementAndGet() == 0) {
            for (int i = locks.size() - 1; i >= 0; i--) {
                held &= locks.get(i).leave();
            }
        }
        return held;
    }

    private void requireHeld() {
        if (!isHeld()) {
            throw new LockLostException(name);
        }
    }
}
