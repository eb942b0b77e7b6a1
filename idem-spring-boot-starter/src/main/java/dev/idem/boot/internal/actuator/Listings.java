package dev.idem.boot.internal.actuator;

import static dev.idem.internal.support.EnumNames.kebabCase;

import dev.idem.Caller;
import dev.idem.internal.Admin;
import dev.idem.internal.BacklogAdmin;
import dev.idem.internal.steps.JournalAdmin;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.OutboxStore;
import dev.idem.store.Tally;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** What the endpoint shows. None of it is a stored result, an argument, a payload or a token. */
public final class Listings {
    private static final int LISTED = 1000;
    private static final String NOT_FOUND =
            "The operation must be written as the listing has it. A client's key is found"
                    + " only with its caller, and any key only with its tenant.";

    public record Doubt(
            String id,
            String operation,
            String key,
            String caller,
            String since,
            @Nullable String derivedKey,
            String place) {}

    public record LongRunning(String id, String kind, String operation, String key, String caller, String since) {}

    public record RecordView(
            String id,
            String keyedBy,
            String state,
            int resultSize,
            @Nullable String derivedKey,
            String place) {}

    public record Unfinished(
            String id,
            String operation,
            String key,
            String caller,
            String state,
            String resumedBy,
            List<String> finishedSteps,
            List<String> failedSteps,
            @Nullable String openStep,
            @Nullable String openStepKey,
            @Nullable String lastError,
            @Nullable String whyInDoubt,
            int tries,
            long ageSeconds,
            String place) {
        static Unfinished of(JournalAdmin.View view) {
            Label label = view.claim().label();
            return new Unfinished(
                    view.claim().id().toString(),
                    label.operation(),
                    label.key(),
                    label.caller(),
                    stateOf(view),
                    view.resumable() ? "an-instance" : "a-repeat",
                    view.finishedSteps(),
                    view.failedSteps(),
                    view.openStep(),
                    view.openStepKey(),
                    view.lastError(),
                    view.doubt(),
                    view.tries(),
                    view.age().toSeconds(),
                    view.place());
        }
    }

    public record OutboxCount(String name, long pending, long parked, long oldestSeconds, boolean handledHere) {}

    public record FailedEntry(
            String id,
            String name,
            String orderKey,
            String state,
            int failures,
            String lastError,
            long ageSeconds,
            String place) {}

    private final Admin admin;
    private final BacklogAdmin backlog;
    private final Supplier<Map<String, Object>> promises;

    Listings(Admin admin, BacklogAdmin backlog, GuaranteeReport report) {
        this.admin = admin;
        this.backlog = backlog;
        this.promises = SingletonSupplier.of(
                () -> Map.of("operations", report.operations(), "outboxHandlers", report.handlers()));
    }

    Map<String, Object> all(@Nullable String step) {
        Map<String, Object> all = new TreeMap<>(promises.get());
        all.put("keysInDoubt", keysInDoubt(step));
        all.put("longRunning", longRunning());
        all.put("unfinished", unfinished());
        all.put("outbox", outbox());
        all.put("outboxFailures", failedEntries());
        return all;
    }

    Map<String, Object> lookUp(String operation, String key, Caller caller, @Nullable String step) {
        List<RecordView> records = new ArrayList<>();
        List<Unfinished> unfinished = new ArrayList<>();
        for (Admin.FoundRecord found : admin.find(operation, key, caller)) {
            String state = kebabCase(Objects.requireNonNullElse(found.state(), Found.State.RUNNING));
            String derivedKey = step == null ? null : Digester.derivedKey(found.id(), step);
            JournalAdmin.View view = backlog.findOperation(found.id(), found.place());
            if (view != null) {
                unfinished.add(Unfinished.of(view));
                state = stateOf(view);
                if (view.hasSteps()) {
                    derivedKey = Objects.equals(step, view.openStep()) ? view.openStepKey() : null;
                }
            }
            records.add(new RecordView(
                    found.id().toString(),
                    kebabCase(found.kind()),
                    state,
                    found.resultSize(),
                    derivedKey,
                    found.place()));
        }
        return records.isEmpty()
                ? Map.of("records", records, "hint", NOT_FOUND)
                : Map.of("records", records, "unfinished", unfinished);
    }

    /** The record of an operation that has stopped looks like one in doubt. Only its journal says whether it is. */
    private static String stateOf(JournalAdmin.View view) {
        if (view.running()) {
            return "running";
        }
        return view.doubt() == null ? "waiting" : "in-doubt";
    }

    private List<Doubt> keysInDoubt(@Nullable String step) {
        return admin.keysInDoubt(LISTED).stream()
                .map(found -> {
                    Claim claim = found.doubt().claim();
                    // A step sends a key of its own. Asked about the derived key, its receiver would deny the request.
                    boolean derives = step != null && !claim.hasSteps();
                    return new Doubt(
                            claim.id().toString(),
                            claim.label().operation(),
                            claim.label().key(),
                            claim.label().caller(),
                            found.doubt().since().toString(),
                            derives ? Digester.derivedKey(claim.id(), Objects.requireNonNull(step)) : null,
                            found.place());
                })
                .toList();
    }

    private List<LongRunning> longRunning() {
        return admin.leases().longRunning().stream()
                .limit(LISTED)
                .map(work -> new LongRunning(
                        work.id().toString(),
                        work.lock() ? "lock" : "key",
                        work.label().operation(),
                        work.label().key(),
                        work.label().caller(),
                        work.since().toString()))
                .toList();
    }

    private List<Unfinished> unfinished() {
        return backlog.usesJournals()
                ? backlog.operations(LISTED).stream().map(Unfinished::of).toList()
                : List.of();
    }

    private List<OutboxCount> outbox() {
        return backlog.outboxTallies().stream().map(this::countOf).toList();
    }

    private OutboxCount countOf(Tally tally) {
        return new OutboxCount(
                tally.name(),
                tally.pending(),
                tally.parked(),
                Duration.ofMillis(tally.oldestMillis()).toSeconds(),
                backlog.handlers().containsKey(tally.name()));
    }

    private List<FailedEntry> failedEntries() {
        return backlog.failedEntries(LISTED).stream()
                .map(found -> {
                    OutboxStore.Entry entry = found.entry();
                    return new FailedEntry(
                            entry.header().id().toString(),
                            entry.header().name(),
                            entry.header().orderText(),
                            kebabCase(entry.status().state()),
                            entry.status().failures(),
                            entry.status().lastError(),
                            Duration.ofMillis(entry.ageMillis()).toSeconds(),
                            found.place());
                })
                .toList();
    }
}
