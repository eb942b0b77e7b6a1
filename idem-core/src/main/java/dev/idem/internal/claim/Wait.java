package dev.idem.internal.claim;

import dev.idem.Work;
import dev.idem.internal.runtime.Pool;
import dev.idem.internal.support.Backoff;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * One call's time to wait, and its slot among the {@link Waiters}. Each method that waits refuses the call, as still in
 * progress or locked, when the time is up or there is no room. One thread at a time uses it.
 */
final class Wait {

    /**
     * How long a call goes on with no time to wait and no slot, for what takes only a moment on a healthy store: the answer
     * to a read or to another call's first poll, or a purge or a gap lock that looks like a holder.
     */
    private static final long GRACE = TimeUnit.MILLISECONDS.toNanos(200);

    private static final Backoff PAUSES = new Backoff(Duration.ofMillis(2), Duration.ofMillis(100));

    /** Waits for something, and returns false if that has not come within the time. */
    interface Timed {
        boolean await(long nanos) throws InterruptedException;
    }

    final long since;

    private final ClaimContext context;
    private final Store store;
    private final ClaimRequest request;
    private @Nullable RecordId slot;
    private int pauses;

    Wait(ClaimContext context, Store store, ClaimRequest request) {
        this.context = context;
        this.store = store;
        this.request = request;
        this.since = context.scheduler().nanoTime();
    }

    void until(Timed event) {
        long left = nanosLeft();
        if (left <= 0 || !takeSlot() || !uninterrupted(() -> event.await(left))) {
            throw request.stillHeld();
        }
    }

    /** Waits for the answer to a poll that another call began at the given time. */
    void untilAnswered(long askedAt, Timed answer) {
        if (!uninterrupted(() -> answer.await(graceLeft(askedAt)))) {
            until(answer);
        }
    }

    /** Sleeps between two polls. If the last one saw no holder, the call may do so for a moment even if it must not wait. */
    void pause(boolean holderSeen) {
        Timed sleep = nanos -> {
            context.scheduler().sleep(Math.min(nanos, PAUSES.pause(pauses++).toNanos()));
            return true;
        };
        long grace = holderSeen ? 0 : graceLeft(since);
        if (grace > 0) {
            uninterrupted(() -> sleep.await(grace));
        } else {
            until(sleep);
        }
    }

    /** Asks the store on another thread, since this one could not give up in time if the store hung. */
    boolean isRunning(Digest id) {
        try {
            return CompletableFuture.supplyAsync(
                            () -> store.isRunning(id), context.scheduler().threads(Pool.CALL))
                    .get(Math.max(nanosLeft(), GRACE), TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw e.getCause() instanceof RuntimeException failure ? failure : new IllegalStateException(e.getCause());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw request.stillHeld();
        } catch (TimeoutException | RejectedExecutionException e) {
            throw request.stillHeld();
        }
    }

    /** Has the store answer a read, before a call that has waited sends a claim that could outlast its time. */
    void untilStoreAnswers(Digest id) {
        boolean unused = isRunning(id);
    }

    /** Gives up the slot, if the call has taken one. */
    void end() {
        if (slot != null) {
            context.waiters().leave(slot);
            slot = null;
        }
    }

    /** Returns whether the call has a slot now. It takes one only if it has none yet. */
    private boolean takeSlot() {
        if (slot == null) {
            RecordId key = new RecordId(store, request.claims().get(0).id());
            slot = context.waiters().enter(key) ? key : null;
        }
        return slot != null;
    }

    private long nanosLeft() {
        long limit = Math.min(TimeUnit.NANOSECONDS.convert(request.waitFor()), Long.MAX_VALUE / 2);
        return limit - (context.scheduler().nanoTime() - since);
    }

    private long graceLeft(long from) {
        return GRACE - (context.scheduler().nanoTime() - from);
    }

    private boolean uninterrupted(Work<Boolean, InterruptedException> wait) {
        try {
            return Boolean.TRUE.equals(wait.call());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw request.stillHeld();
        }
    }
}
