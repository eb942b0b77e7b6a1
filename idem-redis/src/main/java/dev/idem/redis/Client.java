package dev.idem.redis;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Runs the script through one Redis client. No method blocks, and each future completes in bounded time. */
interface Client {

    CompletableFuture<List<Object>> run(Script script);

    /** Runs scripts that may be for different nodes. */
    default List<CompletableFuture<List<Object>>> runAll(List<Script> scripts) {
        return each(scripts, this::run);
    }

    /** Runs the script and then WAIT on the same connection, and fails unless a replica has the writes. */
    CompletableFuture<List<Object>> runReplicated(Script script, long waitMillis);

    void close();

    /** Starts each script, and turns what that throws into its outcome. */
    static List<CompletableFuture<List<Object>>> each(
            List<Script> scripts, Function<Script, CompletableFuture<List<Object>>> start) {
        List<CompletableFuture<List<Object>>> flights = new ArrayList<>(scripts.size());
        for (Script script : scripts) {
            try {
                flights.add(start.apply(script));
            } catch (RuntimeException e) {
                flights.add(CompletableFuture.failedFuture(e));
            }
        }
        return flights;
    }

    static List<Object> requireReplica(List<Object> replies, long replicas) {
        if (replicas < 1) {
            throw new IllegalStateException("No replica confirmed the claim in time");
        }
        return replies;
    }
}
