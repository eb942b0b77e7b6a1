package dev.idem.internal;

import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.outbox.Dispatcher;
import dev.idem.internal.outbox.OutboxAdmin;
import dev.idem.internal.steps.JournalAdmin;
import dev.idem.internal.steps.Resumer;
import dev.idem.store.Digest;
import dev.idem.store.JournalStore;
import dev.idem.store.Label;
import dev.idem.store.OutboxStore;
import dev.idem.store.Store;
import dev.idem.store.Tally;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the unfinished operations and the entries of the outbox in all places, for operators, metrics and the test kit. */
public final class BacklogAdmin {

    /** An entry, and the name of its place, which is empty unless the store routes. */
    public record PlacedEntry(String place, OutboxAdmin admin, OutboxStore.Entry entry) {}

    private final ClaimContext context;
    private final Resumer resumer;
    private final Dispatcher dispatcher;
    private final JournalAdmin journals;
    private final String namespace;

    BacklogAdmin(ClaimContext context, Resumer resumer, Dispatcher dispatcher) {
        this.context = context;
        this.resumer = resumer;
        this.dispatcher = dispatcher;
        this.journals = new JournalAdmin(context, resumer);
        this.namespace = Label.readable(context.settings().namespace());
    }

    public JournalAdmin journals() {
        return journals;
    }

    /** Returns whether this application has steps or resumes calls, so that it is worth asking the store. */
    public boolean usesJournals() {
        return resumer.isInUse();
    }

    public Set<String> resumedOperations() {
        return resumer.operations();
    }

    /** Starts to count the backlog in the background, until the engine is closed. */
    public void watch(Consumer<BacklogWatch.Counts> listener) {
        BacklogWatch.start(context, this, listener);
    }

    /** Returns the threads of each name of the outbox that has a handler here. */
    public Map<String, ThreadPoolExecutor> handlers() {
        return dispatcher.threads();
    }

    /** Of each place, those in doubt come first, and then the oldest. */
    public List<JournalAdmin.View> operations(int limit) {
        return inJournals((name, place) -> {
                    JournalStore kept = Objects.requireNonNull(place.journals());
                    return stoppedFirst(
                                    kept.pending(namespace, limit),
                                    kept.inDoubt(namespace, limit),
                                    listed -> listed.claim().id())
                            .limit(limit)
                            .flatMap(listed -> Stream.ofNullable(
                                    journals.find(name, place, listed.claim().id())));
                })
                .stream()
                .limit(limit)
                .toList();
    }

    /** With an empty place, it is looked for in all. No store is asked unless this application {@link #usesJournals}. */
    public JournalAdmin.@Nullable View findOperation(Digest id, String placeName) {
        List<JournalAdmin.View> found = usesJournals()
                ? inJournals((name, place) -> placeName.isEmpty() || name.equals(placeName)
                        ? Stream.ofNullable(journals.find(name, place, id))
                        : Stream.empty())
                : List.of();
        return found.isEmpty() ? null : found.get(0);
    }

    /** Counts up to 1,000 operations that are due to be resumed, and for which this instance has no method. */
    List<Tally> dueElsewhere(Collection<Tally> operations) {
        Set<String> known = resumedOperations();
        List<String> others = operations.stream()
                .filter(tally -> tally.pending() > 0 && !known.contains(tally.name()))
                .map(Tally::name)
                .toList();
        if (others.isEmpty()) {
            return List.of();
        }
        return sum(inJournals(
                (name, place) -> Objects.requireNonNull(place.journals()).due(namespace, others, 1_000).stream()
                        .filter(due -> due.journal().resumable())
                        .map(due -> new Tally(due.journal().operation(), 1, 0, due.ageMillis()))));
    }

    public List<Tally> operationTallies() {
        return sum(inJournals((name, place) -> Objects.requireNonNull(place.journals()).tallies(namespace).stream()));
    }

    public List<Tally> outboxTallies() {
        return sum(inOutbox((name, admin) -> admin.outbox().tallies(namespace).stream()));
    }

    /** Of each place, the parked ones come first, and then those that are going to be tried again. */
    public List<PlacedEntry> failedEntries(int limit) {
        return inOutbox((name, admin) -> stoppedFirst(
                                admin.outbox().failing(namespace, limit),
                                admin.outbox().parked(namespace, null, limit),
                                entry -> entry.header().id())
                        .map(entry -> new PlacedEntry(name, admin, entry)))
                .stream()
                .limit(limit)
                .toList();
    }

    public List<PlacedEntry> findEntry(Digest id) {
        return inOutbox((name, admin) -> Stream.ofNullable(admin.outbox().find(namespace, id))
                .map(entry -> new PlacedEntry(name, admin, entry)));
    }

    public long retryParked(String outboxName) {
        return inOutbox((name, admin) -> Stream.of(admin.retryParked(outboxName))).stream()
                .mapToLong(Long::longValue)
                .sum();
    }

    /**
     * Makes one try at each operation and entry that is not in doubt or parked, without waiting for its back-off, and at each entry
     * that those add. Returns false if time ran out.
     */
    public boolean runDueWork(Duration limit) throws InterruptedException {
        if (!context.scheduler().await(limit, () -> resumer.isIdle() && dispatcher.isIdle())) {
            return false;
        }
        List<PlacedEntry> backingOff =
                inOutbox((name, admin) -> admin.outbox().failing(namespace, Integer.MAX_VALUE).stream()
                        .map(entry -> new PlacedEntry(name, admin, entry)));
        backingOff.stream()
                .filter(found -> found.entry.status().owner() == OutboxStore.NO_OWNER)
                .forEach(found -> found.admin.outbox().update(found.entry, found.entry.status(), 0));
        resumer.runAllNow();
        return context.scheduler()
                .await(
                        limit,
                        () -> resumer.isIdle() && dispatcher.isIdle() && dispatcher.pollNow() && dispatcher.isIdle());
    }

    private <T> List<T> inJournals(BiFunction<String, Store, Stream<T>> query) {
        List<T> found = new ArrayList<>();
        Stream.of(context.settings().store(), context.settings().tokenStore())
                .distinct()
                .forEach(store -> Admin.inEachPlace(store, (name, place) -> {
                    if (place.journals() != null) {
                        query.apply(name, place).forEach(found::add);
                    }
                }));
        return found;
    }

    private <T> List<T> inOutbox(BiFunction<String, OutboxAdmin, Stream<T>> query) {
        List<T> found = new ArrayList<>();
        Store store = dispatcher.storeIfUsed();
        if (store != null) {
            Admin.inEachPlace(
                    store,
                    (name, place) -> query.apply(name, new OutboxAdmin(dispatcher, context.observers(), place))
                            .forEach(found::add));
        }
        return found;
    }

    /** The work that goes on is read first, so that none is missed because it stops between the two reads. */
    private static <T> Stream<T> stoppedFirst(List<T> goingOn, List<T> stopped, Function<T, Digest> id) {
        Set<Digest> ofStopped = stopped.stream().map(id).collect(Collectors.toSet());
        return Stream.concat(stopped.stream(), goingOn.stream().filter(each -> !ofStopped.contains(id.apply(each))));
    }

    private static List<Tally> sum(List<Tally> ofPlaces) {
        Map<String, Tally> byName = new TreeMap<>();
        ofPlaces.forEach(tally -> byName.merge(tally.name(), tally, Tally::plus));
        return List.copyOf(byName.values());
    }
}
