package dev.idem.bench;

import java.util.Locale;

/** A store, and the way to it. Unless its name says otherwise, Redis is one server, reached through Lettuce from Spring MVC. */
public enum Backend {
    REDIS("Redis"),
    CLUSTER("Redis Cluster"),
    JEDIS("Redis through Jedis"),
    JEDIS_CLUSTER("Cluster through Jedis"),
    REDISSON("Redis through Redisson"),
    REDISSON_CLUSTER("Cluster through Redisson"),
    WEBFLUX("Redis with WebFlux"),
    POSTGRESQL("PostgreSQL"),
    MARIADB("MariaDB"),
    H2("H2"),
    MEMORY("Memory");

    final String title;

    Backend(String title) {
        this.title = title;
    }

    /** Returns the name that selects it on the command line. */
    String word() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Returns the value for {@code idem.store}. */
    String store() {
        return switch (this) {
            case POSTGRESQL, MARIADB, H2 -> "jdbc";
            case MEMORY -> "memory";
            default -> "redis";
        };
    }

    boolean isRedis() {
        return store().equals("redis");
    }

    boolean isSql() {
        return store().equals("jdbc");
    }

    boolean isInProcess() {
        return this == H2 || this == MEMORY;
    }

    boolean isCluster() {
        return this == CLUSTER || this == JEDIS_CLUSTER || this == REDISSON_CLUSTER;
    }

    boolean isJedis() {
        return this == JEDIS || this == JEDIS_CLUSTER;
    }

    boolean isRedisson() {
        return this == REDISSON || this == REDISSON_CLUSTER;
    }
}
