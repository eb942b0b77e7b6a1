package dev.idem.redis;

import java.util.List;

/**
 * A Redis deployment as {@link RedisTrial} found it: the runner for its client library, and the batchers that feed it.
 *
 * @param shardKeys one key of each server behind the address; none for a Cluster, or a service that checks slots
 * @param replicatingBatcher for commands that wait for a replica, so that they do not hold up the others
 */
record RedisSession(
        ScriptRunner runner,
        List<byte[]> shardKeys,
        ReplicaProbe replicaProbe,
        CommandBatcher batcher,
        CommandBatcher replicatingBatcher) {

    static RedisSession of(ScriptRunner runner, List<byte[]> shardKeys, ReplicaProbe replicaProbe, long waitMillis) {
        boolean sharded = shardKeys.size() != 1;
        CommandBatcher.Sender replicating =
                calls -> ScriptRunner.startEach(calls, call -> runner.runAndWaitForReplica(call, waitMillis));
        return new RedisSession(
                runner,
                shardKeys,
                replicaProbe,
                new CommandBatcher(sharded, runner::run),
                new CommandBatcher(sharded, replicating));
    }

    void close() {
        runner.close();
    }
}
