package dev.idem.jdbc.internal.place;

import static dev.idem.SetupException.Kind.DATABASE_ROUTING;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.connection.Connector;
import dev.idem.jdbc.internal.connection.NetworkTimeout;
import dev.idem.jdbc.internal.connection.TimedConnector;
import dev.idem.jdbc.internal.connection.Work;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Connects to one {@link Place}: finds where its table is, and leads the connections of each pool there. */
final class PlaceConnectors {

    private final Places places;
    private final Route route;
    private final String name;

    PlaceConnectors(Places places, Route route, String name) {
        this.places = places;
        this.route = route;
        this.name = name;
    }

    DataSource pool() {
        DataSource pool = route.pool().get();
        if (pool == null) {
            throw new IdemException.StoreUnavailable("The data source " + name + " has been removed", null);
        }
        return pool;
    }

    /** True if a connection of the pool may be in another schema than the place's. */
    boolean isSwitched() {
        return route.switcher() != null || places.mayLoseItsSchema(pool());
    }

    boolean areReachedBy(DataSource source) {
        DataSource pool = route.pool().get();
        return places.routesOf(source).all().stream().anyMatch(each -> each.leadsTo(pool));
    }

    /** Returns the connections of the application's pool. */
    Connector first(Location location) {
        Connector second = second(location);
        return isSwitched() ? () -> throughFront(location, second) : () -> connect(pool()::getConnection);
    }

    Connector second(Location location) {
        Connector second = () -> connect(places.beside(pool()).second());
        return isSwitched() ? () -> location.visitWith(second.connect()) : second;
    }

    TimedConnector renewals(Location location) {
        boolean switched = isSwitched();
        return new TimedConnector() {
            @Override
            public <T> T run(Duration timeout, Work<T> work) throws SQLException {
                return places.beside(pool()).renewals().run(timeout, switched ? location : null, work);
            }
        };
    }

    /** @param wanted null for the location that a thread gets if it has chosen none */
    Location findLocation(@Nullable Location wanted, boolean atStartUp) {
        DataSource pool = pool();
        SidePools beside = places.beside(pool);
        SecondPool second = beside.second();
        Location usual;
        try (Connection connection =
                connect(beside.declared() && !ThreadConnections.mayHoldOne() ? pool::getConnection : second)) {
            usual = Location.of(connection, isSwitched());
            Location.commit(connection);
        } catch (SQLException e) {
            throw SetupFailures.ofConnecting(name, e);
        }
        DataSource front = route.front();
        if (wanted == null && front != null) {
            Supplier<Location> find = () -> locationWithoutRoute(front, usual, second.opensItsOwn());
            return atStartUp ? find.get() : Background.join(Background.start(find));
        }
        if (wanted != null && !Objects.equals(wanted.url(), usual.url())) {
            throw new SetupException(
                    DATABASE_ROUTING,
                    "The application's connection to " + name + " is on another server or database than its pool,"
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
            return location.visitWith(NetworkTimeout.limit(connection));
        }
        connection.close();
        return second.connect();
    }

    /** Some pools give no SQL state when they have no connection, which would look like a statement that was refused. */
    static Connection connect(Connector pool) throws SQLException {
        try {
            return NetworkTimeout.limit(pool.connect());
        } catch (SQLException e) {
            throw e.getSQLState() != null ? e : new SQLTransientConnectionException(e.getMessage(), e);
        }
    }
}
