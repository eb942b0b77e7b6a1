package dev.idem.jdbc.internal.place;

import dev.idem.jdbc.internal.connection.Background;

import dev.idem.jdbc.internal.connection.TimedConnector;

import dev.idem.jdbc.internal.connection.Connector;

import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;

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
            Connector secondPool, TimedConnector renewals,
            Supplier<@Nullable ConnectionHolder> transaction,
            boolean plainHikari,
            long lockSpace) {}

    /** Makes the store for one place. */
    public interface Opener {
        /** Without {@code forCalls}, the table is neither made nor tried, and is only to be listed and purged. */
        TransactionalStore open(Access access, boolean forCalls);
    }

    private record Open(DataSource pool, Location location, TransactionalStore store, boolean forCalls) {}

    

    final Route route;
    private final Places places;
    private final Opener opener;
private final PlaceConnectors connectors;
private final PlaceTransactions transactions;

    /** Null for the location that a thread gets if it has chosen none. */
    private final @Nullable Location wanted;

    private final AtomicReference<@Nullable Open> open = new AtomicReference<>();
    
    private final Map<Boolean, CompletableFuture<Open>> openings = new ConcurrentHashMap<>();


    Place(Places places, Opener opener, Route route, @Nullable Location wanted) {
        this.places = places;
        this.opener = opener;
        this.route = route;
        this.wanted = wanted;
this.connectors = new PlaceConnectors(places, route, name());
this.transactions = new PlaceTransactions(places, connectors, this::location);
    }

    /** Returns the store, once it has passed its trial. */
    public TransactionalStore store() {
        return opened(false).store;
    }

    public @Nullable Store storeIfOpen() {
        Open now = openNow();
        return now == null ? null : now.store;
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
        return connectors.areReachedBy(source);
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
        DataSource pool = connectors.pool();
        Location location = connectors.findLocation(wanted, atStartUp);
        boolean plainHikari = !connectors.isSwitched() && pool.getClass().getName().equals(Layers.HIKARI);
        String schema = Objects.requireNonNullElse(location.schema(), "public");
        long lockSpace = equals(places.homeIfAny()) || schema.equals("public") ? 0 : schema.hashCode();
        Access access = new Access(
                name(),
                connectors.first(location),
                connectors.second(location),
                connectors.renewals(location),
                transactions::current,
                plainHikari,
                lockSpace);
        return new Open(pool, location, opener.open(access, forCalls), forCalls);
    }
}
