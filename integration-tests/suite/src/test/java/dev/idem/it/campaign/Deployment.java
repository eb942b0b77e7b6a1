package dev.idem.it.campaign;

import dev.idem.Idem;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.util.Arrays;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** The bank on a {@link Cluster}, with its Redis servers if it has any, and the faults that strike it. */
final class Deployment implements AutoCloseable {

    private static final int LEASE_MILLIS = 1000;

    enum Kind {
        POSTGRESQL,
        MARIADB,
        MYSQL,
        REDIS,
        /** The records are in PostgreSQL, and the locks in Redis. */
        LOCKS,
        FAILOVER_WAITING,
        FAILOVER_NOT_WAITING
    }

    final Cluster cluster;

    private final Kind kind;
    private final Setup setup;
    private RedisServer redis;
    private RedisServer replica;
    private FaultyLink toRedis;
    private FaultyLink replication;

    Deployment(Kind kind, boolean withJpa) {
        this.kind = kind;
        Database database = switch (kind) {
            case MARIADB -> Database.mariadb();
            case MYSQL -> Database.mysql();
            default -> Database.postgresql();
        };
        cluster = new Cluster(database, LEASE_MILLIS);
        Bank.createTables(cluster.url);
        setup = cluster.setup(Bank.class);
        if (withJpa) {
            setup.add(JpaBank.class).with("jpa").set("spring.jpa.open-in-view", true);
        }
        if (kind != Kind.POSTGRESQL && kind != Kind.MARIADB && kind != Kind.MYSQL) {
            redis = failsOver() ? new RedisServer() : new RedisServer("appendonly yes", "appendfsync always");
            toRedis = new FaultyLink(redis.port());
            setup.with("redis")
                    .redisAt(toRedis.port())
                    .set(kind == Kind.LOCKS ? "idem.lock.store" : "idem.store", "redis")
                    .set("idem.redis.wait-for-replica", kind != Kind.FAILOVER_NOT_WAITING);
        }
        if (failsOver()) {
            addReplica();
        }
        cluster.start(setup);
    }

    /** Causes one fault and returns its name. Every twenty in a row hold each kind. */
    String fault(int number, Random random) {
        int victim = random.nextInt(2);

        FaultyLink store = toRedis != null && random.nextBoolean() ? toRedis : cluster.toDatabase;
        if (failsOver() && number % 4 == 3) {
            return failOver();
        }
        switch (number % 20) {
            case 0, 10 -> {
                cluster.process(victim).restart();
                return "kill";
            }
            case 1, 8, 14 -> {
                // No lock can stop a holder that stalls for a whole lease between its last check and its commit.
                cluster.pause(victim, kind == Kind.LOCKS ? LEASE_MILLIS / 4 : LEASE_MILLIS + 300);
                return "pause";
            }
            case 5 -> {
                cluster.database.crash();
                return "database crash";
            }
            case 3 -> {
                return redis == null ? cut(store) : restartRedis();
            }
            case 2, 6, 11, 15, 18 -> {
                cluster.doors.get(victim).loseReplyTo("POST");
                return "lost response";
            }
            case 4, 9, 13, 17 -> {
                store.loseReplyTo("");
                return "lost store reply";
            }
            default -> {
                return cut(store);
            }
        }
    }

    /**
     * Returns the keys that an operator would be shown. After a failover, the first listing starts a scan, which is given
     * time to find the keys that are expected.
     */
    Set<String> keysInDoubt(Set<String> expected) {
        try (App operator = setup.withoutWeb().start()) {
            Supplier<Set<String>> listed = () -> operator.bean(Idem.class).keysInDoubt(Integer.MAX_VALUE).stream()
                    .map(KeyInDoubt::key)
                    .collect(Collectors.toSet());
            if (failsOver()) {

                Machine.until("the scan", () -> listed.get().containsAll(expected));
            }
            return listed.get();
        }
    }

    @Override
    public void close() throws Exception {
        for (AutoCloseable each : Arrays.<AutoCloseable>asList(cluster, toRedis, replication, redis, replica)) {
            if (each != null) {
                each.close();
            }
        }
    }

    private static String cut(FaultyLink link) {
        link.cut();
        return "cut";
    }

    private String restartRedis() {
        redis.daemon().restart();
        return "Redis crash";
    }

    /** The replica falls 300 ms behind, and is then promoted. */
    private String failOver() {
        replication.freeze(true);
        // The time for which writes miss the replica is the fault.
        Machine.sleep(300);
        redis.close();
        replication.down(true);
        replication.freeze(false);
        redis = replica;
        redis.cli("REPLICAOF", "NO", "ONE");
        toRedis.redirect(redis.port());
        addReplica();
        return "failover";
    }

    private void addReplica() {
        replication = new FaultyLink(redis.port());
        replica = redis.replicaThrough(replication.port());
    }

    private boolean failsOver() {
        return kind == Kind.FAILOVER_WAITING || kind == Kind.FAILOVER_NOT_WAITING;
    }
}
