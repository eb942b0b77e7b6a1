package dev.idem.it.rig;

import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.redisson.config.Config;
import org.redisson.spring.data.connection.RedissonConnectionFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/** The three Redis clients. Each opens a connection factory to one server, to a sentinel or to a cluster. */
public enum RedisClients {
    LETTUCE,
    JEDIS,
    REDISSON;

    /** A started connection factory, for use in try-with-resources. */
    public record Open(RedisConnectionFactory factory) implements AutoCloseable {
        @Override
        public void close() throws Exception {
            ((DisposableBean) factory).destroy();
        }
    }

    public Open standalone(int port) throws Exception {
        RedisStandaloneConfiguration at = new RedisStandaloneConfiguration(Machine.LOOPBACK, port);
        return open(
                at,
                () -> new JedisConnectionFactory(at),
                config -> config.useSingleServer()
                        .setAddress("redis://" + Machine.LOOPBACK + ":" + port)
                        .setConnectionMinimumIdleSize(1));
    }

    public Open sentinel(RedisServer sentinel) throws Exception {
        RedisSentinelConfiguration at = new RedisSentinelConfiguration("main", Set.of(sentinel.address()));
        return open(
                at,
                () -> new JedisConnectionFactory(at),
                config -> config.useSentinelServers()
                        .setMasterName("main")
                        .setCheckSentinelsList(false)
                        .addSentinelAddress("redis://" + sentinel.address()));
    }

    public Open cluster(List<RedisServer> nodes) throws Exception {
        RedisClusterConfiguration at = new RedisClusterConfiguration(
                nodes.stream().map(RedisServer::address).toList());
        return open(
                at,
                () -> new JedisConnectionFactory(at),
                config -> config.useClusterServers()
                        .addNodeAddress("redis://" + nodes.get(0).address()));
    }

    private Open open(RedisConfiguration lettuce, Supplier<RedisConnectionFactory> jedis, Consumer<Config> redisson)
            throws Exception {
        RedisConnectionFactory factory = switch (this) {
            case LETTUCE -> new LettuceConnectionFactory(lettuce, LettuceClientConfiguration.defaultConfiguration());
            case JEDIS -> jedis.get();
            case REDISSON -> {
                Config config = new Config().setNettyThreads(2);
                redisson.accept(config);
                yield new RedissonConnectionFactory(config);
            }
        };
        ((InitializingBean) factory).afterPropertiesSet();
        return new Open(factory);
    }
}
