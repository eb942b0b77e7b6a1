package dev.idem.jdbc.internal.place;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * One database or schema that keeps records, as any thread can reach it.
 *
 * <p>Design note. A place is opened when it is first needed, and again if its pool has been replaced. Threads that need it
 * at the same time share one opening, and a failed one is not remembered. Threads that hold a connection share another,
 * on the second pool alone, since the first may be waiting for their connections.
 */
public final class Place {

    /**
     * How to reach a place's table.
     *
     * @param transaction gives this thread's read-write transaction if that is at this place, and otherwise null
     * @param plainHikari whether the application's pool is Hikari with nothing around it
     * @param lockSpace differs between the schemas of a database. It is 0 where earlier releases may take locks too.
     */
    public record Access(
            String name,
            Connector pool,
            Connector secondPool,
            Supplier<@Nullable ConnectionHolder> transaction,
            boolean plainHikari,
            long lockSpace) {}

    /** Makes the store for one place. */
    public interface Opener {
        /** Without {@code forCalls}, the table is neither made nor tried, and is only to be listed and purged. */
        TransactionalStore open(Access access, boolean forCalls);
    }

    private record Open(DataSource pool, Location location, TransactionalStore store, boolean forCalls) {}

    private static final Logger LOG = System.getLogger(Place.class.getName());

    final Route route;
    private final Places places;
    private final Opener opener;

    /** Null for the location that a thread gets if it has chosen none. */
    private final @Nullable Location wanted;

    private final AtomicReference<@Nullable Open> open = new AtomicReference<>();
    private final AtomicBoolean warned = new AtomicBoolean();
    private final Map<Boolean, CompletableFuture<Open>> openings = new ConcurrentHashMap<>();

    /** Whether each transaction is here. Finding out may cost a round trip, and is asked before each statement. */
    private final Map<ConnectionHolder, Boolean> transactions = Collections.synchronizedMap(new WeakHashMap<>());

    Place(Places places, Opener opener, Route route, @Nullable Location wanted) {
        this.places = places;
        this.opener = opener;
        this.route = route;
        this.wanted = wanted;
    }

    /** Returns the store, once it has passed its trial. */
    public TransactionalStore store() {
        return opened(false).store;
    }

    public @Nullable Store storeIfOpen() {
        Open now = openNow();
        return now == null ? null : now.store;
    }

    /** Returns the holder of this thread's read-write transaction if that is at this place, and otherwise null. */
    private @Nullable ConnectionHolder currentTransaction() {
        Routes own = places.routes;
        ConnectionHolder holder = places.bound.transactionOn(own.source);
        if (holder != null && ((!own.dependOnThread && !isSwitched(pool())) || holds(holder, own))) {
            return holder;
        }
        // The transaction may be on another bean that leads to this pool, such as a router above the named writer.
        for (Object key : TransactionSynchronizationManager.getResourceMap().keySet()) {
            if (key instanceof DataSource source && !Layers.same(source, own.source)) {
                holder = places.bound.transactionOn(source);
                if (holder != null && isReachedBy(source)) {
                    if (holds(holder, places.routesOf(source))) {
                        return holder;
                    }
                    warnOfTransactionElsewhere();
                }
            }
        }
        return null;
    }

    /** Opens the place on a thread that has no route, as the one that starts the application. */
    void openAtStartUp() {
        opened(true);
    }

    /** Returns the store without trying it or making its table, for the purge and the listing. */
    Store storeAsFound() {
        Open before = open.get();
        if (before == null || !route.leadsTo(before.pool)) {
            open.compareAndSet(before, open(false, false));
        }
        return requireNonNull(open.get()).store;
    }

    Location location() {
        Open now = openNow();
        return now != null ? now.location : opened(false).location;
    }

    /** Returns null if the place has not been opened. */
    @Nullable
    Location knownLocation() {
        Open now = open.get();
        return now != null ? now.location : wanted;
    }

    public String name() {
        return Stream.of(route.name(), wanted == null ? "" : wanted.toString())
                .filter(part -> !part.isEmpty())
                .reduce((target, schema) -> target + "/" + schema)
                .orElse("the default database");
    }

    boolean isReachedBy(DataSource source) {
        DataSource pool = route.pool().get();
        return places.routesOf(source).all().stream().anyMatch(each -> each.leadsTo(pool));
    }

    private void warnOfTransactionElsewhere() {
        if (!places.dependOnThread() && warned.compareAndSet(false, true)) {
            LOG.log(
                    Level.WARNING,
                    "A transaction was not routed to the DataSource that keeps Idem's records. Its guarded calls"
                            + " hold their keys under a lease, and a crash leaves those in doubt. For exactly once on every"
                            + " route, give Idem the routing DataSource.");
        }
    }

    private boolean holds(ConnectionHolder transaction, Routes routes) {
        Boolean known = transactions.get(transaction);
        if (known != null) {
            return known;
        }
        Connection connection = transaction.getConnection();
        if (ThreadConnections.isStillLazy(connection)) {
            Route next = routes.currentIfAny(false);
            return next != null
                    && next.leadsTo(pool())
                    && routes.isDecided(next)
                    && (next.switcher() == null || location().isSameSchema(Places.locationThrough(next.switcher())));
        }
        try {
            Location here = location();
            boolean isHere = here.isSameSchema(Location.of(connection, isSwitched(pool())));
            transactions.put(transaction, isHere);
            return isHere;
        } catch (SQLException e) {
            throw SetupFailures.unavailable(e);
        }
    }

