package dev.idem.jdbc.internal.place;

import dev.idem.internal.support.Causes;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.connection.BorrowedConnection;
import dev.idem.jdbc.internal.connection.Work;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * The connections on which the leases of one database are renewed. Nothing else uses them.
 *
 * <p>Design note. No driver or pool has one timeout for connecting, validating, sending and reading. So each call runs on a
 * thread of its own, and its caller waits for a limited time. A caller that gives up has the pool start afresh, and the
 * connection aborted if it stays silent. One that comes too late does no work, and goes back to the pool for the next call.
 */
final class RenewalPool implements AutoCloseable {

    /** Limits the threads of calls that have been given up, but that their driver has not yet let go. */
    private static final int MAX_THREADS = 32;

    private final SecondPool pool;
    private final Semaphore threads = new Semaphore(MAX_THREADS, true);

    RenewalPool(SecondPool pool) {
        this.pool = pool;
    }

    /** @param location where to move the connection for the work, or null if it is there */
    <T> T run(Duration timeout, @Nullable Location location, Work<T> work) throws SQLException {
        long start = System.nanoTime();
        long limit = TimeUnit.NANOSECONDS.convert(timeout);
        Call call = new Call(limit);
        try {
            if (!threads.tryAcquire(limit, TimeUnit.NANOSECONDS)) {
                throw new SQLTransientConnectionException(
                        MAX_THREADS + " earlier renewals still wait for the database");
            }
            return Background.start(() -> call.run(location, work))
                    .get(limit - (System.nanoTime() - start), TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw Causes.of(e, SQLException.class).findFirst().orElseGet(() -> new SQLException(e.getCause()));
        } catch (TimeoutException e) {
            call.giveUp();
            pool.startAfresh();
            throw new SQLTransientConnectionException("A renewal got no answer in " + timeout.toMillis() + " ms", e);
        } catch (InterruptedException e) {
            call.giveUp();
            Thread.currentThread().interrupt();
            throw new SQLTransientConnectionException("Interrupted while waiting for a renewal", e);
        }
    }

    int busyThreads() {
        return MAX_THREADS - threads.availablePermits();
    }

    /** Returns how many renewals wait for a thread. */
    int queued() {
        return threads.getQueueLength();
    }

    @Override
    public void close() {
        pool.close();
    }

    private final class Call {
        private final long limit;
        private @Nullable Connection inUse;
        private long inUseSince;
        private volatile boolean givenUp;

        Call(long limit) {
            this.limit = limit;
        }

        <T> T run(@Nullable Location location, Work<T> work) {
            try (Connection connection = PlaceConnectors.connect(pool)) {
                use(connection);
                try {
                    if (givenUp) {
                        throw new SQLTransientConnectionException("The connection came too late");
                    }
                    if (location == null) {
                        return work.run(connection);
                    }
                    try (Connection there = location.visitWith(BorrowedConnection.of(connection, () -> {}))) {
                        return work.run(there);
                    }
                } finally {
                    use(null);
                }
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            } finally {
                threads.release();
            }
        }

        /**
         * A connection that came just in time gets the whole limit to answer, or each slow one would be aborted in its first
         * use. Some drivers connect to the server to abort a connection, so that is done on another thread.
         */
        synchronized void giveUp() {
            givenUp = true;
            if (inUse != null) {
                Background.after(Duration.ofNanos(limit - (System.nanoTime() - inUseSince)), this::abort);
            }
        }

        private synchronized void use(@Nullable Connection connection) {
            inUse = connection;
            inUseSince = System.nanoTime();
        }

        /** It holds the monitor, so that the connection cannot be back in its pool, and lent again, when it is aborted. */
        private synchronized void abort() {
            try {
                if (inUse != null) {
                    inUse.abort(Runnable::run);
                }
            } catch (SQLException cannotAbort) {
                // The connection's network timeout ends the call.
            }
        }
    }
}
