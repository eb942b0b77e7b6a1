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
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;

/** One application with all contenders, on servers of its own. */
final class Stage implements AutoCloseable {

    enum On {
        MEMORY,
        REDIS,
        CLUSTER,
        POSTGRESQL,
        MARIADB,
        H2
    }

    @EnableAutoConfiguration
    static class Application {
        @Bean(destroyMethod = "shutdown")
        RedissonClient redisson(@Value("${spring.data.redis.port}") int port) {
            Config config = new Config();
            config.useSingleServer().setAddress("redis://" + Machine.LOOPBACK + ":" + port);
            return Redisson.create(config);
        }
    }

    final On on;

    private final List<RedisServer> redis = new ArrayList<>(List.of(new RedisServer()));
    private final @Nullable Database database;
    private final ConfigurableApplicationContext context;

    Stage(On on) {
        this.on = on;
        database = on == On.POSTGRESQL ? Database.postgresql() : on == On.MARIADB ? Database.mariadb() : null;
        List<String> arguments = new ArrayList<>(List.of(
                "--idem.store=" + (on == On.MEMORY ? "memory" : isDatabase() ? "jdbc" : "redis"),
                // The memory store cannot be emptied between turns, so its records are short-lived.
                "--idem.ttl=" + (on == On.MEMORY ? "10s" : "24h"),
                "--spring.data.redis.port=" + redis.get(0).port(),
                "--spring.datasource.url="
                        + (database == null ? "jdbc:h2:mem:" + UUID.randomUUID() : database.create())));
        if (on == On.CLUSTER) {
            redis.addAll(RedisServer.cluster(0));
            arguments.add("--spring.data.redis.cluster.nodes=" + redis.get(1).address());
        }
        context = new SpringApplication(Application.class, Business.class, Recipes.class, Endpoints.class)
                .run(arguments.toArray(String[]::new));
    }

    boolean isDatabase() {
        return on == On.POSTGRESQL || on == On.MARIADB || on == On.H2;
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    Comparison compare(String title) {
        return new Comparison(on + ": " + title, () -> {
            redis.forEach(server -> server.cli("FLUSHALL"));
            if (isDatabase()) {
                Stream.of("idem_record", "request", "purchase")
                        .forEach(table -> bean(JdbcTemplate.class).execute("TRUNCATE TABLE " + table));
            }
        });
    }

    Comparison.Contender http(String path, boolean freshKeys, int bodyBytes) {
        return Wrk.on(
                context.getEnvironment().getRequiredProperty("local.server.port", Integer.class),
                path,
                freshKeys,
                bodyBytes);
    }

    @Override
    public void close() {
        context.close();
        redis.forEach(RedisServer::close);
        if (database != null) {
            database.close();
        }
    }
}
