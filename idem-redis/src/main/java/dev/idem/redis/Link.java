package dev.idem.redis;

import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** The way to one Redis deployment: the client that fits its factory, and the lanes that feed it. */
record Link(Client client, Lane steps, Lane replicated) {

    private static final String LETTUCE = "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory";

    /** Connects, and checks the server. It blocks for as long as the client does. */
    static Link open(RedisConnectionFactory factory, RedisStore.Options options, Executor threads) {
        boolean cluster;
        try (RedisConnection connection = factory.getConnection()) {
            cluster = connection instanceof RedisClusterConnection;
            if (!options.allowEviction()) {
                EvictionCheck.run(connection);
            }
        }
        Client client = isLettuce(factory)
                ? new LettuceClient(factory, threads, options.timeout())
                : new BlockingClient(factory, threads);
        long waitMillis = Math.max(1, options.timeout().toMillis() / 2);
        return new Link(
                client,
                new Lane(cluster, client::runAll),
                new Lane(cluster, scripts -> Client.each(scripts, script -> client.runReplicated(script, waitMillis))));
    }

    /** By name, since the class cannot be loaded without Lettuce. */
    private static boolean isLettuce(RedisConnectionFactory factory) {
        return Stream.<Class<?>>iterate(factory.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getName().equals(LETTUCE));
    }
}
