package dev.idem.test;

import dev.idem.Idem;
import dev.idem.UnfinishedOperation;
import dev.idem.internal.steps.CrashPoint;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;

/**
 * Crashes calls that have steps, on any store. The method ends with an {@link Error}, nothing more is stored, and its lease
 * lapses at once. A crash can hit any call on that {@link Idem}, so tests that share one must not run in parallel.
 */
public final class Crash {

    /** The moments of one step at which a worker can die. */
    public enum Moment {
        /** Its work has not begun. */
        BEFORE,
        /** Its work is done, but Idem has not stored that. A transaction step rolls back. */
        DURING,
        /** It is about to return its result. */
        AFTER
    }

    /** Does something for one call. The key is a new UUID for each, from which the call makes its own key and data. */
    @FunctionalInterface
    public interface ForKey {
        void run(String key) throws Exception;
    }

    /** Stands for the person who looks at an operation in doubt. */
    @FunctionalInterface
    public interface Operator {
        void look(String key, UnfinishedOperation operation) throws Exception;
    }

    private Crash() {}

    /**
     * Makes a call, and crashes it when it first comes to a moment of a step. What the call then throws is ignored.
     *
     * @throws AssertionError if it never came there
     */
    public static void at(Idem idem, String step, Moment moment, Callable<?> call) {
        try (CrashTrial trial = new CrashTrial(
                idem,
                Set.of(),
                (index, point) ->
                        point.step().equals(step) && point.moment().name().equals(moment.name()))) {
            trial.run(call);
            trial.requireCrash(moment + " the step '" + step + "'");
        }
    }

    /**
     * Finds the points of a call by one run with no crash. Then, for each of them, it crashes a new call there, finishes it by
     * {@link DueWork} or, if it has no {@code resumeWithin}, by a repeat, and runs the check.
     *
     * @param check asserts that the effects of that key's call are all there, and each once
     * @throws AssertionError naming the first point after which the check fails, or the call is unfinished or in doubt
     */
    public static void assertSurvivedAtEveryPoint(Idem idem, ForKey call, ForKey check) {
        assertSurvivedAtEveryPoint(idem, call, check, (key, operation) -> {
            throw new AssertionError(
                    operation + " is in doubt. " + operation.whyInDoubt().orElse("")
                            + " If that is expected, as after a crash in a once step, pass an Operator.");
        });
    }

    /**
     * The same for a call that a crash may leave in doubt, as one with a {@code once} step. If the operator settles it, it is
     * finished and checked. If the operator leaves it in doubt, that is accepted, and the check is not run.
     */
    public static void assertSurvivedAtEveryPoint(Idem idem, ForKey call, ForKey check, Operator operator) {
        List<CrashPoint> points = tryPoint(idem, -1, "With no crash", call, check, operator);
        if (points.isEmpty()) {
            throw new AssertionError(
                    "The call ran no step, so there is nothing to crash. Does it use the key that it is given?");
        }
        for (int index = 0; index < points.size(); index++) {
            tryPoint(idem, index, "With a crash " + CrashTrial.describe(points.get(index)), call, check, operator);
        }
    }

    /** A point is known by its index, since the name of a step may hold an id that is new in each call. */
    private static List<CrashPoint> tryPoint(
            Idem idem, int crashIndex, String title, ForKey call, ForKey check, Operator operator) {
        String key = UUID.randomUUID().toString();
        Callable<?> sameCall = () -> {
            call.run(key);
            return key;
        };
        DueWork.run(idem);
        Set<String> leftByOthers = idem.backlog().operations(Integer.MAX_VALUE).stream()
                .map(UnfinishedOperation::id)
                .collect(Collectors.toSet());
        try (CrashTrial trial = new CrashTrial(idem, leftByOthers, (index, point) -> index == crashIndex)) {
            trial.run(sameCall);
            if (trial.finish(sameCall, operation -> operator.look(key, operation))) {
                check.run(key);
            }
            if (crashIndex >= 0) {
                trial.requireCrash("that point, as the call with no crash did");
            }
            return trial.points();
        } catch (Exception | AssertionError e) {
            throw new AssertionError(title + ": " + (e instanceof AssertionError ? e.getMessage() : e), e);
        }
    }
}
