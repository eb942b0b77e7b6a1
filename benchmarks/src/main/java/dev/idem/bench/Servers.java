package dev.idem.bench;

import dev.idem.servers.Database;
import dev.idem.servers.DelayingProxy;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The servers of one backend. If they are distant, clients reach the store through a {@link DelayingProxy}, and a database
 * takes a millisecond for each commit. There is always a Redis, since the application holds clients for one.
 */
final class Servers implements AutoCloseable {

    /** The leader of each group commit waits 1 ms for more commits than can come, as PostgreSQL's commit_delay has it do. */
    private static final List<String> SLOW_MARIADB =
            List.of("--log-bin", "--binlog-commit-wait-usec=1000", "--binlog-commit-wait-count=1000000");

    private final Backend backend;
    private final List<RedisServer> redis;
    private final @Nullable Database database;
    private final @Nullable DelayingProxy proxy;

    Servers(Backend backend, boolean distant) {
        this.backend = backend;
        redis = backend.isCluster() ? RedisServer.cluster(0) : List.of(new RedisServer());
        database = switch (backend) {
            case POSTGRESQL -> postgresql(distant);
            case MARIADB -> distant ? Database.mariadb(SLOW_MARIADB.toArray(String[]::new)) : Database.mariadb();
            default -> null;
        };
        proxy = distant
                ? new DelayingProxy(
                        database == null ? redis.stream().map(RedisServer::port).toList() : List.of(database.port()))
                : null;
        if (distant && backend.isCluster()) {
            announceProxy();
        }
    }

    private static Database postgresql(boolean distant) {
        Database server = Database.postgresql();
        if (distant) {
            Database.execute(
                    server.create(),
                    "ALTER SYSTEM SET commit_delay = 1000",
                    "ALTER SYSTEM SET commit_siblings = 0",
                    "SELECT pg_reload_conf()");
        }
        return server;
    }

    /** A Cluster's clients go to the ports that its nodes announce, whatever address they were given. */
    private void announceProxy() {
        redis.forEach(node -> node.cli("CONFIG", "SET", "cluster-announce-port", String.valueOf(portOf(node))));
        for (RedisServer asked : redis) {
            Machine.until("the announced ports", () -> {
                String known = asked.cli("CLUSTER", "NODES");
                return redis.stream().allMatch(node -> known.contains(":" + portOf(node) + "@"));
            });
        }
    }

    List<RedisServer> redis() {
        return redis;
    }

    /** Returns the port that clients use. */
    int portOf(RedisServer server) {
        return proxy != null && backend.isRedis() ? proxy.portFor(server.port()) : server.port();
    }

    /** Creates an empty database, and returns the URL that clients use. */
    String newDatabase() {
        if (database == null) {
            return "jdbc:h2:mem:" + UUID.randomUUID();
        }
        return proxy == null ? database.create() : database.through(proxy.portFor(database.port()), database.create());
    }

    List<Long> storePids() {
        if (database != null) {
            return List.of(database.pid());
        }
        return backend.isRedis()
                ? redis.stream().map(server -> server.daemon().pid()).toList()
                : List.of();
    }

    List<Long> proxyPids() {
        return proxy == null ? List.of() : List.of(proxy.pid());
    }

    @Override
    public void close() {
        if (proxy != null) {
            proxy.close();
        }
        redis.forEach(RedisServer::close);
        if (database != null) {
            database.close();
        }
    }
}
