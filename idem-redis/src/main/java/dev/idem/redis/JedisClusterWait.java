package dev.idem.redis;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.util.List;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;
import org.springframework.util.ReflectionUtils;

/** WAIT on a Cluster through Jedis, for which Spring has no way to stay on one node's connection. */
final class JedisClusterWait {

    private JedisClusterWait() {}

    @SuppressWarnings("unchecked")
    static List<Object> run(Object cluster, Script script, long waitMillis) {
        // By name, because the cluster client's class differs between the versions that Boot 3 and 4 bring.
        Method fromSlot =
                requireNonNull(ReflectionUtils.findMethod(cluster.getClass(), "getConnectionFromSlot", int.class));
        int slot = ClusterSlotHashUtil.calculateSlot(script.keys()[0]);
        try (redis.clients.jedis.Connection connection = requireNonNull(
                (redis.clients.jedis.Connection) ReflectionUtils.invokeMethod(fromSlot, cluster, slot))) {
            redis.clients.jedis.Jedis node = new redis.clients.jedis.Jedis(connection);
            Object replies = node.eval(Script.BYTES, script.keys().length, script.keysAndSteps());
            return Client.requireReplica((List<Object>) replies, node.waitReplicas(1, waitMillis));
        }
    }
}
