package dev.idem.redis.internal;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Groups the commands that arrive while a script call is in flight into the next call. There is no timer, so a lone
 * command is sent at once. With shards each command is a call of its own, since a script's keys must share a shard.
 *
 * <p>Design: a command is queued, then in flight, then done. The batcher has no thread. A batch is sent by a caller that
 * finds room for one, or by the client's thread that finishes the previous call. That thread leaves the queue alone if the
 * caller of its first command has promised to flush, because batches grow larger that way. {@code queue} and {@code
 * inFlight} change only under the lock; sending, and completing a sent command, happen outside it.
 */
public final class CommandBatcher {
    private static final int MAX_QUEUED = 10_000;
    private static final int MAX_BATCH = 1024;
    private static final int MAX_BATCH_BYTES = 1 << 20;
    private static final int MAX_IN_FLIGHT_WITH_SHARDS = 256;
    private static final int MAX_BYTES_IN_FLIGHT = 16 << 20;

    /** Returns a future of the replies for each call. It must neither block nor throw, and each future must complete. */
    public interface Sender {
        List<CompletableFuture<List<Object>>> send(List<ScriptCall> calls);
    }

    private final Sender sender;
    private final int maxBatch;
    private final int maxInFlight;
    private final ReentrantLock lock = new ReentrantLock();
    private final Deque<RedisCommand> queue = new ArrayDeque<>();
    private final AtomicInteger inFlight = new AtomicInteger();
    private final AtomicInteger bytesInFlight = new AtomicInteger();

    public CommandBatcher(boolean sharded, Sender sender) {
        this(sharded ? 1 : MAX_BATCH, sharded ? MAX_IN_FLIGHT_WITH_SHARDS : 1, sender);
    }

    public CommandBatcher(int maxBatch, int maxInFlight, Sender sender) {
        this.sender = sender;
        this.maxBatch = maxBatch;
        this.maxInFlight = maxInFlight;
    }

    /**
     * Queues the commands next to each other, and sends them if there is room.
     *
     * @param callerWillFlush true to send nothing yet, so that other threads can add to the batch. The caller then calls
     *     {@link #flushIfIdle} for the first command as often as it likes, and must end with {@link #handOff}.
     */
    public void submit(List<RedisCommand> commands, boolean callerWillFlush) {
        List<List<RedisCommand>> batches;
        lock.lock();
        try {
            // While a call hangs, the commands of callers that have given up would otherwise keep their payloads here.
            while (!queue.isEmpty() && queue.getFirst().isDone()) {
                queue.removeFirst();
            }
            if (queue.size() >= MAX_QUEUED) {
                Exception full = new RejectedExecutionException("Too many commands are waiting");
                commands.forEach(command -> command.completeExceptionally(full));
                return;
            }
            commands.get(0).callerWillFlush = callerWillFlush;
            queue.addAll(commands);
            batches = callerWillFlush ? List.of() : drainQueue();
        } finally {
            lock.unlock();
        }
        send(batches);
    }

    /** Returns the number of commands that wait to be sent. */
    public int queued() {
        lock.lock();
        try {
            return queue.size();
        } finally {
            lock.unlock();
        }
    }

    void flushIfIdle(RedisCommand command) {
        if (command.callerWillFlush && inFlight.get() < maxInFlight) {
            send(nextBatches(0));
        }
    }

    /** Ends the caller's promise to flush. The command is sent now, or else when a call in flight finishes. */
    void handOff(RedisCommand command) {
        if (command.callerWillFlush) {
            command.callerWillFlush = false;
            send(nextBatches(0));
        }
    }

    private List<List<RedisCommand>> nextBatches(int finishedCalls) {
        lock.lock();
        try {
            inFlight.addAndGet(-finishedCalls);
            RedisCommand first = queue.peek();
            return finishedCalls > 0 && first != null && first.callerWillFlush ? List.of() : drainQueue();
        } finally {
            lock.unlock();
        }
    }

    private List<List<RedisCommand>> drainQueue() {
        List<List<RedisCommand>> batches = new ArrayList<>(0);
        while (inFlight.get() < maxInFlight && bytesInFlight.get() < MAX_BYTES_IN_FLIGHT && !queue.isEmpty()) {
            List<RedisCommand> batch = new ArrayList<>(Math.min(queue.size(), maxBatch));
            for (int bytes = 0; !queue.isEmpty() && batch.size() < maxBatch && bytes < MAX_BATCH_BYTES; ) {
                RedisCommand next = queue.remove();
                next.callerWillFlush = false;
                if (!next.isDone()) { // A caller that has timed out cancels its commands.
                    batch.add(next);
                    bytes += next.payload.length;
                }
            }
            if (!batch.isEmpty()) {
                batches.add(batch);
                inFlight.incrementAndGet();
                bytesInFlight.addAndGet(bytesOf(batch));
            }
        }
        return batches;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands every outcome to the commands' own futures.
    private void send(List<List<RedisCommand>> first) {
        // A loop, because a sender that fails at once would otherwise recurse through the whole queue.
        for (List<List<RedisCommand>> batches = first; !batches.isEmpty(); ) {
            List<ScriptCall> calls = new ArrayList<>(batches.size());
            batches.forEach(batch -> calls.add(ScriptCall.of(batch)));
            List<CompletableFuture<List<Object>>> results = sender.send(calls);
            int finishedCalls = 0;
            for (int i = 0; i < batches.size(); i++) {
                List<RedisCommand> batch = batches.get(i);
                boolean finishedAtOnce = results.get(i).isDone();
                finishedCalls += finishedAtOnce ? 1 : 0;
                results.get(i).whenComplete((replies, failure) -> {
                    bytesInFlight.addAndGet(-bytesOf(batch));
                    requeueDeferred(batch, replies);
                    if (!finishedAtOnce) {
                        // Send the next call first, so that Redis works while this batch's callers are woken.
                        send(nextBatches(1));
                    }
                    deliver(batch, replies, failure);
                });
            }
            batches = finishedCalls == 0 ? List.of() : nextBatches(finishedCalls);
        }
    }

    /** Puts the commands that the script had no room for back at the head of the queue, in their order. */
    private void requeueDeferred(List<RedisCommand> batch, @Nullable List<Object> replies) {
        if (replies == null || replies.size() != batch.size() || !replies.contains(ScriptCall.LATER)) {
            return;
        }
        lock.lock();
        try {
            for (int i = batch.size() - 1; i >= 0; i--) {
                if (ScriptCall.LATER.equals(replies.get(i))) {
                    queue.addFirst(batch.get(i));
                }
            }
        } finally {
            lock.unlock();
        }
    }

    private static int bytesOf(List<RedisCommand> batch) {
        int bytes = 0;
        for (RedisCommand command : batch) {
            bytes += command.payload.length;
        }
        return bytes;
    }

    private static void deliver(List<RedisCommand> batch, @Nullable List<Object> replies, @Nullable Throwable failure) {
        for (int i = 0; i < batch.size(); i++) {
            if (replies == null || replies.size() != batch.size()) {
                batch.get(i).completeExceptionally(failure != null ? failure : new IOException("A reply is missing"));
            } else if (!ScriptCall.LATER.equals(replies.get(i))) {
                batch.get(i).complete(replies.get(i));
            }
        }
    }
}
