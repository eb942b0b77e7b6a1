package dev.idem.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Properties;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisClusterNode;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * Reads {@code INFO} in whichever way is allowed. Some services forbid it inside scripts. Some proxies close a connection
 * that sends it outside one, and that connection may be the application's, so the script comes first.
 */
final class ServerInfo {
    private static final System.Logger LOG = System.getLogger(ServerInfo.class.getName());

    private final RedisConnectionFactory factory;
    private final DirectCalls calls;
    private final List<byte[]> shardKeys;
    private volatile boolean commandIsRefused;

    /** @param shardKeys one key of each shard to ask through the script; none to leave it to the client to ask them all */
    ServerInfo(RedisConnectionFactory factory, DirectCalls calls, List<byte[]> shardKeys) {
        this.factory = factory;
        this.calls = calls;
        this.shardKeys = shardKeys;
    }

    /** Returns the section's fields, or none if {@code INFO} is refused. A name may begin with a prefix for its shard. */
    Properties read(String section) {
        Properties fields = new Properties();
        for (int shard = 0; shard < shardKeys.size(); shard++) {
            Object reply = calls.alone(RedisCommand.ask(Operation.INFO, shardKeys.get(shard), section));
            if (reply instanceof byte[] text && !ScriptCall.isError(text)) {
                String prefix = shard + ".";
                new String(text, UTF_8)
                        .lines()
                        .map(line -> line.split(":", 2))
                        .filter(field -> field.length == 2)
                        .forEach(field -> fields.setProperty(prefix + field[0], field[1]));
            }
        }
        return fields.isEmpty() && !commandIsRefused
                ? calls.unlessRefused(() -> readByCommand(section), this::giveUp)
                : fields;
    }

    private Properties readByCommand(String section) {
        try (RedisConnection connection = factory.getConnection()) {
            if (!(connection instanceof RedisClusterConnection cluster)) {
                return requireNonNull(connection.serverCommands().info(section));
            }
            Properties fields = new Properties();
            for (RedisClusterNode node : ClusterNodes.primaries(cluster)) {
                cluster.serverCommands()
                        .info(node, section)
                        .forEach((name, value) -> fields.put(node.asString() + "." + name, value));
            }
            return fields;
        }
    }

    private Properties giveUp(RuntimeException refusal) {
        commandIsRefused = true;
        LOG.log(
                Level.WARNING,
                "Redis refuses INFO, so Idem cannot see whether it evicts keys: " + RedisErrors.textOf(refusal));
        return new Properties();
    }
}
