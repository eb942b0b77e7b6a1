package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.store.Claim;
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
 * Lets the writes that belong to no transaction share a round trip and a commit. Those that arrive while their statement is
 * in flight go together as the next. There is no timer, so a lone write waits for nothing.
 */
final class GroupCommit {

    private static final int MAX_GROUP = 64;

    /** After this a group goes anyway, so that a slow commit or a silent connection holds up no other. */
    private static final long PATIENCE_MILLIS = 2;

    /** What became of a write. */
    enum Result {
        WRITTEN,
        NO_ROW,
        /** Nothing was written, and the caller must make the write by itself. */
        LEFT
    }

    /** Threads that hold a connection use the side pool, and must not wait for a group that waits for theirs. */
    private record Route(String sql, boolean aside) {}

    private final Connections connections;
    private final Dialect dialect;
    private final boolean enabled;
    private final Map<Route, Lane> lanes = new ConcurrentHashMap<>();

    GroupCommit(Connections connections, Dialect dialect) {
        this.connections = connections;
        this.dialect = dialect;
        this.enabled = GroupStatement.suits(dialect) && connections.areAlikeOnEveryThread();
    }

    /** A claim's write in a transaction is left to that. */
    Result writeFor(Claim claim, String sql, Object... parameters) {
        return claim.joined() ? Result.LEFT : write(sql, parameters);
    }

    Result write(String sql, Object... parameters) {
        return enabled
                ? lanes.computeIfAbsent(
                                new Route(sql, Connections.mayHoldOne()),
                                route -> new Lane(new GroupStatement(dialect, sql)))
                        .write(parameters)
                : Result.LEFT;
    }

    private static final class Group {
        final List<Object[]> writes = new ArrayList<>();
        final CompletableFuture<IntFunction<Result>> results = new CompletableFuture<>();
    }

    private final class Lane {
        private final GroupStatement statement;
        private final Semaphore flights = new Semaphore(1);
        private @Nullable Group gathering;

        Lane(GroupStatement statement) {
            this.statement = statement;
        }

        Result write(Object[] parameters) {
            Group group;
            int place;
            synchronized (this) {
                if (gathering == null || gathering.writes.size() == MAX_GROUP) {
                    gathering = new Group();
                }
                group = gathering;
                place = group.writes.size();
                group.writes.add(parameters);
            }
            if (place == 0) {
                lead(group);
            }
            return group.results.join().apply(place);
        }

        private void lead(Group group) {
            boolean permitted = awaitTurn();
            try {
                int[] counts = connections.run(false, connection -> statement.run(connection, close(group)));
                group.results.complete(place -> counts[place] > 0 ? Result.WRITTEN : Result.NO_ROW);
            } catch (RuntimeException | Error e) {
                close(group);
                // One write that the database turns down, or that would have to wait, must not fail the others.
                group.results.complete(
                        GroupStatement.wasRolledBack(e.getCause())
                                ? place -> Result.LEFT
                                : place -> {
                                    throw new IdemException.StoreUnavailable(String.valueOf(e.getMessage()), e);
                                });
            } finally {
                flights.release(permitted ? 1 : 0);
            }
        }

        private boolean awaitTurn() {
            try {
                return flights.tryAcquire(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                return false;
            }
        }

        private synchronized List<Object[]> close(Group group) {
            if (group.equals(gathering)) {
                gathering = null;
            }
            return group.writes;
        }
    }
}
