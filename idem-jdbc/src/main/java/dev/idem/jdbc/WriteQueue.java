package dev.idem.jdbc;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Gathers concurrent writes of one kind into groups, each of which is sent as one. A lone write waits for nothing.
 *
 * <p>Design note. At most one group is <em>open</em>. Any thread may add its write to that group, under this object's monitor.
 * The first write gives the group a <em>leader</em>. The leader waits for a turn and for a connection, and then makes the group
 * <em>closed</em>; a full group is closed by the next writer. Only the leader sends the writes and makes the group
 * <em>finished</em>, by completing the future that has its answers.
 *
 * @param <W> a write
 * @param <A> the answer to one
 */
final class WriteQueue<W, A> {

    private static final int MAX_GROUP_SIZE = 64;

    /** Sends one group, and returns an answer for each write. */
    interface Sender<W, A> {
        /** The group grows until it is asked for, so ask only once there is a connection. */
        List<A> send(Supplier<List<W>> group);
    }

    private record Group<W, A>(List<W> writes, CompletableFuture<List<A>> answers) {}

    private final Semaphore turn = new Semaphore(1);
    private final long maxWaitNanos;
    private final Sender<W, A> sender;
    private @Nullable Group<W, A> open;

    /** @param maxWait how long a leader waits for the group before its own, so that a slow commit or a hung connection stops no other */
    WriteQueue(Duration maxWait, Sender<W, A> sender) {
        this.maxWaitNanos = maxWait.toNanos();
        this.sender = sender;
    }

    /** @param leaders runs the leader, if this write begins a group. If it refuses, that group fails unsent. */
    CompletableFuture<A> add(W write, Executor leaders) {
        Group<W, A> group;
        int index;
        synchronized (this) {
            if (open == null || open.writes.size() == MAX_GROUP_SIZE) {
                open = new Group<>(new ArrayList<>(), new CompletableFuture<>());
            }
            group = open;
            index = group.writes.size();
            group.writes.add(write);
        }
        if (index == 0) {
            try {
                leaders.execute(() -> lead(group));
            } catch (RejectedExecutionException e) {
                fail(group, e);
            }
        }
        return group.answers.thenApply(all -> all.get(index));
    }

    private void lead(Group<W, A> group) {
        boolean hasTurn = awaitTurn();
        List<A> answers;
        try {
            answers = sender.send(() -> close(group));
        } catch (RuntimeException | Error e) {
            fail(group, e);
            return;
        } finally {
            turn.release(hasTurn ? 1 : 0);
        }
        group.answers.complete(answers);
    }

    private boolean awaitTurn() {
        try {
            return turn.tryAcquire(maxWaitNanos, TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    private void fail(Group<W, A> group, Throwable failure) {
        close(group);
        group.answers.completeExceptionally(failure);
    }

    private synchronized List<W> close(Group<W, A> group) {
        if (group.equals(open)) {
            open = null;
        }
        return group.writes;
    }
}
