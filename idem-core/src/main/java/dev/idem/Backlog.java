package dev.idem;

import dev.idem.internal.BacklogAdmin;
import dev.idem.internal.DefaultEngine;
import dev.idem.spi.ValueCodec;
import dev.idem.store.OutboxStore;
import dev.idem.store.Tally;
import java.time.Duration;
import java.util.List;

/** The operator's view of the work that was begun and is not finished, from {@link Idem#backlog}. Each method asks the store. */
public final class Backlog {

    /**
     * The entries of one name in the outbox.
     *
     * @param pending how many are being handled, or wait for that
     * @param oldest the age of the oldest, parked or not
     * @param handledHere whether this instance has a handler of that name
     */
    public record Count(String name, long pending, long parked, Duration oldest, boolean handledHere) {}

    /** An entry of the outbox that has failed. Its two actions return false if it is gone, or is being handled. */
    public static final class FailedEntry {

        private final BacklogAdmin.PlacedEntry found;

        private FailedEntry(BacklogAdmin.PlacedEntry found) {
            this.found = found;
        }

        public String name() {
            return found.entry().header().name();
        }

        /** Returns the order key, cut to 255 characters, or an empty string. */
        public String orderKey() {
            return found.entry().header().orderText();
        }

        public Duration age() {
            return Duration.ofMillis(found.entry().ageMillis());
        }

        public int failures() {
            return found.entry().status().failures();
        }

        public String lastError() {
            return found.entry().status().lastError();
        }

        public boolean isParked() {
            return found.entry().status().state() == OutboxStore.State.PARKED;
        }

        /** Has it delivered now. One that is older than the time to give up is parked again if that fails. */
        public boolean retry() {
            return found.admin().retry(found.entry().header().id());
        }

        /** Removes it for good, so that the entries behind it go on. */
        public boolean discard() {
            return found.admin().discard(found.entry().header().id());
        }
    }

    private final BacklogAdmin admin;
    private final ValueCodec values;

    Backlog(DefaultEngine engine) {
        this.admin = engine.backlog();
        this.values = engine.values();
    }

    /** Lists up to {@code limit} unfinished operations: those in doubt, and then the oldest. */
    public List<UnfinishedOperation> operations(int limit) {
        return admin.operations(limit).stream()
                .map(view -> new UnfinishedOperation(admin.journals(), view, values))
                .toList();
    }

    /** Counts the entries of each name that has any. */
    public List<Count> outbox() {
        return admin.outboxTallies().stream().map(this::countOf).toList();
    }

    /** Lists up to {@code limit} entries that have failed, the parked ones first. */
    public List<FailedEntry> failedEntries(int limit) {
        return admin.failedEntries(limit).stream().map(FailedEntry::new).toList();
    }

    /** Retries all the parked entries of a name, and returns how many there were. */
    public long retryParked(String name) {
        return admin.retryParked(name);
    }

    private Count countOf(Tally tally) {
        return new Count(
                tally.name(),
                tally.pending(),
                tally.parked(),
                Duration.ofMillis(tally.oldestMillis()),
                admin.handlers().containsKey(tally.name()));
    }
}
