package dev.idem.internal.outbox;

import static dev.idem.SetupException.Kind.OUTBOX_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Loop;
import dev.idem.internal.runtime.PolledPlaces;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spi.Background;
import dev.idem.store.Label;
import dev.idem.store.OutboxStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The outbox of one engine: its store, a {@link Lane} for each handler, and the one poller.
 *
 * <p>Design note. Most entries go from their commit straight to their lane. The poller is the backstop for the rest: those of other
 * instances, those that failed, and those for which there was no room. It <em>looks</em> for the names that are due with one query,
 * every few seconds, and then fills their lanes for as long as they have entries.
 */
public final class Dispatcher {

    private static final Logger LOG = System.getLogger(Dispatcher.class.getName());

    final String namespace;
    final HeldEntries held;
    final Loop poller;
    final PolledPlaces places;
    final Map<Object, OutboxWriter.Ordered> orderedByTransaction = new ConcurrentHashMap<>();

    private final Settings settings;
    private final Map<String, Lane> lanes = new ConcurrentHashMap<>();
    /** Empty until the outbox is first needed, so that an application that has none gets no table. */
    private final AtomicReference<@Nullable Store> home = new AtomicReference<>();

    private final AtomicLong nextLook = new AtomicLong(System.nanoTime());
    private final AtomicLong apartUntil = new AtomicLong(System.nanoTime());
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(5));
    private final LogRateLimiter looksAtBacklogs;
    private volatile boolean running;
    private volatile boolean polling;

    public Dispatcher(Settings settings, EngineExecutors executors) {
        this.settings = settings;
        this.namespace = Label.readable(settings.namespace());
        this.held = new HeldEntries(settings, executors);
        this.poller = executors.loop("outbox-poller", settings.pollInterval(), this::poll);
        this.places = new PolledPlaces(settings.purgeInterval());
        this.looksAtBacklogs = new LogRateLimiter(settings.lease());
    }

    static OutboxStore outboxOf(Store place) {
        OutboxStore outbox = place instanceof TransactionalStore database ? database.outbox() : null;
        if (outbox == null) {
            throw new SetupException(
                    OUTBOX_SETUP,
                    "The outbox needs a database, but its store is a "
                            + place.getClass().getName() + ".",
                    "Give the application a DataSource and a transaction manager.");
        }
        return outbox;
    }

    static void requireName(String name) {
        if (name.isBlank() || !name.equals(Label.readable(name))) {
            throw new IllegalArgumentException(
                    "The name of an outbox must have 1 to " + Label.MAX_LENGTH + " printable characters");
        }
    }

    /** Returns the store of the outbox, which is made ready by the first call. */
    public Store store() {
        Store known = home.get();
        if (known != null) {
            return known;
        }
        Store store = settings.outbox().store().get();
        PolledPlaces.prepareIfUp(store, () -> outboxOf(store).prepare());
        places.addAllOf(store);
        home.set(store);
        return store;
    }

    /** Returns null if nothing in this application has used the outbox. */
    public @Nullable Store storeIfUsed() {
        return home.get();
    }

    public void add(ClaimContext context, String name, Background.Handler handler) {
        requireName(name);
        store();
        if (lanes.putIfAbsent(name, new Lane(this, context, name, handler)) != null) {
            throw new SetupException(
                    OUTBOX_SETUP,
                    "The outbox '" + name + "' has two handlers.",
                    "Give each handler its own name, and add an entry for each.");
        }
    }

    /** Returns the threads of each name that has a handler here. */
    public Map<String, ThreadPoolExecutor> threads() {
        return lanes.values().stream().collect(Collectors.toMap(lane -> lane.name, lane -> lane.threads));
    }

    public void start() {
        running = true;
        if (!lanes.isEmpty()) {
            held.start();
            lookIn(Duration.ZERO);
        }
    }

    /** Entries that have not begun are given back as their threads come to them. */
    public void stop() {
        running = false;
    }

    /** A poll that is under way may still bring entries, which a shutdown has to give back. */
    public boolean isIdle() {
        return !polling && lanes.values().stream().allMatch(Lane::isIdle);
    }

    /** Looks on this thread, and returns whether the lanes have all that is due. */
    public synchronized boolean pollNow() {
        nextLook.set(System.nanoTime());
        poll();
        return !running || lanes.values().stream().allMatch(lane -> lane.duePlaces.isEmpty());
    }

    boolean isRunning() {
        return running;
    }

    @Nullable
    Lane laneOf(String name) {
        return lanes.get(name);
    }

    void lookIn(Duration delay) {
        if (!lanes.isEmpty()) {
            nextLook.accumulateAndGet(
                    System.nanoTime() + delay.toNanos(), (planned, asked) -> asked - planned < 0 ? asked : planned);
            poller.wakeIn(delay);
        }
    }

    /** Returns what ends an entry's time apart, or null if another has it. One that hangs has it for a lease at most. */
    @Nullable
    Runnable runApart() {
        long now = System.nanoTime();
        long until = now + TimeUnit.NANOSECONDS.convert(settings.lease());
        long before = apartUntil.get();
        return now - before >= 0 && apartUntil.compareAndSet(before, until)
                ? () -> apartUntil.compareAndSet(until, System.nanoTime())
                : null;
    }

    /** While a receiver is down every entry fails, so only one in a few seconds is a warning. */
    void warn(String message, Throwable failure) {
        LOG.log(warnings.tryAcquire() ? Level.WARNING : Level.DEBUG, message, failure);
    }

    private synchronized void poll() {
        polling = true;
        try {
            if (running) {
                lookAndFill();
            }
        } finally {
            polling = false;
        }
    }

    private void lookAndFill() {
        long now = System.nanoTime();
        boolean looks = now - nextLook.get() >= 0;
        if (looks) {
            nextLook.set(now + settings.pollInterval().toNanos());
        }
        // Beside a long transaction, a look at a name with a backlog reads all that was removed since the last one.
        boolean looksAtAll = looks && looksAtBacklogs.tryAcquire();
        places.forEach("entries of the outbox", place -> {
            if (looks) {
                look(place, looksAtAll);
            }
            lanes.values().stream()
                    .filter(lane -> lane.duePlaces.contains(place))
                    .forEach(lane -> lane.fillFrom(place));
        });
        // No poll visits a place that has gone, so it would stay due for ever.
        lanes.values().forEach(lane -> lane.duePlaces.removeIf(place -> !places.contains(place)));
        poller.wakeIn(Duration.ofNanos(nextLook.get() - System.nanoTime()));
    }

    private void look(Store place, boolean atAllNames) {
        List<String> names = lanes.values().stream()
                .filter(lane -> atAllNames || !lane.duePlaces.contains(place))
                .map(lane -> lane.name)
                .toList();
        if (!names.isEmpty()) {
            outboxOf(place).namesDue(namespace, names).stream()
                    .map(lanes::get)
                    .forEach(lane -> lane.duePlaces.add(place));
        }
    }
}
