package dev.idem.internal.runtime;

import dev.idem.IdemException;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** The places in which a poller looks for work. A search for them is costly, so it is made only as often as a purge. */
public final class PolledPlaces {

    private static final Logger LOG = System.getLogger(PolledPlaces.class.getName());

    private final Set<Store> homes = ConcurrentHashMap.newKeySet();
    private final Set<Store> places = ConcurrentHashMap.newKeySet();
    private final LogRateLimiter searches;
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(30));
    private volatile boolean searchIsDue;

    public PolledPlaces(Duration pauseBetweenSearches) {
        this.searches = new LogRateLimiter(pauseBetweenSearches);
    }

    /** Makes a store ready at start-up. One that is down, or has no place for a thread without a route, is made ready by its first use. */
    public static void prepareIfUp(Store store, Runnable prepare) {
        try {
            if (RoutingStore.placesOf(store).containsValue(store)) {
                prepare.run();
            }
        } catch (IdemException.StoreUnavailable e) {
            LOG.log(Level.DEBUG, "The store is down", e);
        }
    }

    /** Adds a store with all its places. */
    public void addAllOf(Store home) {
        if (!homes.contains(home) && homes.add(home)) {
            searchIsDue = true;
        }
    }

    /** Adds a place that a call has used, and that the last search may not have found. */
    public void add(Store place) {
        if (!places.contains(place)) {
            places.add(place);
        }
    }

    /** Returns false for a place that the last search has not found, and that no call has used since. */
    public boolean contains(Store place) {
        return places.contains(place);
    }

    /** One thread at a time calls this. A place that is down is logged, and the others are still visited. */
    public void forEach(String what, Consumer<Store> look) {
        if (searches.tryAcquire() || searchIsDue) {
            searchIsDue = false;
            Set<Store> found = new HashSet<>();
            homes.forEach(home -> found.addAll(RoutingStore.placesOf(home).values()));
            places.addAll(found);
            places.retainAll(found);
        }
        // In a fixed order, the backlog of an early place would take all the room, and the later ones would starve.
        List<Store> round = new ArrayList<>(places);
        Collections.shuffle(round);
        for (Store place : round) {
            try {
                look.accept(place);
            } catch (IdemException.StoreUnavailable e) {
                LOG.log(
                        warnings.tryAcquire() ? Level.WARNING : Level.DEBUG,
                        "The look for " + what + " failed and will be tried again",
                        e);
            }
        }
    }
}
