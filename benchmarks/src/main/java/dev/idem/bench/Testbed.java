package dev.idem.bench;

import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.spring.data.connection.RedissonConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.embedded.netty.NettyReactiveWebServerFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;

/** The application that benchmarks run in, and the servers that it needs. It holds Idem and all the alternatives. */
final class Testbed implements AutoCloseable {

    /** The store to measure. JEDIS, REDISSON and WEBFLUX are Redis with another client or web stack than Lettuce and MVC. */
    enum Backend {
        REDIS,
        CLUSTER,
        POSTGRESQL,
        MARIADB,
        H2,
        MEMORY,
        JEDIS,
        REDISSON,
        WEBFLUX
    }

    @EnableAutoConfiguration
    static class Application {
        @Bean(destroyMethod = "shutdown")
        RedissonClient redisson(@Value("${spring.data.redis.port}") int port) {
            Config config = new Config();
            config.useSingleServer().setAddress("redis://" + Machine.LOOPBACK + ":" + port);
            return Redisson.create(config);
        }

        @Bean
        @Profile("REDISSON")
        RedissonConnectionFactory connections(RedissonClient redisson) {
            return new RedissonConnectionFactory(redisson);
        }

        @Bean
        @Profile("WEBFLUX")
        NettyReactiveWebServerFactory server() {
            return new NettyReactiveWebServerFactory();
        }
    }

    final Backend backend;
    private final List<RedisServer> redis = new ArrayList<>(List.of(new RedisServer()));
    private final @Nullable Database database;
    private final List<String> arguments;
    private final ConfigurableApplicationContext context;

    Testbed(Backend backend) {
        this.backend = backend;
        database = backend == Backend.POSTGRESQL
                ? Database.postgresql()
                : backend == Backend.MARIADB ? Database.mariadb() : null;
        arguments = new ArrayList<>(List.of(
                "--spring.profiles.active=" + backend,
                "--spring.main.web-application-type=" + (backend == Backend.WEBFLUX ? "reactive" : "servlet"),
                "--spring.data.redis.client-type=" + (backend == Backend.JEDIS ? "jedis" : "lettuce"),
                "--idem.store=" + (backend == Backend.MEMORY ? "memory" : isDatabase() ? "jdbc" : "redis"),
                // The memory store cannot be emptied between measurements, so its records are short-lived.
                "--idem.ttl=" + (backend == Backend.MEMORY ? "2s" : "24h"),
                "--idem.token.ttl=" + (backend == Backend.MEMORY ? "2s" : "30m"),
                "--spring.data.redis.port=" + redis().port(),
                "--spring.datasource.url=" + newDatabase()));
        if (backend == Backend.CLUSTER) {
            redis.addAll(RedisServer.cluster(0));
            arguments.add("--spring.data.redis.cluster.nodes=" + redis.get(1).address());
        }
        context = new SpringApplication(Application.class, Business.class, Recipes.class, Endpoints.class)
                .run(arguments.toArray(String[]::new));
    }

    /** Starts another application on the same servers. Its own arguments replace those of the same name. */
    ConfigurableApplicationContext start(Class<?> bean, String... own) {
        Stream<String> inherited = arguments.stream()
                .filter(argument -> Stream.of(own)
                        .noneMatch(each -> each.startsWith(argument.substring(0, argument.indexOf('=') + 1))));
        return new SpringApplication(Application.class, bean)
                .run(Stream.concat(inherited, Stream.of(own)).toArray(String[]::new));
    }

    String newDatabase() {
        return database == null ? "jdbc:h2:mem:" + UUID.randomUUID() : database.create();
    }

    RedisServer redis() {
        return redis.get(0);
    }

    ConfigurableListableBeanFactory beans() {
        return context.getBeanFactory();
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    int port() {
        return context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
    }

    void empty() {
        redis.forEach(server -> server.cli("FLUSHALL"));
        if (isDatabase()) {
            Stream.of("idem_record", "request", "purchase")
                    .forEach(table -> bean(JdbcTemplate.class).execute("TRUNCATE TABLE " + table));
        }
    }

    Comparison compare(String title) {
        return new Comparison(backend + ": " + title, this::empty);
    }

    Comparison.Contender http(String path, boolean freshKeys, int bodyBytes) {
        return Wrk.on(port(), path, freshKeys, bodyBytes);
    }

    @Override
    public void close() {
        context.close();
        redis.forEach(RedisServer::close);
        if (database != null) {
            database.close();
        }
    }

    private boolean isDatabase() {
        return backend == Backend.POSTGRESQL || backend == Backend.MARIADB || backend == Backend.H2;
    }
}
