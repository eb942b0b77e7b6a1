package dev.idem.bench;

import dev.idem.bench.app.Business;
import dev.idem.servers.DelayingProxy;
import dev.idem.servers.Machine;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.sync.RedisCommands;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.jdbc.core.JdbcTemplate;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.JedisPooled;
import redis.clients.jedis.Pipeline;

/** Shows what the stand-in for a network does: the delay that it adds, the rate that it carries, and the time of a commit. */
final class ProxyCheck {

    /** Enough keys to reach each node of a Cluster. */
    private static final int KEYS = 40;

    private ProxyCheck() {}

    /** Fails if Idem or the application's own client gets any answer sooner than the proxy would let it. */
    static void requireNoShortCut(Testbed testbed) {
        Business business = testbed.bean(Business.class);
        Consumer<String> plain = testbed.backend.isRedis()
                ? testbed.bean(StringRedisTemplate.class)::hasKey
                : key -> testbed.bean(JdbcTemplate.class).execute("SELECT 1");
        for (Consumer<String> call : List.<Consumer<String>>of(plain, business::guarded)) {
            for (int i = 0; i < KEYS; i++) {
                long start = System.nanoTime();
                call.accept("distance-" + i);
                long nanos = System.nanoTime() - start;
                if (nanos < DelayingProxy.DELAY.toNanos() * 0.8) {
                    throw new IllegalStateException("A call went around the proxy: it took " + nanos + " ns");
                }
            }
        }
    }

    static void compare(Testbed testbed) throws Exception {
        if (testbed.backend.isRedis()) {
            commands(testbed);
        } else {
            commits(testbed);
        }
    }

    /** Lettuce's threads share a connection. Each of Jedis's has its own, which costs the proxy the most. */
    private static void commands(Testbed testbed) throws Exception {
        int direct = testbed.redis().port();
        int proxied = testbed.servers.portOf(testbed.redis());
        try (RedisClient lettuce = RedisClient.create();
                JedisPooled nearJedis = jedis(direct);
                JedisPooled farJedis = jedis(proxied)) {
            RedisCommands<String, String> near =
                    lettuce.connect(RedisURI.create(Machine.LOOPBACK, direct)).sync();
            RedisCommands<String, String> far =
                    lettuce.connect(RedisURI.create(Machine.LOOPBACK, proxied)).sync();
            testbed.onThreads("A plain GET", 1, 64)
                    .add("Lettuce, direct", testbed.calls.plain(() -> near.get("absent")))
                    .add("Lettuce, proxy", testbed.calls.plain(() -> far.get("absent")))
                    .add("Jedis, direct", testbed.calls.plain(() -> nearJedis.get("absent")))
                    .add("Jedis, proxy", testbed.calls.plain(() -> farJedis.get("absent")))
                    .run(added("Lettuce, proxy", "Lettuce, direct"), added("Jedis, proxy", "Jedis, direct"));
            testbed.onThreads("A pipeline of 100 GETs", 16)
                    .add("Jedis, direct", testbed.calls.plain(() -> pipeline(nearJedis)))
                    .add("Jedis, proxy", testbed.calls.plain(() -> pipeline(farJedis)))
                    .run();
        }
    }

    private static void pipeline(JedisPooled jedis) {
        try (Pipeline batch = jedis.pipelined()) {
            for (int i = 0; i < 100; i++) {
                batch.get("absent");
            }
        }
    }

    private static JedisPooled jedis(int port) {
        ConnectionPoolConfig pool = new ConnectionPoolConfig();
        pool.setMaxTotal(-1);
        pool.setMaxIdle(-1);
        return new JedisPooled(pool, Machine.LOOPBACK, port);
    }

    private static void commits(Testbed testbed) throws Exception {
        JdbcTemplate jdbc = testbed.bean(JdbcTemplate.class);
        testbed.onThreads("A plain statement", 1)
                .add("a query", testbed.calls.plain(() -> jdbc.execute("SELECT 1")))
                .add(
                        "an insert and commit",
                        testbed.calls.plain(() -> jdbc.execute("INSERT INTO purchase VALUES ('a')")))
                .run(added("an insert and commit", "a query"));
    }

    private static Verdict added(String name, String base) {
        return outcome -> {
            if (outcome.has(name, base)) {
                System.out.printf(
                        Locale.ROOT,
                        "  At p50, \"%s\" takes %,.0f us more than \"%s\"%n",
                        name,
                        outcome.of(name).p50() - outcome.of(base).p50(),
                        base);
            }
        };
    }
}
