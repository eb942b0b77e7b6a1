package dev.idem.jdbc.internal.place;

import static dev.idem.SetupException.Kind.DATABASE_SETUP;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.internal.support.Causes;
import dev.idem.jdbc.internal.connection.Connector;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.PropertyAccessorFactory;
import org.springframework.jdbc.datasource.AbstractDriverBasedDataSource;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;

/** A few connections to the database of one pool, which Idem has even while that pool is busy. */
interface SecondPool extends Connector, AutoCloseable {

    int SIZE = 4;

    /** Nothing is opened until a connection is asked for. */
    static SecondPool beside(DataSource pool, String name) {
        SecondPool own = withOwnConnections(pool, name);
        if (own != null) {
            return own;
        }
        if (pool instanceof AbstractDriverBasedDataSource || pool instanceof EmbeddedDatabase) {
            return using(pool::getConnection);
        }
        BeanWrapper settings = PropertyAccessorFactory.forBeanPropertyAccess(pool);
        for (String limit : List.of("maxActive", "maxTotal", "maxPoolSize")) {
            if (settings.isReadableProperty(limit)
                    && settings.getPropertyValue(limit) instanceof Integer size
                    && (size == 1 || size == 2)) {
                throw new SetupException(
                        DATABASE_SETUP,
                        "Idem keeps two connections of a " + pool.getClass().getName()
                                + ", one of them for renewing its leases, but that pool has only " + size + ".",
                        "Set the pool's " + limit + " to at least 3.");
            }
        }
        return new KeptConnections(pool::getConnection, 1);
    }

    /** Returns null unless Idem can open connections with the pool's settings that do not count against its limit. */
    static @Nullable SecondPool withOwnConnections(DataSource pool, String name) {
        if (Layers.is(pool, Layers.HIKARI)) {
            return HikariCopy.of(pool, name);
        }
        return Layers.is(pool, Layers.DRUID) ? new KeptConnections(() -> connectOnce(pool), SIZE) : null;
    }

    /** Returns a second pool that belongs to the application. */
    static SecondPool using(Connector connections) {
        return new SecondPool() {
            @Override
            public Connection connect() throws SQLException {
                return connections.connect();
            }

            @Override
            public boolean opensItsOwn() {
                return false;
            }

            @Override
            public void startAfresh() {}

            @Override
            public void close() {}
        };
    }

    /**
     * Druid's own {@code getConnection} waits for ever while the database is down. The connection that it opens here has
     * its filters and its current credentials, and does not count against its limit.
     */
    static Connection connectOnce(DataSource pool) throws SQLException {
        if (!Layers.is(pool, Layers.DRUID)) {
            return pool.getConnection();
        }
        try {
            Layers.call(pool, "init");
            Object opened = requireNonNull(Layers.call(pool, "createPhysicalConnection"));
            return (Connection) requireNonNull(Layers.call(opened, "getPhysicalConnection"));
        } catch (RuntimeException e) {
            throw Causes.of(e, SQLException.class).findFirst().orElseThrow(() -> e);
        }
    }

    /** True if the application never has these connections, so that they are in the pool's default schema. */
    boolean opensItsOwn();

    /** Keeps the next caller from waiting behind a connection that has gone silent while it was opened or validated. */
    void startAfresh();

    @Override
    void close();
}
