package dev.idem.bench;

import static java.util.Objects.requireNonNull;

import dev.idem.bench.app.Application;
import dev.idem.bench.app.Business;
import dev.idem.bench.app.Endpoints;
import dev.idem.bench.app.RedisRecipes;
import dev.idem.bench.app.SqlRecipes;
import dev.idem.internal.DefaultEngine;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

/** The application that benchmarks run in, and the servers that it needs. It holds Idem and all the alternatives. */
public final class Testbed implements AutoCloseable {

    /**
     * Counts the records that are done, and those that are neither done, an issued token nor a placeholder for storage format 1.
     * The state is the second byte, and the owner, which marks a placeholder, follows it.
     */
    private static final String COUNT_RECORDS = """
            local done, open = 0, 0
            for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
              local state = redis.call('GETRANGE', key, 1, 1)
              local placeholder = redis.call('GETRANGE', key, 2, 7) == string.char(0x1d, 0xe3, 0xf0, 0x02, 0x00, 0x01)
              if state == 'D' then done = done + 1 elseif state ~= 'I' and not placeholder then open = open + 1 end
            end
            return {done, open}""";

    final Backend backend;
    final boolean distant;
    final Servers servers;
    public final Meter meter;
    public final Calls calls;
    final Wrk wrk;
    private final List<String> arguments;
    private final ConfigurableApplicationContext context;

    Testbed(Backend backend, boolean distant) throws InterruptedException {
        this(backend, distant, List.of());
    }

    /** Gives the application more beans, and the arguments that they need. */
    public Testbed(Backend backend, boolean distant, List<Class<?>> beans, String... own) throws InterruptedException {
        this.backend = backend;
        this.distant = distant;
        servers = new Servers(backend, distant);
        // The memory store cannot be emptied between measurements, so its records last only a little longer than a
        // turn.
        String shortLife = (Comparison.TURN.toSeconds() + 1) + "s";
        int redisPort = servers.portOf(redis());
        arguments = List.of(
                "--spring.profiles.active=" + backend,
                "--spring.main.web-application-type=" + (backend == Backend.WEBFLUX ? "reactive" : "servlet"),
                "--spring.data.redis.client-type=" + (backend.isJedis() ? "jedis" : "lettuce"),
                "--idem.store=" + backend.store(),
                "--idem.ttl=" + (backend == Backend.MEMORY ? shortLife : "24h"),
                "--idem.token.ttl=" + (backend == Backend.MEMORY ? shortLife : "30m"),
                "--spring.data.redis." + (backend.isCluster() ? "cluster.nodes=" + Machine.LOOPBACK + ":" : "port=")
                        + redisPort,
                "--spring.datasource.url=" + servers.newDatabase());
        SpringApplication application = new SpringApplication(
                Application.class, Business.class, RedisRecipes.class, SqlRecipes.class, Endpoints.class);
        application.addPrimarySources(beans);
        context = application.run(
                Stream.concat(arguments.stream(), Stream.of(own)).toArray(String[]::new));
        meter = new Meter(servers, bean(DefaultEngine.class).admin());
        calls = new Calls(meter);
        wrk = new Wrk(meter, context.getEnvironment().getRequiredProperty("local.server.port", Integer.class));
        if (distant) {
            ProxyCheck.requireNoShortCut(this);
            meter.awaitIdle();
        }
    }

    /** Starts another application on the same servers. Its own arguments replace those of the same name. */
    ConfigurableApplicationContext start(Class<?> bean, String... own) {
        Stream<String> inherited = arguments.stream()
                .filter(argument -> Stream.of(own)
                        .noneMatch(each -> each.startsWith(argument.substring(0, argument.indexOf('=') + 1))));
        return new SpringApplication(Application.class, bean)
                .run(Stream.concat(inherited, Stream.of(own)).toArray(String[]::new));
    }

    RedisServer redis() {
        return servers.redis().get(0);
    }

    ConfigurableListableBeanFactory beans() {
        return context.getBeanFactory();
    }

    public <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    /** Returns the end of a title. */
    String distance() {
        return distant ? ", across the network" : backend.isInProcess() ? "" : ", on loopback";
    }

    public Sweep onThreads(String work, Integer... counts) {
        return new Sweep(this, work, "thread", List.of(counts));
    }

    Sweep onConnections(String work, Integer... counts) {
        return new Sweep(this, work, "connection", List.of(counts));
    }

    void empty() {
        if (backend.isRedis()) {
            servers.redis().forEach(server -> server.cli("FLUSHALL"));
        } else if (backend.isSql()) {
            Stream.of("idem_record", "request", "purchase")
                    .forEach(table -> bean(JdbcTemplate.class).execute("TRUNCATE TABLE " + table));
        }
    }

    /** Asks the store itself, not Idem, whether no record is still running and at least so many are done. */
    void requireCompleted(long atLeast) {
        long done = 0;
        long open = 0;
        if (backend.isRedis()) {
            for (RedisServer server : servers.redis()) {
                List<String> counts = server.cli("EVAL", COUNT_RECORDS, "0", RecordCodec.KEY_PATTERN)
                        .lines()
                        .toList();
                done += Long.parseLong(counts.get(0));
                open += Long.parseLong(counts.get(1));
            }
        } else if (backend.isSql()) {
            done = countRows("state = 'D'");
            open = countRows("state NOT IN ('D', 'I')");
        }
        if (backend != Backend.MEMORY && (open > 0 || done < atLeast)) {
            throw new IllegalStateException(
                    "The store has " + open + " running records, and " + done + " of " + atLeast + " completed ones");
        }
    }

    private long countRows(String condition) {
        return requireNonNull(bean(JdbcTemplate.class)
                .queryForObject("SELECT COUNT(*) FROM idem_record WHERE " + condition, Long.class));
    }

    @Override
    public void close() {
        context.close();
        servers.close();
    }
}
