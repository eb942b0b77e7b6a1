package dev.idem.jdbc.internal.place;


import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Tells whether a transaction of the application's is at one {@link Place}, so that a record can join it. */
final class PlaceTransactions {

    private static final Logger LOG = System.getLogger(PlaceTransactions.class.getName());

    private final Places places;
    private final PlaceConnectors connectors;
    private final Supplier<Location> location;
    private final AtomicBoolean warned = new AtomicBoolean();

    /** Whether each transaction is here. Finding out may cost a round trip, and is asked before each statement. */
    private final Map<ConnectionHolder, Boolean> transactions = Collections.synchronizedMap(new WeakHashMap<>());

    PlaceTransactions(Places places, PlaceConnectors connectors, Supplier<Location> location) {
        this.places = places;
        this.connectors = connectors;
        this.location = location;
    }

    /** Returns the holder of this thread's read-write transaction if that is at this place, and otherwise null. */
    @Nullable ConnectionHolder current() {
        Routes own = places.routes;
        ConnectionHolder holder = places.bound.transactionOn(own.source);
        if (holder != null && ((!own.dependOnThread && !connectors.isSwitched()) || holds(holder, own))) {
            return holder;
        }
        // The transaction may be on another bean that leads to this pool, such as a router above the named writer.
        for (Object key : TransactionSynchronizationManager.getResourceMap().keySet()) {
            if (key instanceof DataSource source && !Layers.same(source, own.source)) {
                holder = places.bound.transactionOn(source);
                if (holder != null && connectors.areReachedBy(source)) {
                    if (holds(holder, places.routesOf(source))) {
                        return holder;
                    }
                    warnOfTransactionElsewhere();
                }
            }
        }
        return null;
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
                    && next.leadsTo(connectors.pool())
                    && routes.isDecided(next)
                    && (next.switcher() == null || location.get().isSameSchema(Places.locationThrough(next.switcher())));
        }
        try {
            Location here = location.get();
            boolean isHere = here.isSameSchema(Location.of(connection, connectors.isSwitched()));
            transactions.put(transaction, isHere);
            return isHere;
        } catch (SQLException e) {
            throw SetupFailures.unavailable(e);
        }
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
}
