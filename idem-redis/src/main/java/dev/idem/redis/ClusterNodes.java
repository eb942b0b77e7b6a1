package dev.idem.redis;

import java.util.List;
import java.util.stream.StreamSupport;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisClusterNode;

/** Chooses the nodes of a Cluster that hold Idem's records. */
final class ClusterNodes {

    private ClusterNodes() {}

    /**
     * Returns the live primaries that serve slots. A primary has no slots when it has just joined the Cluster, or has just been
     * replaced in a failover. Jedis has no connection to such a node, and fails each command that is sent there.
     */
    static List<RedisClusterNode> primaries(RedisClusterConnection cluster) {
        return StreamSupport.stream(cluster.clusterGetNodes().spliterator(), false)
                .filter(node -> node.isMaster() && !node.isMarkedAsFail())
                .filter(node -> !node.getSlotRange().getSlots().isEmpty())
                .toList();
    }
}
