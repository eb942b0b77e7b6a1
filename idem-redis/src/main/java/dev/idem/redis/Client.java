package dev.idem.redis;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Runs the script through one Redis client. Neither method blocks, and each future completes in bounded time. */
interface Client {

    CompletableFuture<List<Object>> run(Script script);

    /** Runs the script and then WAIT on the same connection, and fails unless a replica has the writes. */
    CompletableFuture<List<Object>> runReplicated(Script script, long waitMillis);

    void close();

    static List<Object> requireReplica(List<Object> replies, long replicas) {
        if (replicas < 1) {
            throw new IllegalStateException("No replica confirmed the claim in time");
        }
        return replies;
    }
}
