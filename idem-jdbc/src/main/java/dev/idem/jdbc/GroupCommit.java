package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.internal.support.Futures;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Lets concurrent writes outside transactions share one round trip and one commit, while their threads wait. Each statement has
 * a {@link WriteQueue}, and the thread that begins a group leads it.
 *
 * <p>A group fails on a locked row instead of waiting, because the transaction that holds the row may itself be
 * waiting for another write of the group. Each thread then runs its write alone.
 */
final class GroupCommit {

    /**
     * Long enough for the threads that one group has released to come back and form the next, and shorter than a round trip or
     * a commit across a network, for which the next group must not wait.
     */
    private static final Duration MAX_WAIT = Duration.ofNanos(400_000);

    enum Result {
        WRITTEN,
        NO_ROW,
        /** The caller must run the statement itself. That does no harm if the group has written the row after all. */
        NOT_RUN
    }

    /**
     * What became of a claim.
     *
     * @param ran false if the caller must run the statement itself
     * @param found null if the statement wrote no row, and the group has not seen why
     */
    record Claimed(boolean ran, @Nullable Found found) {
        static final Claimed NOT_RUN = new Claimed(false, null);
    }

    private interface GroupWork<W, A> {
        List<A> run(Connection connection, RecordSql sql, List<W> group) throws SQLException;
    }

    /** Threads that hold a connection have queues of their own, as another leader may be waiting for that connection. */
    private record QueueKey(RecordSql sql, boolean usesSidePool) {}

    private final Database database;
    private final boolean enabled;
    private final Queues<Parameters, Result> writes = new Queues<>(this::writeGroup, Result.NOT_RUN);
    private final Queues<Claim, Claimed> claims = new Queues<>(this::claimGroup, Claimed.NOT_RUN);

    GroupCommit(Database database, boolean enabled) {
        this.database = database;
        this.enabled = enabled;
    }

    /** A write that is {@code joined} to the application's transaction must commit with that, and is never run here. */
    Result write(boolean joined, RecordSql sql, Parameters values) {
        return joined || !enabled ? Result.NOT_RUN : writes.addAndWait(sql, values);
    }

    Claimed claim(RecordSql sql, Claim claim) {
        return claim.joined() || !enabled ? Claimed.NOT_RUN : claims.addAndWait(sql, claim);
    }

    private List<Result> writeGroup(Connection connection, RecordSql sql, List<Parameters> group) throws SQLException {
        return Arrays.stream(database.dialect.writeGroup(connection, sql, group.toArray(Parameters[]::new)))
                .mapToObj(count -> count > 0 ? Result.WRITTEN : count == 0 ? Result.NO_ROW : Result.NOT_RUN)
                .toList();
    }

    private List<Claimed> claimGroup(Connection connection, RecordSql sql, List<Claim> group) throws SQLException {
        return Arrays.stream(database.dialect.claimGroup(connection, sql, group))
                .map(found -> new Claimed(true, found))
                .toList();
    }

    /** True if the database refused the group. After a lost connection (SQL state 08) it may have been committed. */
    private static boolean wasRefused(@Nullable Throwable failure) {
        return failure instanceof SQLException e
                && !(e instanceof SQLTransientConnectionException)
                && e.getSQLState() != null
                && !e.getSQLState().startsWith("08");
    }

    private final class Queues<W, A> {
        private final Map<QueueKey, WriteQueue<W, A>> queues = new ConcurrentHashMap<>();
        private final GroupWork<W, A> work;
        private final A notRun;

        Queues(GroupWork<W, A> work, A notRun) {
            this.work = work;
            this.notRun = notRun;
        }

        A addAndWait(RecordSql sql, W write) {
            CompletableFuture<A> answer = queues.computeIfAbsent(
                            new QueueKey(sql, Database.threadMayHoldConnection()), this::newQueue)
                    .add(write, Runnable::run);
            Throwable failure = Futures.failureOf(answer);
            if (failure == null) {
                return answer.join();
            }
            if (wasRefused(failure.getCause())) {
                return notRun;
            }
            throw new IdemException.StoreUnavailable(String.valueOf(failure.getMessage()), failure);
        }

        private WriteQueue<W, A> newQueue(QueueKey key) {
            return new WriteQueue<>(MAX_WAIT, group -> database.run(false, on -> work.run(on, key.sql, group.get())));
        }
    }
}
