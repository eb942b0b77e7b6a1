package dev.idem.test;

import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.UnfinishedOperation;
import dev.idem.internal.BacklogAdmin;
import dev.idem.internal.steps.CrashPoint;
import dev.idem.store.Digest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;

/** Follows one call through its points, on whichever threads it runs, and crashes it once at most. */
final class CrashTrial implements AutoCloseable {
    /** One round finishes most calls. Each operation that is nested, or that an operator settles, takes another. */
    private static final int MAX_ROUNDS = 10;

    /** Is shown an operation in doubt. */
    interface WhenInDoubt {
        void accept(UnfinishedOperation operation) throws Exception;
    }

    private record Reached(String id, CrashPoint point) {}

    private final Idem idem;
    private final BacklogAdmin backlog;
    private final Set<String> ignoredIds;
    private final BiPredicate<Integer, CrashPoint> where;
    private final List<Reached> reached = new ArrayList<>();
    private final Runnable stop;
    private @Nullable Reached crash;

    /** The predicate gets each point with the number of those before it. */
    CrashTrial(Idem idem, Set<String> ignoredIds, BiPredicate<Integer, CrashPoint> where) {
        this.idem = idem;
        this.backlog = DueWork.engineOf(idem).backlog();
        this.ignoredIds = ignoredIds;
        this.where = where;
        this.stop = DueWork.engineOf(idem).steps().crashWhere(this::reach);
    }

    static String describe(CrashPoint point) {
        return point.moment() + " the step '" + point.step() + "' of " + point.operation();
    }

    /** Makes the call, and waits until a crashed one has given up its lease, which an HTTP response may come before. */
    void run(Callable<?> call) {
        try {
            call.call();
        } catch (Exception | AssertionError | CrashPoint.Crash e) {
            if (!hasCrashed()) {
                throw new AssertionError("The call failed by itself: " + e, e);
            }
        }
        if (hasCrashed()) {
            await("the end of the crashed call")
                    .dontCatchUncaughtExceptions()
                    .pollInSameThread()
                    .pollDelay(Duration.ZERO)
                    .pollInterval(Duration.ofMillis(5))
                    .atMost(DueWork.LIMIT)
                    .until(() -> unfinished().stream().noneMatch(UnfinishedOperation::isRunning));
        }
    }

    /** Returns true once the call is finished, or false if it is left in doubt. */
    boolean finish(Callable<?> repeat, WhenInDoubt whenInDoubt) throws Exception {
        for (int round = 0; round < MAX_ROUNDS; round++) {
            DueWork.run(idem);
            List<UnfinishedOperation> left = unfinished();
            Optional<UnfinishedOperation> doubt = inDoubt(left);
            if (doubt.isPresent()) {
                whenInDoubt.accept(doubt.get());
                if (inDoubt(unfinished()).isPresent()) {
                    return false;
                }
            } else if (left.isEmpty() ? crashFreedTheKey() : left.stream().noneMatch(this::isResumed)) {
                repeat.call();
            } else if (left.isEmpty()) {
                return true;
            }
        }
        throw new AssertionError("The call is not finished after " + MAX_ROUNDS + " tries. "
                + unfinished().stream()
                        .map(operation ->
                                operation + ": " + operation.lastError().orElse("no error"))
                        .toList());
    }

    synchronized void requireCrash(String wanted) {
        if (crash == null) {
            throw new AssertionError("Nothing crashed, since the call never came to " + wanted + ". "
                    + (reached.isEmpty()
                            ? "It ran no step. Was it refused or replayed?"
                            : "It ran the steps "
                                    + points().stream()
                                            .map(CrashPoint::step)
                                            .distinct()
                                            .toList() + "."));
        }
    }

    synchronized List<CrashPoint> points() {
        return reached.stream().map(Reached::point).toList();
    }

    @Override
    public void close() {
        stop.run();
    }

    private synchronized boolean reach(Digest id, CrashPoint point) {
        Reached now = new Reached(id.toString(), point);
        if (ignoredIds.contains(now.id)) {
            return false;
        }
        boolean crashes = crash == null && where.test(reached.size(), point);
        reached.add(now);
        if (crashes) {
            crash = now;
        }
        return crashes;
    }

    private synchronized boolean hasCrashed() {
        return crash != null;
    }

    /** A call that dies before its first step, and has no {@code resumeWithin}, leaves nothing behind, and has to be repeated. */
    private synchronized boolean crashFreedTheKey() {
        Reached crashed = crash;
        return crashed != null
                && reached.stream().filter(each -> each.id.equals(crashed.id)).count() == 1;
    }

    private boolean isResumed(UnfinishedOperation operation) {
        return backlog.resumedOperations().contains(operation.operation());
    }

    private List<UnfinishedOperation> unfinished() {
        return idem.backlog().operations(Integer.MAX_VALUE).stream()
                .filter(this::isOwn)
                .toList();
    }

    private synchronized boolean isOwn(UnfinishedOperation operation) {
        return reached.stream().anyMatch(each -> each.id.equals(operation.id()));
    }

    private static Optional<UnfinishedOperation> inDoubt(List<UnfinishedOperation> operations) {
        return operations.stream()
                .filter(operation -> operation.whyInDoubt().isPresent())
                .findFirst();
    }
}
