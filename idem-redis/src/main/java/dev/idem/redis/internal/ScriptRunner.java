package dev.idem.redis.internal;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Runs {@code records.lua} through one client library. Running never blocks, and each future ends in bounded time. */
public interface ScriptRunner {

    /** {@code WAIT} worked, and no replica confirmed the writes in time. */
    final class Unconfirmed extends RuntimeException {
        private static final long serialVersionUID = 1L;

        public Unconfirmed() {
            super("WAIT timed out");
        }
    }

    /** Returns a future of the replies for each call. The calls may be for different shards. */
    List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls);

    /** Like {@link #run}, for code on a {@link #sendingThread}. It may block that thread until a lone call has ended. */
    default List<CompletableFuture<List<Object>>> runHere(List<ScriptCall> calls) {
        return run(calls);
    }

    /** Runs a task where calls are sent from, so that no further switch between threads comes before the socket. */
    CommandBatcher.SendingThread sendingThread();

    /** Returns how many calls to one server are worth having in flight. */
    int maxCallsInFlight();

    /** Runs the call and then {@code WAIT} on the same connection, and fails unless a replica has the writes. */
    CompletableFuture<List<Object>> runAndWaitForReplica(ScriptCall call, long waitMillis);

    /** Gives back the connections that the runner holds between calls, if any. */
    default void close() {}

    /** Starts each call. One that throws gets a failed future, and the others still start. */
    static List<CompletableFuture<List<Object>>> startEach(
            List<ScriptCall> calls, Function<ScriptCall, CompletableFuture<List<Object>>> start) {
        List<CompletableFuture<List<Object>>> results = new ArrayList<>(calls.size());
        for (ScriptCall call : calls) {
            try {
                results.add(start.apply(call));
            } catch (RuntimeException e) {
                results.add(CompletableFuture.failedFuture(e));
            }
        }
        return results;
    }

    @SuppressWarnings("unchecked") // The script always returns a list.
    static List<Object> requireReplica(Object replies, long confirmedReplicas) {
        if (confirmedReplicas < 1) {
            throw new Unconfirmed();
        }
        return (List<Object>) replies;
    }
}
