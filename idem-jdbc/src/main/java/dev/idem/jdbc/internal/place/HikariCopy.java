package dev.idem.jdbc.internal.place;

import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.util.Credentials;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.connection.BorrowedConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * A small Hikari pool with the settings of the application's. This class must not be loaded unless Hikari is present.
 *
 * <p>Design note. Hikari opens one connection at a time, so only a new pool gets past one that hangs. But that connection may
 * only be slow. So the old pool stays open until its last user has left, and whichever pool gave a connection last is the
 * current one. This object's monitor guards that choice and the counts of each {@link Copy}.
 */
final class HikariCopy implements SecondPool {

    private final HikariDataSource original;
    private final String name;
    private @Nullable Copy current;
    private volatile boolean started;
    private boolean closed;

    private HikariCopy(DataSource original, String name) {
        this.name = name;
        this.original = (HikariDataSource) original;
    }

    /** Its type is the interface, so that the JVM need not load this class to verify a caller. */
    static SecondPool of(DataSource original, String name) {
        return new HikariCopy(original, name);
    }

    /** Without auto-commit, Hikari sets the schema inside a transaction, so a connection's first rollback loses it. */
    static boolean mayLoseItsSchema(DataSource pool) {
        return pool instanceof HikariDataSource hikari && hikari.getSchema() != null && !hikari.isAutoCommit();
    }

    @Override
    public Connection connect() throws SQLException {
        if (!started) {
            startOriginal();
            started = true;
        }
        Copy copy = enter();
        Connection connection;
        try {
            connection = copy.pool.getConnection();
        } catch (SQLException | RuntimeException e) {
            endWait(copy, false);
            throw e;
        }
        endWait(copy, true);
        return BorrowedConnection.of(connection, () -> {
            try {
                connection.close();
            } finally {
                giveBack(copy);
            }
        });
    }

    @Override
    public boolean opensItsOwn() {
        return true;
    }

    @Override
    public synchronized void startAfresh() {
        if (!closed && current != null && current.waiting > 0) {
            current = new Copy(newPool());
            // Hikari would first open a connection only to try its settings, and wait for that without a limit.
            current.pool.setInitializationFailTimeout(-1);
        }
    }

    @Override
    public void close() {
        Copy last;
        synchronized (this) {
            closed = true;
            last = current;
        }
        if (last != null) {
            last.pool.close();
        }
    }

    private synchronized Copy enter() throws SQLException {
        if (closed) {
            throw new SQLException("The pool " + name + " has been closed");
        }
        if (current == null) {
            current = new Copy(newPool());
        }
        current.waiting++;
        return current;
    }

    private synchronized void endWait(Copy copy, boolean connected) {
        copy.waiting--;
        copy.lent += connected ? 1 : 0;
        Copy other = copy;
        if (connected && !closed) {
            other = requireNonNull(current);
            current = copy;
        }
        closeIfLeft(other);
    }

    private synchronized void giveBack(Copy copy) {
        copy.lent--;
        closeIfLeft(copy);
    }

    /** Closing waits for a connection that is still being opened, so it is done on another thread. */
    private void closeIfLeft(Copy copy) {
        if (!copy.equals(current) && copy.waiting + copy.lent == 0) {
            Background.after(Duration.ZERO, copy.pool::close);
        }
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
    private HikariDataSource newPool() {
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

    private static final class Copy {
        final HikariDataSource pool;
        int waiting;
        int lent;

        Copy(HikariDataSource pool) {
            this.pool = pool;
        }
    }
}