    private @Nullable Open openNow() {
        Open now = open.get();
        return now != null && route.leadsTo(now.pool) ? now : null;
    }

    private Open opened(boolean atStartUp) {
        Open now = openNow();
        if (now != null && now.forCalls) {
            return now;
        }
        boolean holdsConnection = ThreadConnections.mayHoldOne();
        CompletableFuture<Open> mine = new CompletableFuture<>();
        CompletableFuture<Open> shared = openings.putIfAbsent(holdsConnection, mine);
        if (shared != null) {
            return Background.join(shared);
        }
        try {
            Open made = open(true, atStartUp);
            // The engine tells places apart by their stores, so an opening that was quicker must stay.
            mine.complete(open.updateAndGet(
                    other -> other != null && other.forCalls && Layers.same(other.pool, made.pool) ? other : made));
        } catch (RuntimeException | Error e) {
            if (e instanceof SetupException && open.get() == null) {
                places.forget(this);
            }
            mine.completeExceptionally(e);
        } finally {
            openings.remove(holdsConnection);
        }
        return Background.join(mine);
    }

    private Open open(boolean forCalls, boolean atStartUp) {
        DataSource pool = pool();
        boolean switched = isSwitched(pool);
        Connector second = () -> connect(places.secondPoolOf(pool()));
        Location location;
        try {
            location = findLocation(pool, switched, atStartUp);
        } catch (SQLException e) {
            throw SetupFailures.ofConnecting(name(), e);
        }
        Connector secondHere = switched ? () -> location.visitWith(second.connect()) : second;
        Connector first = switched ? () -> throughFront(location, secondHere) : () -> connect(pool()::getConnection);
        boolean plainHikari = !switched && pool.getClass().getName().equals(Layers.HIKARI);
        String schema = Objects.requireNonNullElse(location.schema(), "public");
        long lockSpace = equals(places.homeIfAny()) || schema.equals("public") ? 0 : schema.hashCode();
        Access access = new Access(name(), first, secondHere, this::currentTransaction, plainHikari, lockSpace);
        return new Open(pool, location, opener.open(access, forCalls), forCalls);
    }

    private Location findLocation(DataSource pool, boolean switched, boolean atStartUp) throws SQLException {
        SecondPool second = places.secondPoolOf(pool);
        boolean declared = places.hasDeclaredSecondPool(pool);
        Location usual;
        try (Connection connection =
                connect(declared && !ThreadConnections.mayHoldOne() ? pool::getConnection : second)) {
            usual = Location.of(connection, switched);
            Location.commit(connection);
        }
        DataSource front = route.front();
        if (wanted == null && front != null) {
            Supplier<Location> find = () -> locationWithoutRoute(front, usual, second.opensItsOwn());
            return atStartUp ? find.get() : Background.join(Background.start(find));
        }
        if (wanted != null && !Objects.equals(wanted.url(), usual.url())) {
            throw new SetupException(
                    "The application's connection to " + name() + " is on another server or database than its pool,"
                            + " so Idem cannot reach it from its own threads.",
                    "Route with an AbstractRoutingDataSource or dynamic-datasource, or name one DataSource for all records"
                            + " in idem.jdbc.data-source.");
        }
        return wanted != null ? wanted : usual;
    }

    /**
     * All instances must find the same home, but a wrapper may have left a tenant's schema on the pooled connection. So
     * another schema than the pool's counts only if the wrapper chooses it again after that has been undone.
     */
    private static Location locationWithoutRoute(DataSource wrapper, Location usual, boolean usualIsDefault) {
        try {
            try (Connection connection = wrapper.getConnection()) {
                Location seen = Location.of(connection, true);
                if (seen.equals(usual) || !usualIsDefault) {
                    Location.commit(connection);
                    return seen;
                }
                usual.move(connection);
            }
            return Places.locationThrough(wrapper);
        } catch (SQLException | RuntimeException e) {
            if (SetupFailures.isDown(e)) {
                throw SetupFailures.unavailable(e);
            }
            return usual;
        }
    }

    /** The application's wrapper is used where it can be, since it may trace or log. It may refuse this thread, or lead elsewhere. */
    private Connection throughFront(Location location, Connector second) throws SQLException {
        Connection connection;
        try {
            connection = Objects.requireNonNullElse(route.front(), pool()).getConnection();
        } catch (SQLException | RuntimeException e) {
            if (SetupFailures.isDown(e)) {
                throw e;
            }
            return second.connect();
        }
        if (Objects.equals(connection.getMetaData().getURL(), location.url())) {
            return location.visitWith(connection);
        }
        connection.close();
        return second.connect();
    }

    private boolean isSwitched(DataSource pool) {
        return route.switcher() != null || places.mayLoseItsSchema(pool);
    }

    private DataSource pool() {
        DataSource pool = route.pool().get();
        if (pool == null) {
            throw new IdemException.StoreUnavailable("The data source " + name() + " has been removed", null);
        }
        return pool;
    }

    /** Some pools give no SQL state when they have no connection, which would look like a statement that was refused. */
    private static Connection connect(Connector pool) throws SQLException {
        try {
            return pool.connect();
        } catch (SQLException e) {
            throw e.getSQLState() != null ? e : new SQLTransientConnectionException(e.getMessage(), e);
        }
    }
}
