package dev.idem.internal.outbox;

import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Loop;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.store.OutboxStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;

/**
 * The entries that this JVM holds. It renews their leases, whether they are running or still in a queue, and removes those that
 * have been handled in batches, so that an entry costs no commit of its own. Each of the two has a thread of its own.
 */
final class HeldEntries {

    private static final Logger LOG = System.getLogger(HeldEntries.class.getName());
    private static final int BATCH = 500;
    /** A handled entry waits this long for others to be removed with, unless {@link #ENOUGH} of them come sooner. */
    private static final Duration LINGER = Duration.ofMillis(50);

    private static final int ENOUGH = 128;

    /** Fewer are enough if they are large, since they would fill their lane, and new entries would have to be read from the store. */
    private static final long ENOUGH_BYTES = Room.MAX_BYTES / 4;

    private final Settings settings;
    private final long leaseNanos;
    private final Set<Held> held = ConcurrentHashMap.newKeySet();
    private final Queue<Held> handled = new LinkedBlockingQueue<>();
    private final AtomicLong bytesSinceRemoval = new AtomicLong();
    private final Loop renewals;
    private final Loop removals;
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(10));
    private volatile boolean removalsFail;

    HeldEntries(Settings settings, EngineExecutors executors) {
        this.settings = settings;
        this.leaseNanos = TimeUnit.NANOSECONDS.convert(settings.lease());
        this.renewals = executors.loop("outbox-leases", settings.lease().dividedBy(10), this::renew);
        this.removals = executors.loop("outbox-removals", Duration.ofSeconds(1), this::removeHandled);
    }

    void start() {
        renewals.wakeIn(Duration.ZERO);
    }

    void add(Held entry) {
        held.add(entry);
    }

    /** Returns whether so much of the lease is left that it can be renewed before it lapses. */
    boolean isSafeToBegin(Held entry) {
        return System.nanoTime() - entry.confirmedAt < leaseNanos / 3 * 2;
    }

    /** Stops renewing an entry, and makes room for another. */
    void drop(Held entry) {
        if (held.remove(entry)) {
            entry.lane.left(entry);
        }
    }

    /** The entry keeps its room until it is removed, so that a database that fails to remove entries gives out no more. */
    void removeSoon(Held entry) {
        handled.add(entry);
        long bytes = bytesSinceRemoval.addAndGet(entry.entry.payload().length);
        if (!removalsFail) {
            removals.wakeIn(
                    handled.size() >= ENOUGH || bytes >= ENOUGH_BYTES || entry.lane.isFull() ? Duration.ZERO : LINGER);
        }
    }

    private void removeHandled() {
        bytesSinceRemoval.set(0);
        List<Held> all = new ArrayList<>();
        for (int left = handled.size(); left > 0; left--) {
            all.add(handled.remove());
        }
        removalsFail = !inBatches(all, "Handled entries of the outbox are not removed yet", (place, batch) -> {
            Dispatcher.outboxOf(place).remove(entriesOf(batch));
            batch.forEach(this::drop);
        });
        if (removalsFail) {
            // An entry whose lease has lapsed is another's to take, and must not keep the room that other places need.
            all.stream()
                    .filter(each -> System.nanoTime() - each.confirmedAt > leaseNanos)
                    .forEach(this::drop);
            all.stream().filter(held::contains).forEach(handled::add);
        }
    }

    private void renew() {
        long cutoff = System.nanoTime() - leaseNanos / 3;
        List<Held> due =
                held.stream().filter(each -> cutoff - each.confirmedAt >= 0).toList();
        inBatches(due, "The leases of entries of the outbox were not renewed", (place, batch) -> {
            long sentAt = System.nanoTime();
            Set<OutboxStore.Entry> renewed = Set.copyOf(Dispatcher.outboxOf(place)
                    .renew(entriesOf(batch), Settings.millis(settings.lease()), settings.renewalTimeout()));
            batch.stream().filter(each -> renewed.contains(each.entry)).forEach(each -> each.confirmedAt = sentAt);
        });
    }

    /** Leaves a place alone for the rest of the round once it has failed. Returns false if any has. */
    private boolean inBatches(Collection<Held> entries, String warning, BiConsumer<Store, List<Held>> write) {
        boolean succeeded = true;
        for (List<Held> ofPlace : entries.stream()
                .collect(Collectors.groupingBy(each -> each.place))
                .values()) {
            try {
                for (int from = 0; from < ofPlace.size(); from += BATCH) {
                    write.accept(ofPlace.get(0).place, ofPlace.subList(from, Math.min(from + BATCH, ofPlace.size())));
                }
            } catch (RuntimeException e) {
                succeeded = false;
                LOG.log(warnings.tryAcquire() ? Level.WARNING : Level.DEBUG, warning, e);
            }
        }
        return succeeded;
    }

    private static List<OutboxStore.Entry> entriesOf(List<Held> batch) {
        return batch.stream().map(each -> each.entry).toList();
    }
}
