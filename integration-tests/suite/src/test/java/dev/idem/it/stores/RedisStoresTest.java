package dev.idem.it.stores;

import dev.idem.it.rig.RedisClients;
import dev.idem.it.rig.Servers;
import dev.idem.redis.RedisStore;
import dev.idem.servers.RedisServer;
import dev.idem.store.Store;
import dev.idem.test.JournalContract;
import dev.idem.test.StoreContract;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInstance;
import org.springframework.util.function.SingletonSupplier;

class RedisStoresTest {

    // With replicas, so that each claim also goes through each client's way to wait for one.
    private static final Supplier<List<RedisServer>> CLUSTER = SingletonSupplier.of(() -> RedisServer.cluster(1));
    private static final Supplier<List<RedisServer>> SENTINEL = SingletonSupplier.of(() -> {
        RedisServer primary = new RedisServer();
        RedisServer replica = primary.replicaThrough(primary.port());
        return List.of(RedisServer.sentinelFor(primary), primary, replica);
    });

    @AfterAll
    static void stopServers() {
        Stream.of(CLUSTER, SENTINEL).flatMap(servers -> servers.get().stream()).forEach(RedisServer::close);
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Through extends StoreContract {

        private final Callable<RedisClients.Open> opener;
        private RedisClients.Open client;
        private RedisStore store;

        Through(Callable<RedisClients.Open> opener) {
            this.opener = opener;
        }

        @BeforeAll
        void open() throws Exception {
            client = opener.call();
            store = new RedisStore(client.factory(), RedisStore.Options.DEFAULTS);
        }

        @AfterAll
        void close() throws Exception {
            store.close();
            client.close();
        }

        @Override
        protected Store store() {
            return store;
        }

        @Nested
        class Journals extends JournalContract {
            @Override
            protected Store store() {
                return store;
            }
        }
    }

    @Nested
    class LettuceAlone extends Through {
        LettuceAlone() {
            super(() -> RedisClients.LETTUCE.standalone(Servers.REDIS.get().port()));
        }
    }

    @Nested
    @Tag("wide")
    class LettuceOnSentinel extends Through {
        LettuceOnSentinel() {
            super(() -> RedisClients.LETTUCE.sentinel(SENTINEL.get().get(0)));
        }
    }

    @Nested
    class LettuceOnCluster extends Through {
        LettuceOnCluster() {
            super(() -> RedisClients.LETTUCE.cluster(CLUSTER.get()));
        }
    }

    @Nested
    class JedisAlone extends Through {
        JedisAlone() {
            super(() -> RedisClients.JEDIS.standalone(Servers.REDIS.get().port()));
        }
    }

    @Nested
    @Tag("once")
    @Tag("patient")
    class JedisOnSentinel extends Through {
        JedisOnSentinel() {
            super(() -> RedisClients.JEDIS.sentinel(SENTINEL.get().get(0)));
        }
    }

    @Nested
    @Tag("wide")
    class JedisOnCluster extends Through {
        JedisOnCluster() {
            super(() -> RedisClients.JEDIS.cluster(CLUSTER.get()));
        }
    }

    @Nested
    class RedissonAlone extends Through {
        RedissonAlone() {
            super(() -> RedisClients.REDISSON.standalone(Servers.REDIS.get().port()));
        }
    }

    @Nested
    @Tag("once")
    @Tag("patient")
    class RedissonOnSentinel extends Through {
        RedissonOnSentinel() {
            super(() -> RedisClients.REDISSON.sentinel(SENTINEL.get().get(0)));
        }
    }

    @Nested
    @Tag("wide")
    class RedissonOnCluster extends Through {
        RedissonOnCluster() {
            super(() -> RedisClients.REDISSON.cluster(CLUSTER.get()));
        }
    }
}
