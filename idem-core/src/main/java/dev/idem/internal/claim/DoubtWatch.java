package dev.idem.internal.claim;

import dev.idem.IdemException;
import dev.idem.internal.runtime.Observers;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Observer;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.JournalStore;
import dev.idem.store.Label;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.stream.Stream;

/**
 * Looks for keys whose worker has vanished, and logs and publishes each once, so that nobody has to repeat a call to find out.
 *
 * <p>Design note. One thread makes the looks. It remembers the last listing of each place, and an attempt that reports its own
 * doubt adds itself to that from any thread. A race between the two can only report a key a second time.
 */
public final class DoubtWatch {

    private static final Logger LOG = System.getLogger(DoubtWatch.class.getName());

    private static final int LISTED = 1_000;

    /** A listing grows up to this size while all that it holds is new, as after the crash of a busy instance. */
    private static final int MAX_LISTED = 100_000;

    /** An application's own store may scan all its records, so the watch rests this many times as long as its listings took. */
    public static final int REST_FACTOR = 20;

    /** The owner tells a later doubt of the same key from this one. */
    private record Attempt(Digest id, long owner) {
        Attempt(Claim claim) {
            this(claim.id(), claim.owner());
        }
    }

    private final Settings settings;
    private final Scheduler clock;
    /** For each place, the attempts that have been reported, and whether a listing has had them. */
    private final Map<Store, Map<Attempt, Boolean>> reported = new ConcurrentHashMap<>();

    private final Set<Observer> subscribers = new CopyOnWriteArraySet<>();
    private final Set<Store> storesWithSteps = ConcurrentHashMap.newKeySet();
    private volatile double count = Double.NaN;
    private long restsUntil;

    DoubtWatch(Settings settings, Scheduler clock) {
        this.settings = settings;
        this.clock = clock;
        this.restsUntil = clock.nanoTime();
    }

    public Duration pause() {
        return Collections.max(List.of(settings.lease(), Duration.ofSeconds(1)));
    }

    void subscribe(List<Observer> observers) {
        subscribers.addAll(observers);
    }

    /** Returns the keys in doubt at the last look, up to 1,000, or NaN before the first look, or if it failed and found none. */
    public double count() {
        return count;
    }

    /** Notes that an attempt in this JVM has reported its own doubt. */
    public void noteReported(Store place, Claim claim) {
        Map<Attempt, Boolean> known = reportedIn(place);
        if (known.size() < MAX_LISTED) {
            known.putIfAbsent(new Attempt(claim), false);
        }
    }

    /** Has the listings of a store include its operations with steps. */
    public void includeStepsOf(Store store) {
        storesWithSteps.add(store);
    }

    /** Lists the keys in doubt in one place of a store, the newest first. */
    public List<Store.Doubt> inDoubt(Store store, Store place, int limit) {
        String namespace = Label.readable(settings.namespace());
        List<Store.Doubt> plain = place.inDoubt(namespace, limit);
        JournalStore journals = storesWithSteps.contains(store) ? place.journals() : null;
        if (journals == null) {
            return plain;
        }
        Stream<Store.Doubt> withSteps = journals.inDoubt(namespace, limit).stream()
                .filter(each -> each.claim().hasSteps())
                .map(each -> new Store.Doubt(each.claim(), each.due()));
        return Stream.concat(plain.stream(), withSteps)
                .sorted(Comparator.comparing(Store.Doubt::since).reversed())
                .limit(limit)
                .toList();
    }

    public Optional<Store.Doubt> findInDoubt(Store store, Store place, Digest id) {
        String namespace = Label.readable(settings.namespace());
        JournalStore journals = storesWithSteps.contains(store) ? place.journals() : null;
        return place.findInDoubt(namespace, id)
                .or(() -> Optional.ofNullable(journals == null ? null : journals.find(id))
                        .filter(found -> found.journal().inDoubt()
                                && found.journal().namespace().equals(namespace)
                                && found.claim().hasSteps())
                        .map(found -> new Store.Doubt(found.claim(), found.due())));
    }

    void look() {
        long start = clock.nanoTime();
        if (start - restsUntil < 0) {
            return;
        }
        restsUntil = start;
        int found = 0;
        boolean answered = true;
        for (Store store :
                Stream.of(settings.store(), settings.tokenStore()).distinct().toList()) {
            for (Store place : RoutingStore.placesOf(store).values()) {
                try {
                    found += lookIn(store, place);
                } catch (IdemException.StoreUnavailable e) {
                    answered = false;
                    LOG.log(Level.DEBUG, "The keys in doubt could not be listed", e);
                }
            }
        }
        count = answered || found > 0 ? Math.min(found, LISTED) : Double.NaN;
    }

    private int lookIn(Store store, Store place) {
        Map<Attempt, Boolean> known = reportedIn(place);
        Set<Attempt> gone = new HashSet<>(known.keySet());

        int limit = LISTED;
        List<Store.Doubt> doubts = list(store, place, limit);
        while (doubts.size() == limit
                && limit < MAX_LISTED
                && !known.getOrDefault(new Attempt(doubts.get(limit - 1).claim()), false)) {
            limit *= 10;
            doubts = list(store, place, limit);
        }
        Observers observers = new Observers(List.copyOf(subscribers));
        for (Store.Doubt doubt : doubts) {
            Attempt attempt = new Attempt(doubt.claim());
            gone.remove(attempt);
            if (known.put(attempt, true) == null) {
                LOG.log(
                        Level.WARNING,
                        () -> doubt.claim().label() + " has been in doubt since " + doubt.since() + ". Its id is "
                                + attempt.id + ".");
                observers.happened(Observer.Event.IN_DOUBT, doubt.claim().label());
            }
        }
        // A full listing may have left out older keys, which would be taken for new once they came into view.
        if (doubts.size() < limit || known.size() > 2 * MAX_LISTED) {
            known.keySet().removeAll(gone);
        }
        return doubts.size();
    }

    private List<Store.Doubt> list(Store store, Store place, int limit) {
        long start = clock.nanoTime();
        List<Store.Doubt> doubts = inDoubt(store, place, limit);
        restsUntil += (clock.nanoTime() - start) * REST_FACTOR;
        return doubts;
    }

    private Map<Attempt, Boolean> reportedIn(Store place) {
        return reported.computeIfAbsent(place, unused -> new ConcurrentHashMap<>());
    }
}
