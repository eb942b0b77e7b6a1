package dev.idem.it.rig;

import static java.util.Objects.requireNonNull;

import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.servers.ShardingProxy;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.protocol.ProtocolVersion;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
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
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.util.ReflectionUtils;
import redis.clients.jedis.ClientSetInfoConfig;

/**
 * The three Redis clients. Each opens a connection factory to one server, to a sentinel or to a cluster. Redisson always
 * has a key prefix, which must not change where Idem's records are.
 */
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
        return standalone(new RedisStandaloneConfiguration(Machine.LOOPBACK, port), "");
    }

    /** Logs in as an ACL user whose password is its name. */
    public Open standalone(int port, String user) throws Exception {
        RedisStandaloneConfiguration at = new RedisStandaloneConfiguration(Machine.LOOPBACK, port);
        at.setUsername(user);
        at.setPassword(user);
        return standalone(at, user + ":" + user + "@");
    }

    /** Sends neither HELLO nor CLIENT on connecting, as any application behind that proxy must. */
    public Open through(ShardingProxy proxy) throws Exception {
        return throughProxyAt(proxy.port());
    }

    public Open throughProxyAt(int port) throws Exception {
        RedisStandaloneConfiguration at = new RedisStandaloneConfiguration(Machine.LOOPBACK, port);
        return switch (this) {
            case LETTUCE ->
                start(new LettuceConnectionFactory(at) {
                    @Override
                    protected AbstractRedisClient createClient() {
                        RedisURI uri = RedisURI.create(Machine.LOOPBACK, port);
                        uri.setLibraryName("");
                        uri.setLibraryVersion("");
                        RedisClient client = RedisClient.create(uri);
                        client.setOptions(ClientOptions.builder()
                                .protocolVersion(ProtocolVersion.RESP2)
                                .build());
                        return client;
                    }
                });
            case JEDIS ->
                start(new JedisConnectionFactory(
                        at,
                        JedisClientConfiguration.builder()
                                .customize(config -> config.clientSetInfoConfig(ClientSetInfoConfig.DISABLED))
                                .usePooling()
                                .build()));
            case REDISSON -> standalone(port);
        };
    }

    private Open standalone(RedisStandaloneConfiguration at, String login) throws Exception {
        return open(
                at,
                () -> new JedisConnectionFactory(at),
                config -> withKeyPrefix(config.useSingleServer())
                        .setAddress("redis://" + login + Machine.LOOPBACK + ":" + at.getPort())
                        .setConnectionMinimumIdleSize(1));
    }

    public Open sentinel(RedisServer sentinel) throws Exception {
        RedisSentinelConfiguration at = new RedisSentinelConfiguration("main", Set.of(sentinel.address()));
        return open(
                at,
                () -> new JedisConnectionFactory(at),
                config -> withKeyPrefix(config.useSentinelServers())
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
                config -> withKeyPrefix(config.useClusterServers())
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
        return start(factory);
    }

    private static Open start(RedisConnectionFactory factory) throws Exception {
        ((InitializingBean) factory).afterPropertiesSet();
        return new Open(factory);
    }

    /** Sets a NameMapper that puts "shop:" before each name. It uses reflection, since Redisson 4 moved that interface. */
    private static <T> T withKeyPrefix(T servers) {
        Method setter =
                requireNonNull(ReflectionUtils.findMethod(servers.getClass(), "setNameMapper", (Class<?>[]) null));
        Object mapper = Proxy.newProxyInstance(
                RedisClients.class.getClassLoader(),
                setter.getParameterTypes(),
                (proxy, method, names) -> method.getName().equals("map")
                        ? "shop:" + names[0]
                        : names[0].toString().replaceFirst("^shop:", ""));
        ReflectionUtils.invokeMethod(setter, servers, mapper);
        return servers;
    }
}
