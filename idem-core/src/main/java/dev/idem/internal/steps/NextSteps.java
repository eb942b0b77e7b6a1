package dev.idem.internal.steps;

import dev.idem.spi.RunningSteps.Kind;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Learns which remote step always comes next in an operation. A remote step must be in the journal before its request is sent,
 * or code that has changed since could send that request again under another name and key. A step that is expected is entered by
 * the write before it, which saves a commit.
 *
 * <p>A wrong guess is overwritten by the next write, and is never made again. Only a crash between those two writes leaves it in
 * the journal, where it can put the operation in doubt, but cannot make anything run twice.
 */
final class NextSteps {

    private static final int RUNS_TO_LEARN = 20;
    /** The name of a step may hold an id, and so be new in each call. */
    private static final int MAX_POSITIONS = 10_000;

    private static final Seen NOTHING = new Seen(null, 0);

    record Next(String name, Kind kind) {}

    private record Position(String operation, String afterStep, boolean afterFailure) {

        static Position of(String operation, Progress progress) {
            Progress.Ended last = progress.steps().isEmpty()
                    ? null
                    : progress.steps().get(progress.steps().size() - 1);
            return new Position(operation, last == null ? "" : last.name(), last != null && last.failure() != null);
        }
    }

    private record Seen(@Nullable Next next, int runs) {}

    private final Map<Position, Seen> seen = new ConcurrentHashMap<>();

    /** Notes what has followed the steps that have ended: a step, or with null the end of the method. */
    void note(String operation, Progress progress, @Nullable Next next) {
        Position position = Position.of(operation, progress);
        Seen before = seen.get(position);
        boolean settled = before == null
                ? seen.size() >= MAX_POSITIONS
                : before.next == null || (before.runs >= RUNS_TO_LEARN && before.next.equals(next));
        if (!settled) {
            boolean remote = next != null && (next.kind == Kind.KEYED || next.kind == Kind.ASKED);
            seen.merge(
                    position,
                    remote ? new Seen(next, 1) : NOTHING,
                    (known, now) -> known.next != null && known.next.equals(now.next)
                            ? new Seen(next, known.runs + 1)
                            : NOTHING);
        }
    }

    @Nullable
    Next expected(String operation, Progress progress) {
        Seen known = seen.getOrDefault(Position.of(operation, progress), NOTHING);
        return known.runs >= RUNS_TO_LEARN ? known.next : null;
    }
}
