package dev.idem.jdbc.internal.place;

import static dev.idem.SetupException.Kind.DATABASE_ROUTING;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.jdbc.internal.connection.NetworkTimeout;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/**
 * The places to which one {@link DataSource} leads. The home is where a thread without a route goes. Any other place is
 * noted when a call is routed there, or when a search for tables finds it.
 */
public final class Places implements AutoCloseable {

    private static final Logger LOG = System.getLogger(Places.class.getName());
    private static final boolean HIKARI = ClassUtils.isPresent(Layers.HIKARI, Places.class.getClassLoader());

    private record Key(String route, @Nullable Location location) {}

    final Routes routes;
    final ThreadConnections bound = new ThreadConnections();

    private final Place.Opener opener;
    private final @Nullable Place home;

    /** Where read-only transactions go. It is a copy of another place, and must never be purged. */
    private final @Nullable Route reader;

    private final Map<Key, Place> others = new ConcurrentHashMap<>();
    private final Map<DataSource, SidePools> sidePools = new ConcurrentHashMap<>();
    private final Map<DataSource, Routes> otherRoutes = new ConcurrentHashMap<>();

    /**
     * Opens the home, unless its database is down.
     *
     * @param second the home's second pool, or null for one of Idem's
     * @param homeName the router's target that is the home, or null for the one that this thread would get
     * @param tenantFactories gives the application's entity manager factories if Hibernate chooses schemas
     */
    public Places(
            DataSource source,
            @Nullable DataSource second,
            @Nullable String homeName,
            @Nullable Supplier<? extends Collection<?>> tenantFactories,
            Place.Opener opener) {
        DataSource key = ThreadConnections.keyOf(source);
        this.opener = opener;
        this.routes = new Routes(key, tenantFactories == null ? null : HibernateTenants.of(key, tenantFactories));
        this.reader = routes.currentIfAny(true);
        Route toHome = homeName == null ? routes.currentIfAny(false) : routeNamed(homeName);
        this.home = toHome == null ? null : new Place(this, opener, toHome, null);
        DataSource homePool = toHome == null ? null : toHome.pool().get();
        if (homePool != null && second != null) {
            sidePools.put(homePool, SidePools.using(second, homePool));
        }
        openHome();
    }

    public boolean dependOnThread() {
        return routes.dependOnThread;
    }

    public Place home() {
        if (home == null) {
            throw new SetupException(
                    DATABASE_ROUTING,
                    "Tokens and locks must all be kept in one data source, but"
                            + " the routing DataSource has no default target.",
                    "Set idem.jdbc.home to one of " + routeNames() + ", or keep tokens and locks in Redis.");
        }
        return home;
    }

    public @Nullable Place homeIfAny() {
        return home;
    }

    /** True if a transaction on the data source can be at one of these places. */
    public boolean areReachedBy(DataSource source) {
        DataSource key = ThreadConnections.keyOf(source);
        return Layers.same(key, routes.source) || (home != null && home.isReachedBy(key));
    }

    /** Returns the place to which this thread's writes go. */
    public Place current(boolean inNewTransaction) {
        if (!routes.dependOnThread) {
            return home();
        }
        Route route;
        try {
            route = routes.current();
        } catch (RuntimeException e) {
            throw new IdemException.StoreUnavailable(
                    "The DataSource has no route for this thread: " + e.getMessage(), e);
        }
        DataSource switcher = route.switcher();
        if (switcher == null) {
            return placeAt(route, null);
        }
        // With no transaction to suspend, a new one uses the connection that an open JPA session holds.
        boolean suspends = inNewTransaction && TransactionSynchronizationManager.isActualTransactionActive();
        Location held = suspends ? null : heldLocation(route);
        return placeAt(route, held != null ? held : locationThrough(switcher));
    }

    /** Searches for tables, and returns the store of each place but the home by its name. One that fails is logged and left out. */
    public Map<String, Store> storesAwayFromHome() {
        Map<String, Store> stores = new LinkedHashMap<>();
        if (!routes.dependOnThread) {
            return stores;
        }
        forgetRemovedPools();
        searchForTables();
        List<Location> seen = new ArrayList<>(Stream.ofNullable(home)
                .map(Place::knownLocation)
                .filter(Objects::nonNull)
                .toList());
        for (Place place : others.values().stream()
                .sorted(Comparator.comparing(Place::name))
                .toList()) {
            try {
                Store store = place.storeAsFound();
                if (seen.stream().noneMatch(place.location()::isSameSchema)) {
                    seen.add(place.location());
                    stores.put(place.name(), store);
                }
            } catch (RuntimeException e) {
                LOG.log(
                        Level.WARNING,
                        () -> "The records in " + place.name() + " cannot be reached: " + e.getMessage());
            }
        }
        return stores;
    }

