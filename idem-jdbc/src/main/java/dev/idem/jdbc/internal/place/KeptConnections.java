package dev.idem.jdbc.internal.place;

import dev.idem.internal.support.Causes;
import dev.idem.internal.support.Futures;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.connection.BorrowedConnection;
import dev.idem.jdbc.internal.connection.Connector;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Comparator;
import java.util.concurrent.BlockingDeque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.support.JdbcUtils;

/**
 * Keeps connections open between their uses. They are either opened for Idem, or taken from the application's own pool.
 *
 * <p>Design note. Any thread may borrow. If none is idle, it asks for one more and takes whichever comes first: that one, or
 * one that another thread gives back. The asking is done on a thread of its own, one at a time, since a busy pool may make
 * it wait. Beyond the number to keep, the oldest idle connection is closed. A connection of the application's pool is also
 * checked on a timer, since by the time that it is needed, the pool may be too busy to replace it.
 */
final class KeptConnections implements SecondPool {

    private static final long MAX_WAIT = TimeUnit.SECONDS.toNanos(30);
    private static final long CHECK_AFTER = TimeUnit.MILLISECONDS.toNanos(500);

    /** A pool may take a connection that is away for longer than this for a leak, so it is exchanged. */
    private static final long EXCHANGE_AFTER = TimeUnit.SECONDS.toNanos(20);

    private static final Duration UPKEEP_PAUSE = Duration.ofSeconds(5);
    private static final int CHECK_SECONDS = 2;
    private static final int POLL_MILLIS = 10;

    private record Kept(Connection connection, long openedAt, long checkedAt) {}

    private final Connector source;
    private final int keep;
    private final BlockingDeque<Kept> idle = new LinkedBlockingDeque<>();
    private final Semaphore room = new Semaphore(SIZE);
    private CompletableFuture<Boolean> opening = CompletableFuture.completedFuture(true);
    private final AtomicBoolean used = new AtomicBoolean();
    private volatile boolean closed;

    KeptConnections(Connector source, int keep) {
        this.source = source;
        this.keep = keep;
    }

    @Override
    public Connection connect() throws SQLException {
        if (!opensItsOwn() && !used.getAndSet(true)) {
            Background.after(UPKEEP_PAUSE, this::keepUp);
        }
        long start = System.nanoTime();
        Kept kept = checked(idle.poll());
        while (kept == null) {
            if (closed || System.nanoTime() - start > MAX_WAIT) {
                startAfresh();
                throw new SQLTransientConnectionException("Idem's second pool has no connection");
            }
            CompletableFuture<Boolean> asked = openAnother();
            do {
                kept = checked(awaitIdle());
            } while (kept == null && !asked.isDone() && System.nanoTime() - start < MAX_WAIT);
            if (kept == null && asked.isCompletedExceptionally()) {
                Throwable failure = Futures.failureOf(asked);
                throw Causes.of(failure, SQLException.class).findFirst().orElseGet(() -> new SQLException(failure));
            }
        }
        exchangeIfOld(kept);
        Kept lent = kept;
        return BorrowedConnection.of(lent.connection, () -> add(lent));
    }

    @Override
    public boolean opensItsOwn() {
        return keep == SIZE;
    }

    @Override
    public synchronized void startAfresh() {
        opening = CompletableFuture.completedFuture(false);
    }

    @Override
    public void close() {
        closed = true;
        trim();
    }

    private void keepUp() {
        if (closed) {
            return;
        }
        Background.after(UPKEEP_PAUSE, this::keepUp);
        Kept kept = checked(idle.poll());
        if (kept != null) {
            add(kept);
            exchangeIfOld(kept);
        } else if (room.availablePermits() == SIZE) {
            CompletableFuture<?> unused = openAnother();
        }
    }

    private void exchangeIfOld(Kept kept) {
        if (!opensItsOwn() && System.nanoTime() - kept.openedAt > EXCHANGE_AFTER) {
            CompletableFuture<?> unused = openAnother();
        }
    }

    private synchronized CompletableFuture<Boolean> openAnother() {
        if (opening.isDone() && !closed) {
            opening = room.tryAcquire() ? Background.start(this::open) : CompletableFuture.completedFuture(false);
        }
        return opening;
    }

    private boolean open() {
        try {
            add(new Kept(source.connect(), System.nanoTime(), System.nanoTime()));
            return true;
        } catch (SQLException | RuntimeException e) {
            room.release();
            throw new IllegalStateException(e);
        }
    }

    private void add(Kept kept) {
        idle.addFirst(kept);
        trim();
    }

    private synchronized void trim() {
        while (idle.size() > (closed ? 0 : keep)) {
            idle.stream()
                    .min(Comparator.comparingLong(Kept::openedAt))
                    .filter(idle::remove)
                    .ifPresent(this::discard);
        }
    }

    private @Nullable Kept awaitIdle() throws SQLException {
        try {
            return idle.poll(POLL_MILLIS, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SQLTransientConnectionException("Interrupted while waiting for a connection", e);
        }
    }

    /** Returns null, and closes the connection, if it is broken. */
    private @Nullable Kept checked(@Nullable Kept kept) {
        if (kept == null) {
            return null;
        }
        try {
            long now = System.nanoTime();
            if (now - kept.checkedAt < CHECK_AFTER && !kept.connection.isClosed()) {
                return kept;
            }
            if (kept.connection.isValid(CHECK_SECONDS)) {
                return new Kept(kept.connection, kept.openedAt, now);
            }
        } catch (SQLException broken) {
            // Some pools throw for a connection that they have taken back.
        }
        discard(kept);
        return null;
    }

    private void discard(Kept kept) {
        JdbcUtils.closeConnection(kept.connection);
        room.release();
    }
}
