package dev.idem.redis.internal;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Runs the script in pipelines, on connections of its own. Renewals have one to themselves, so that they wait for no other call and for no pool. */
public interface PipelineRunner {

    /** Sends each call without waiting for the reply to another, and never blocks. They may be for different shards. */
    List<CompletableFuture<List<Object>>> run(List<ScriptCall> calls);

    /** Says that the last calls were not all answered in time, so that the next ones do not go where those hang. */
    void giveUp();

    /**
     * Returns a value that stands for the primary that has the key, if the client knows it. It asks no server, and
     * may be called only on a Cluster.
     */
    Optional<Object> nodeOf(byte[] key);

    void close();
}
