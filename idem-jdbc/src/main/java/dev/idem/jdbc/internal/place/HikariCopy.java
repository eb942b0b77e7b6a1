package dev.idem.jdbc.internal.place;

import dev.idem.jdbc.internal.connection.Background;

import java.util.concurrent.CompletableFuture;

import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.util.Credentials;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicReference;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** A small Hikari pool with the settings of the application's. This class must not be loaded unless Hikari is present. */
final class HikariCopy implements SecondPool {

    private final HikariDataSource original;
private final String name;
    private final AtomicReference<@Nullable HikariDataSource> copy = new AtomicReference<>();

    private HikariCopy(DataSource original, String name) {
this.name = name;
        this.original = (HikariDataSource) original;
    }

    /** Its type is the interface, so that the JVM need not load this class to verify a caller. */
    static SecondPool of(DataSource original, String name) { return new HikariCopy(original, name);
    }

    /** Without auto-commit, Hikari sets the schema inside a transaction, so a connection's first rollback loses it. */
    static boolean mayLoseItsSchema(DataSource pool) {
        return pool instanceof HikariDataSource hikari && hikari.getSchema() != null && !hikari.isAutoCommit();
    }

    @Override
    public Connection connect() throws SQLException {
        HikariDataSource pool = copy.get();
        if (pool == null) {
            startOriginal();
            pool = requireNonNull(copy.updateAndGet(made -> made != null ? made : newCopy()));
        }
        return pool.getConnection();
    }

    @Override
    public boolean opensItsOwn() {
        return true;
    }

    /** Hikari opens one connection at a time, so only a new pool gets past one that hangs. */
    @Override
    public void startAfresh() {
        HikariDataSource old = copy.get();
        if (old != null && !old.isClosed() && copy.compareAndSet(old, null)) {
            CompletableFuture<?> unused = Background.start(() -> {
                // A pool starts under its own monitor, and would keep its threads if it were closed meanwhile.
                synchronized (old) {
                    old.close();
                }
                return old;
            });
        }
    }

    @Override public void close() {
        requireNonNull(copy.updateAndGet(made -> made != null ? made : new HikariDataSource()))
                .close();
    }

    /** A subclass may complete its settings when it is first asked for a connection. */
    private void startOriginal() throws SQLException {
        try {
            if (!original.isRunning()) {
                original.getConnection().close();
            }
        } catch (RuntimeException refusesThisThread) {
            // If the settings are at fault, the copy fails in the same way.
        }
    }

    /** The credentials are asked for at each new connection, since they may rotate. */
    private HikariDataSource newCopy() {
        HikariDataSource side = new HikariDataSource() {
            @Override
            public Credentials getCredentials() {
                return original.getCredentials();
            }

            @Override
            public String getUsername() {
                return original.getUsername();
            }

            @Override
            public String getPassword() {
                return original.getPassword();
            }
        };
        original.copyStateTo(side);
        side.setJdbcUrl(original.getJdbcUrl());
        side.setPoolName(name);
        side.setMaximumPoolSize(SIZE);
        side.setMinimumIdle(0);
        side.setAutoCommit(true);
        side.setRegisterMbeans(false);
        side.setMetricsTrackerFactory(null);
        side.setMetricRegistry(null);
        side.setHealthCheckRegistry(null);
        return side;
    }
}
