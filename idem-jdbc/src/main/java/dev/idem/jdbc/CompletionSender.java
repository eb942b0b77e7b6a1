package dev.idem.jdbc;

import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Sends the completions for which no caller waits, in groups, on the store's own threads. They use the side pool, so a busy
 * application pool cannot hold them up, and they reach their place without the caller's route.
 *
 * <p>Design note. As a rule one group is on its way while the next gathers. If a group hangs, the next goes after a short wait,
 * on another connection. A table has few leaders at a time. Once all of them hang, it takes no completion, and each caller writes
 * its own. A group never waits long for a locked row. It gives an answer other than true, and the engine then writes each alone.
 */
final class CompletionSender {

    /** The side pool has four connections, so the completions of one table never take them all. */
    private static final int MAX_LEADERS = 3;

    private static final Duration MAX_WAIT = Duration.ofMillis(20);

    private final Database database;
    private final Dialect dialect;
    private final Executor threads;
    private final Semaphore leaders = new Semaphore(MAX_LEADERS);
    private final WriteQueue<Parameters, Boolean> queue = new WriteQueue<>(MAX_WAIT, this::write);

    CompletionSender(Database database, Executor threads) {
        this.database = database;
        this.dialect = database.dialect;
        this.threads = threads;
    }

    /** Returns null if the completion is not on its way. */
    @Nullable
    CompletableFuture<Boolean> send(Claim claim, byte[] result) {
        if (!dialect.has(Dialect.Feature.GROUP_COMPLETION)) {
            return null;
        }
        CompletableFuture<Boolean> answer =
                queue.add(dialect.parameters(claim).with("result", result), this::startLeader);
        return answer.isCompletedExceptionally() ? null : answer;
    }

    private List<Boolean> write(Supplier<List<Parameters>> group) {
        try {
            int[] counts = database.onSidePool(
                    on -> dialect.writeGroup(on, RecordSql.COMPLETE, group.get().toArray(Parameters[]::new)));
            return Arrays.stream(counts).mapToObj(count -> count > 0).toList();
        } finally {
            // Before the answers, since a caller that has its answer may send the next completion at once.
            leaders.release();
        }
    }

    private void startLeader(Runnable leader) {
        if (!leaders.tryAcquire()) {
            throw new RejectedExecutionException("Earlier completions still wait for the database");
        }
        try {
            threads.execute(leader);
        } catch (RejectedExecutionException e) {
            leaders.release();
            throw e;
        }
    }
}
