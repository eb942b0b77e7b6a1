package dev.idem.redis.internal;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Groups commands into script calls, and keeps many calls in flight. A batch is whatever has been queued by the time that the
 * sending thread gets to it. So a lone command goes at once, and batches grow as that thread gets busy.
 *
 * <p>Design: a command is queued, then in flight, then done. Whoever queues a command or finishes a call asks the sending thread
 * for a flush, unless one is due already or there is no room for a call. All fields change only under the lock; sending, and
 * completing a sent command, happen outside it.
 */
public final class CommandBatcher {
    public static final int MAX_BATCH = 1024;

    private static final int MAX_QUEUED = 10_000;
    private static final int MAX_BATCH_BYTES = 1 << 20;
    private static final int MAX_BYTES_IN_FLIGHT = 16 << 20;

    /** An event loop that is delivering replies stops for a flush once more than one in so many open commands are queued. */
    private static final int EARLY_FLUSH_AT_ONE_IN = 4;

    /** Where the sender runs. It may block there only if this is a pool with threads to spare. */
    public interface SendingThread extends Executor {
        /** Returns whether this is one event loop, which is running the present code and so can run no flush meanwhile. */
        default boolean isCurrentEventLoop() {
            return false;
        }
    }

    /** Returns a future of the replies for each call. It must not throw, and each future must complete. */
    public interface Sender {
        List<CompletableFuture<List<Object>>> send(List<ScriptCall> calls);
    }

    private final int maxBatch;
    private final int maxInFlight;
    private final SendingThread sendingThread;
    private final Sender sender;
    private final ReentrantLock lock = new ReentrantLock();
    private final Deque<RedisCommand> queue = new ArrayDeque<>();
    private int inFlight;
    private int commandsInFlight;
    private int bytesInFlight;
    private boolean flushIsDue;
    private volatile int queued;

    public CommandBatcher(int maxBatch, int maxInFlight, SendingThread sendingThread, Sender sender) {
        this.maxBatch = maxBatch;
        this.maxInFlight = maxInFlight;
        this.sendingThread = sendingThread;
        this.sender = sender;
    }

    /** Queues the commands next to each other. */
    public void submit(List<RedisCommand> commands) {
        boolean full;
        boolean flush;
        lock.lock();
        try {
            // While calls hang, the commands of callers that have given up would otherwise keep their payloads here.
            while (!queue.isEmpty() && queue.getFirst().isDone()) {
                queue.removeFirst();
            }
            full = queue.size() >= MAX_QUEUED;
            if (!full) {
                queue.addAll(commands);
            }
            flush = makeFlushDue();
        } finally {
            unlock();
        }
        if (full) {
            fail(commands, new RejectedExecutionException("Too many commands are waiting"));
        }
        if (flush) {
            askForFlush();
        }
    }

    /** Returns the number of commands that wait to be sent. */
    public int queued() {
        return queued;
    }

    /** Returns true if the caller has to ask for a flush. */
    private boolean makeFlushDue() {
        boolean due = !flushIsDue && canSend();
        flushIsDue |= due;
        return due;
    }

    private boolean canSend() {
        return inFlight < maxInFlight && bytesInFlight < MAX_BYTES_IN_FLIGHT && !queue.isEmpty();
    }

    private void askForFlush() {
        try {
            sendingThread.execute(() -> flush(sender));
        } catch (RejectedExecutionException stopped) {
            flush(calls -> ScriptRunner.startEach(calls, call -> CompletableFuture.failedFuture(stopped)));
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback hands every outcome to the commands' own futures.
    private void flush(Sender through) {
        // A loop, because calls that have ended when the sender returns would otherwise recurse through the whole
        // queue.
        for (boolean due = true; due; ) {
            due = false;
            List<ScriptCall> calls = new ArrayList<>(1);
            takeBatches().forEach(batch -> calls.add(new ScriptCall(batch)));
            List<CompletableFuture<List<Object>>> results = calls.isEmpty() ? List.of() : through.send(calls);
            for (int i = 0; i < calls.size(); i++) {
                List<RedisCommand> batch = calls.get(i).commands();
                CompletableFuture<List<Object>> result = results.get(i);
                if (result.isDone()) {
                    due |= result.handle((replies, failure) -> finish(batch, replies, failure))
                            .join();
                } else {
                    result.whenComplete((replies, failure) -> {
                        if (finish(batch, replies, failure)) {
                            askForFlush();
                        }
                    });
                }
            }
        }
    }

    private List<List<RedisCommand>> takeBatches() {
        List<List<RedisCommand>> batches = new ArrayList<>(1);
        lock.lock();
        try {
            flushIsDue = false;
            while (canSend()) {
                List<RedisCommand> batch = new ArrayList<>(Math.min(queue.size(), maxBatch));
                int bytes = 0;
                while (!queue.isEmpty() && batch.size() < maxBatch && bytes < MAX_BATCH_BYTES) {
                    RedisCommand next = queue.remove();
                    if (!next.isDone()) { // A caller that has timed out cancels its commands.
                        batch.add(next);
                        bytes += next.payload.length;
                    }
                }
                if (!batch.isEmpty()) {
                    batches.add(batch);
                    inFlight++;
                    commandsInFlight += batch.size();
                    bytesInFlight += bytes;
                }
            }
            return batches;
        } finally {
            unlock();
        }
    }

    /** Ends a call. Returns true if the caller has to flush, or to ask for that. */
    private boolean finish(List<RedisCommand> batch, @Nullable List<Object> given, @Nullable Throwable failure) {
        List<Object> replies = given != null && given.size() == batch.size() ? given : null;
        boolean flush;
        int earlyFlushAbove;
        lock.lock();
        try {
            earlyFlushAbove = (commandsInFlight + queue.size()) / EARLY_FLUSH_AT_ONE_IN;
            inFlight--;
            commandsInFlight -= batch.size();
            // The commands that the script had no room for go back to the head of the queue, in their order.
            for (int i = batch.size() - 1; i >= 0; i--) {
                bytesInFlight -= batch.get(i).payload.length;
                if (replies != null && ScriptCall.LATER.equals(replies.get(i))) {
                    queue.addFirst(batch.get(i));
                }
            }
            flush = makeFlushDue();
        } finally {
            unlock();
        }
        if (replies == null) {
            fail(batch, failure != null ? failure : new IOException("A reply is missing"));
        } else {
            deliver(batch, replies, earlyFlushAbove);
        }
        return flush;
    }

    /**
     * The callers that are woken first soon queue their next commands. If those waited until all had been woken, the callers would
     * travel as one crowd, and Redis and this JVM would each be idle while the other worked.
     */
    private void deliver(List<RedisCommand> batch, List<Object> replies, int earlyFlushAbove) {
        for (int i = 0; i < batch.size(); i++) {
            if (!ScriptCall.LATER.equals(replies.get(i))) {
                batch.get(i).complete(replies.get(i));
            }
            if (queued > earlyFlushAbove && sendingThread.isCurrentEventLoop()) {
                flush(sender);
            }
        }
    }

    private static void fail(List<RedisCommand> commands, Throwable failure) {
        commands.forEach(command -> command.completeExceptionally(failure));
    }

    private void unlock() {
        queued = queue.size();
        lock.unlock();
    }
}