    public int busyRenewalThreads() {
        return sidePools.values().stream()
                .mapToInt(each -> each.renewals().busyThreads())
                .sum();
    }

    public int queuedRenewals() {
        return sidePools.values().stream()
                .mapToInt(each -> each.renewals().queued())
                .sum();
    }

    @Override
    public void close() {
        sidePools.values().forEach(SidePools::close);
    }

    /** Forgets a place that cannot be used, so that routes to unknown tenants do not pile up. */
    void forget(Place place) {
        others.values().remove(place);
    }

    SidePools beside(DataSource pool) {
        return sidePools.computeIfAbsent(pool, SidePools::beside);
    }

    boolean mayLoseItsSchema(DataSource pool) {
        return HIKARI && HikariCopy.mayLoseItsSchema(pool);
    }

    Routes routesOf(DataSource source) {
        return otherRoutes.computeIfAbsent(source, unused -> new Routes(source, null));
    }

    /** Takes a connection as a read-write transaction of this thread would, and reads where it is. */
    static Location locationThrough(DataSource switcher) {
        return Routes.asInTransaction(false, () -> {
            try (Connection connection = switcher.getConnection()) {
                Location location = Location.of(connection, true);
                Location.commit(connection);
                return location;
            } catch (SQLException | RuntimeException e) {
                throw SetupFailures.unavailable(e);
            }
        });
    }

    private void openHome() {
        try {
            if (home != null) {
                home.openAtStartUp();
            }
        } catch (IdemException.StoreUnavailable e) {
            LOG.log(Level.WARNING, () -> "Guarded calls fail until the database is up. " + e.getMessage());
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** A thread that holds a connection of the route's pool must not wait for a second. Its statements use the one it holds. */
    private @Nullable Location heldLocation(Route route) {
        Connection held = ThreadConnections.heldOf(routes.source);
        if (held == null) {
            return null;
        }
        try {
            Location location = Location.of(held, true);
            if (!routes.haveRouter) {
                return location;
            }
            try (Connection ofRoute =
                    beside(requireNonNull(route.pool().get())).second().connect()) {
                return Objects.equals(ofRoute.getMetaData().getURL(), location.url()) ? location : null;
            }
        } catch (SQLException e) {
            throw SetupFailures.unavailable(e);
        }
    }

    private Place placeAt(Route route, @Nullable Location location) {
        if (home != null
                && route.leadsTo(home.route.pool().get())
                && (location == null ? home.route.switcher() == null : location.isSameSchema(home.location()))) {
            return home;
        }
        return others.computeIfAbsent(new Key(route.name(), location), key -> new Place(this, opener, route, location));
    }

    /** No table is made here, since a target may be a replica, or the database of another application. */
    private void searchForTables() {
        for (Route route : routes.all()) {
            DataSource pool = route.pool().get();
            boolean atHome = home != null && home.route.leadsTo(pool);
            boolean known = atHome || others.containsKey(new Key(route.name(), null));
            if (pool == null
                    || (known && route.switcher() == null)
                    || (!atHome && reader != null && reader.leadsTo(pool))) {
                continue;
            }
            try (Connection connection = NetworkTimeout.limit(SecondPool.connectOnce(pool))) {
                String catalog = connection.getCatalog();
                List<Location> tables = Location.withTable(connection);
                Location.commit(connection);
                if (route.switcher() != null) {
                    tables.forEach(table -> placeAt(route, table));
                } else if (tables.stream().anyMatch(table -> Objects.equals(table.catalog(), catalog))) {
                    placeAt(route, null);
                }
            } catch (SQLException | RuntimeException e) {
                LOG.log(
                        Level.WARNING,
                        () -> "The data source " + route.name() + " cannot be searched for records: " + e);
            }
        }
    }

    private void forgetRemovedPools() {
        others.values().removeIf(place -> place.route.pool().get() == null);
        sidePools.forEach((pool, beside) -> {
            if (Stream.concat(Stream.ofNullable(home), others.values().stream())
                    .noneMatch(place -> place.route.leadsTo(pool))) {
                sidePools.remove(pool);
                beside.close();
            }
        });
    }

    private Route routeNamed(String name) {
        return routes.all().stream()
                .filter(route -> route.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new SetupException(
                        DATABASE_ROUTING,
                        "idem.jdbc.home is '" + name + "', but the DataSource has no such target.",
                        routes.haveRouter ? "Use one of " + routeNames() + "." : "Remove it."));
    }

    private List<String> routeNames() {
        return routes.all().stream().map(Route::name).sorted().toList();
    }
}
