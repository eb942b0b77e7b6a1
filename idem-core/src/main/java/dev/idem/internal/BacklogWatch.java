package dev.idem.internal;

import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.DoubtWatch;
import dev.idem.store.Tally;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Counts the backlog on a thread of its own, as often as the {@link DoubtWatch} looks, so that a scrape never asks the store. */
public final class BacklogWatch {
    private static final Logger LOG = System.getLogger(BacklogWatch.class.getName());

    /**
     * The last counts, by name. Each is null if the store did not answer.
     *
     * @param unknownOperations those that are due to be resumed, though not by a method that this instance has
     */
    public record Counts(
            @Nullable Map<String, Tally> operations,
            @Nullable Map<String, Tally> unknownOperations,
            @Nullable Map<String, Tally> outbox) {}

    private final ClaimContext context;
    private final BacklogAdmin backlog;
    private final Consumer<Counts> listener;
    private long restsUntil;

    private BacklogWatch(ClaimContext context, BacklogAdmin backlog, Consumer<Counts> listener) {
        this.context = context;
        this.backlog = backlog;
        this.listener = listener;
        this.restsUntil = context.scheduler().nanoTime();
    }

    static void start(ClaimContext context, BacklogAdmin backlog, Consumer<Counts> listener) {
        context.scheduler()
                .repeat("backlog-watch", context.doubts().pause(), new BacklogWatch(context, backlog, listener)::look);
    }

    private void look() {
        long start = context.scheduler().nanoTime();
        if (start - restsUntil < 0) {
            return;
        }
        restsUntil = start;
        Map<String, Tally> operations = backlog.usesJournals() ? count(backlog::operationTallies) : Map.of();
        listener.accept(new Counts(
                operations,
                operations == null ? null : count(() -> backlog.dueElsewhere(operations.values())),
                count(backlog::outboxTallies)));
    }

    /** A count that fails lengthens the rest too, since it may have timed out on a large backlog. */
    private @Nullable Map<String, Tally> count(Supplier<List<Tally>> query) {
        long start = context.scheduler().nanoTime();
        try {
            return query.get().stream()
                    .collect(Collectors.toMap(
                            tally -> context.observers().bounded(tally.name()), tally -> tally, Tally::plus));
        } catch (IdemException.StoreUnavailable e) {
            LOG.log(Level.DEBUG, "The backlog could not be counted", e);
            return null;
        } finally {
            restsUntil += (context.scheduler().nanoTime() - start) * DoubtWatch.REST_FACTOR;
        }
    }
}
