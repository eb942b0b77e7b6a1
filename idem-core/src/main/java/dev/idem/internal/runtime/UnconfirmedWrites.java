package dev.idem.internal.runtime;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The writes that are on their way to a store while no caller waits for them. They are bounded, since each holds its result in
 * memory, and since a crash can leave the key of each in doubt.
 *
 * <p>Design note. A write takes its room before it is sent, and keeps it until the store has confirmed it, or a worker has dealt
 * with its failure. The store's answer may come on a thread that must not block, such as an event loop.
 */
public final class UnconfirmedWrites {
    private static final Logger LOG = System.getLogger(UnconfirmedWrites.class.getName());

    /** A write counts once more for each so many bytes. */
    private static final int BYTES_PER_PERMIT = 64 << 10;

    private record Write(CompletableFuture<Boolean> answer, long sentAt, CompletableFuture<Boolean> ended) {}

    private final Set<Write> open = ConcurrentHashMap.newKeySet();
    private final Semaphore room;
    private final long timeoutNanos;
    private final Scheduler scheduler;
    private volatile boolean closed;

    public UnconfirmedWrites(int limit, Duration timeout, Scheduler scheduler) {
        this.room = new Semaphore(limit);
        this.timeoutNanos = TimeUnit.NANOSECONDS.convert(timeout);
        this.scheduler = scheduler;
    }

    /**
     * Sends a write if there is room for it. If this returns true, exactly one of the two actions will run.
     *
     * @param write returns the store's answer, or null if it has sent nothing
     * @param whenConfirmed runs if the answer is true, and must not block
     * @param otherwise runs on a worker after any other answer, a failure or the timeout
     */
    public boolean trySend(
            int bytes,
            Supplier<@Nullable CompletableFuture<Boolean>> write,
            Runnable whenConfirmed,
            Runnable otherwise) {
        int permits = 1 + bytes / BYTES_PER_PERMIT;
        if (closed || !room.tryAcquire(permits)) {
            return false;
        }
        CompletableFuture<Boolean> answer = null;
        try {
            answer = write.get();
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "A write could not be started, so its caller will make it and wait", e);
        } finally {
            if (answer == null) {
                room.release(permits);
            }
        }
        if (answer == null) {
            return false;
        }
        Write sent = new Write(answer, scheduler.nanoTime(), new CompletableFuture<>());
        open.add(sent);
        CompletableFuture<?> unused = answer.whenComplete((held, failure) -> {
            if (Boolean.TRUE.equals(held)) {
                end(sent, permits, whenConfirmed);
            } else {
                scheduler.threads(Pool.WORKER).execute(() -> end(sent, permits, otherwise));
            }
        });
        return true;
    }

    private void end(Write write, int permits, Runnable action) {
        try {
            action.run();
        } finally {
            open.remove(write);
            room.release(permits);
            write.ended.complete(true);
        }
    }

    public int size() {
        return open.size();
    }

    /** Stops waiting for the answers that are overdue, as those on a connection that hangs are. */
    public void cancelOverdue() {
        long now = scheduler.nanoTime();
        for (Write write : open) {
            if (now - write.sentAt >= timeoutNanos) {
                write.answer.cancel(false);
            }
        }
    }

    /** Waits for the writes that have been sent so far, for at most twice the timeout: once for an answer, and once for a second try. */
    public void await() {
        List<Write> sent = List.copyOf(open);
        if (!awaitEnd(sent)) {
            sent.forEach(write -> write.answer.cancel(false));
            boolean unused = awaitEnd(sent);
        }
    }

    /** Waits as {@link #await} does. Later callers make their own writes, since nothing would wait for them at the end. */
    public void close() {
        closed = true;
        await();
    }

    /** An interrupt does not end this wait, since a thread is often interrupted just before it closes Idem. */
    private boolean awaitEnd(List<Write> writes) {
        return CompletableFuture.allOf(writes.stream().map(Write::ended).toArray(CompletableFuture<?>[]::new))
                .thenApply(all -> true)
                .completeOnTimeout(false, timeoutNanos, TimeUnit.NANOSECONDS)
                .join();
    }
}
