package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import java.lang.System.Logger.Level;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/**
 * A Redis deployment that has been reached and checked: the runner for its client library, and the batchers that feed it.
 *
 * @param replicatingBatcher for commands that wait for a replica, so that they do not hold up the others
 */
record RedisSession(ScriptRunner runner, CommandBatcher batcher, CommandBatcher replicatingBatcher) {
    private static final System.Logger LOG = System.getLogger(RedisSession.class.getName());
    private static final String LETTUCE = "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory";
    private static final String POLICY = "maxmemory_policy";

    /** Connects and checks the server. It blocks for as long as the client does. */
    static RedisSession open(RedisConnectionFactory factory, RedisStore.Options options, Executor threads) {
        boolean cluster;
        try (RedisConnection connection = factory.getConnection()) {
            cluster = connection instanceof RedisClusterConnection;
            if (!options.allowEviction()) {
                requireNoEviction(memoryInfo(connection));
            }
        }
        ScriptRunner runner = isLettuce(factory)
                ? new LettuceScriptRunner(factory, threads, options.timeout())
                : new BlockingScriptRunner(factory, threads);
        long waitMillis = Math.max(1, options.timeout().toMillis() / 2);
        CommandBatcher.Sender replicating =
                calls -> ScriptRunner.startEach(calls, call -> runner.runAndWaitForReplica(call, waitMillis));
        return new RedisSession(
                runner, new CommandBatcher(cluster, runner::run), new CommandBatcher(cluster, replicating));
    }

    void close() {
        runner.close();
    }

    /** Refuses a server whose {@code INFO memory} says that it would drop keys when it is full. */
    static void requireNoEviction(Properties info) {
        for (String name : info.stringPropertyNames()) {
            if (name.endsWith(POLICY) && !info.getProperty(name).equals("noeviction")) {
                // On a Cluster each name begins with the address of its node.
                String node = name.substring(0, name.length() - POLICY.length());
                if (!info.getProperty(node + "maxmemory", "0").equals("0")) {
                    throw new SetupException(
                            "Redis has a memory limit and the policy " + info.getProperty(name)
                                    + ", so it would forget keys, and a repeat would run again.",
                            "Set maxmemory-policy to noeviction, use idem.store=jdbc, or accept the risk with"
                                    + " idem.redis.allow-eviction=true.");
                }
            }
        }
    }

    private static Properties memoryInfo(RedisConnection connection) {
        try {
            return requireNonNull(connection.serverCommands().info("memory"));
        } catch (RuntimeException e) {
            // EXISTS throws too if the server is down. If it succeeds, the server only denies INFO, which is accepted.
            connection.keyCommands().exists(RecordCodec.KEY_PREFIX.getBytes(US_ASCII));
            LOG.log(Level.WARNING, "Redis refuses INFO, so Idem can see neither eviction nor replicas", e);
            return new Properties();
        }
    }

    /** Compares class names, because Lettuce is optional and may be missing from the class path. */
    private static boolean isLettuce(RedisConnectionFactory factory) {
        return Stream.<Class<?>>iterate(factory.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getName().equals(LETTUCE));
    }
}
