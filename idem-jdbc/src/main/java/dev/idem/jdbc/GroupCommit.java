package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Lets concurrent writes outside transactions share one round trip and one commit. A lone write waits for nothing.
 *
 * <p>Design. Each statement has a queue, with at most one <em>open</em> group. Any thread may add its write to that group,
 * under the queue's monitor. The thread that added the first write is the leader. It waits for the group before its own
 * and for a connection, and then makes the group <em>closed</em>; a full group is closed by the next writer. Only the
 * leader runs the writes and makes the group <em>finished</em>, by completing the future on which the others wait.
 *
 * <p>A group fails on a locked row instead of waiting, because the transaction that holds the row may itself be
 * waiting for another write of the group. Each thread then runs its write alone.
 */
final class GroupCommit {

    private static final int MAX_GROUP_SIZE = 64;

    /** How long a leader waits for the group before its own, so that a slow commit or a hung connection stops no other. */
    private static final long MAX_WAIT_MILLIS = 2;

    enum Result {
        WRITTEN,
        NO_ROW,
        /** Nothing was written, and the caller must run the statement itself. */
        NOT_RUN
    }

    /** Threads that hold a connection have queues of their own, as another leader may be waiting for that connection. */
    private record QueueKey(RecordSql sql, boolean usesSidePool) {}

    private record Group(List<Parameters> writes, CompletableFuture<IntFunction<Result>> resultByIndex) {}

    private final Database database;
    private final boolean enabled;
    private final Map<QueueKey, WriteQueue> queues = new ConcurrentHashMap<>();

    GroupCommit(Database database, boolean enabled) {
        this.database = database;
        this.enabled = enabled;
    }

    /** A write that is {@code joined} to the application's transaction must commit with that, and is never run here. */
    Result write(boolean joined, RecordSql sql, Parameters values) {
        if (joined || !enabled) {
            return Result.NOT_RUN;
        }
        QueueKey key = new QueueKey(sql, Database.threadMayHoldConnection());
        return queues.computeIfAbsent(key, unused -> new WriteQueue()).write(sql, values);
    }

    /** True if the database refused the group. After a lost connection (SQL state 08) it may have been committed. */
    private static boolean wasRolledBack(@Nullable Throwable failure) {
        return failure instanceof SQLException e
                && !(e instanceof SQLTransientConnectionException)
                && e.getSQLState() != null
                && !e.getSQLState().startsWith("08");
    }

    private final class WriteQueue {
        private final Semaphore turn = new Semaphore(1);
        private @Nullable Group open;

        Result write(RecordSql sql, Parameters values) {
            Group group;
            int index;
            synchronized (this) {
                if (open == null || open.writes.size() == MAX_GROUP_SIZE) {
                    open = new Group(new ArrayList<>(), new CompletableFuture<>());
                }
                group = open;
                index = group.writes.size();
                group.writes.add(values);
            }
            if (index == 0) {
                lead(sql, group);
            }
            return group.resultByIndex.join().apply(index);
        }

        private void lead(RecordSql sql, Group group) {
            boolean hasTurn = awaitTurn();
            try {
                int[] counts = database.run(false, on -> database.dialect.writeGroup(on, sql, close(group)));
                group.resultByIndex.complete(index -> counts[index] > 0 ? Result.WRITTEN : Result.NO_ROW);
            } catch (RuntimeException | Error e) {
                close(group);
                group.resultByIndex.complete(index -> {
                    if (wasRolledBack(e.getCause())) {
                        return Result.NOT_RUN;
                    }
                    throw new IdemException.StoreUnavailable(String.valueOf(e.getMessage()), e);
                });
            } finally {
                turn.release(hasTurn ? 1 : 0);
            }
        }

        private boolean awaitTurn() {
            try {
                return turn.tryAcquire(MAX_WAIT_MILLIS, TimeUnit.MILLISECONDS);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                return false;
            }
        }

        private synchronized Parameters[] close(Group group) {
            if (group.equals(open)) {
                open = null;
            }
            return group.writes.toArray(Parameters[]::new);
        }
    }
}
