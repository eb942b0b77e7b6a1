package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.RedisClients;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.RedisServer;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Redis as it is deployed, through each client. */
@Tag("once")
class RedisFaultsTest {

    private static final RedisStore.Options QUICK = new RedisStore.Options(Duration.ofMillis(500), false, true);

    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    private final RedisServer redis = open(new RedisServer());
    private final FaultyLink link = open(new FaultyLink(redis.port()));
    private final AtomicInteger runs = new AtomicInteger();

    @AfterEach
    void close() throws Exception {
        for (AutoCloseable each : opened) {
            each.close();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aFlushedScriptCacheGoesUnnoticed(RedisClients client) throws Exception {
        Idem idem = idem(client, QUICK);

        assertThat(pay(idem, "k", () -> redis.cli("SCRIPT", "FLUSH"))).isEqualTo("run 1");
        redis.cli("SCRIPT", "FLUSH");
        assertThat(pay(idem, "k")).isEqualTo("run 1");
    }

    @ParameterizedTest
    @EnumSource
    void aReplyLostWithItsConnectionNeitherBlocksNorDoublesTheCall(RedisClients client) throws Exception {
        Idem idem = idem(client, QUICK);

        link.loseReplyTo("EVALSHA");
        assertThat(eventually(() -> pay(idem, "claim"))).isEqualTo("run 1");
        assertThat(pay(idem, "result", () -> link.loseReplyTo("EVALSHA"))).isEqualTo("run 2");
        assertThat(eventually(() -> pay(idem, "result"))).isEqualTo("run 2");

        String token = idem.tokens().createToken("alice");
        link.loseReplyTo("EVALSHA");
        await().ignoreExceptions().untilAsserted(() -> idem.tokens().validateAndConsumeToken(token, "alice"));
    }

    @ParameterizedTest
    @EnumSource
    void aSilentServerGivesA503InTimeAndTheLateClaimIsReleased(RedisClients client) throws Exception {
        Idem idem = idem(client, QUICK);
        link.freeze(true);

        List<Duration> waits = Race.of(20, i -> {
            long start = System.nanoTime();
            assertThatThrownBy(() -> pay(idem, "k" + i % 2)).isInstanceOf(IdemException.StoreUnavailable.class);
            return Duration.ofNanos(System.nanoTime() - start);
        });
        link.freeze(false);

        assertThat(waits).allMatch(wait -> wait.toMillis() < 1900);
        assertThat(runs).hasValue(0);
        assertThat(eventually(() -> pay(idem, "k0"))).isEqualTo("run 1");
        assertThat(eventually(() -> pay(idem, "k1"))).isEqualTo("run 2");
    }

    @Test
    void anApplicationStartsWhileRedisIsDownAndRunsNothingUntilItIsUp() {
        link.down(true);
        App app = open(Backend.REDIS
                .setup(Handlers.class)
                .redisAt(link.port())
                .set("idem.store-timeout", "300ms")
                .start());
        Stub stub = Stub.plain();
        Http order = app.keyed("/own-transaction", stub);

        assertThat(order.send().outcome()).isEqualTo("503 store-unavailable");
        assertThat(stub.runs()).isZero();
        link.down(false);
        await().until(() -> order.send().outcome().equals("201"));

        link.freeze(true);
        assertThat(app.keyed("/own-transaction", Stub.plain())
                        .with(copy -> copy.timeout(Duration.ofMillis(1900)))
                        .send()
                        .status())
                .isEqualTo(503);
        link.freeze(false);
    }

    @ParameterizedTest
    @EnumSource
    void whenTheStoreDiesAfterTheWorkTheCallerGetsTheResultAndItIsStoredLater(RedisClients client) throws Exception {
        Idem idem = idem(client, QUICK);

        assertThat(pay(idem, "k", () -> link.down(true))).isEqualTo("run 1");
        link.down(false);

        assertThat(eventually(() -> pay(idem, "k"))).isEqualTo("run 1");
    }

    @Test
    void renewalResumesAfterACutAndALateFinishSettlesTheDoubt() throws Exception {
        Idem worker = open(Idem.builder("test", store(RedisClients.LETTUCE, link.port(), QUICK))
                .lease(Duration.ofMillis(600))
                .build());
        Idem watcher = open(Idem.builder("test", store(RedisClients.LETTUCE, redis.port(), QUICK))
                .build());

        pay(worker, "cut", () -> {
            link.down(true);
            await().until(() -> watcher.keysInDoubt(1).size() == 1);
            link.down(false);
            await().until(() -> watcher.keysInDoubt(1).isEmpty());
        });
        pay(
                worker,
                "later",
                () -> await().during(Duration.ofMillis(1500))
                        .until(() -> watcher.keysInDoubt(1).isEmpty()));

        assertThat(pay(watcher, "cut")).isEqualTo("run 1");
    }

    @Test
    void aFullServerRefusesNewWorkAndStillReplays() throws Exception {
        Idem idem = idem(RedisClients.LETTUCE, QUICK);
        pay(idem, "old");
        redis.cli("CONFIG", "SET", "maxmemory", "1");

        assertThatThrownBy(() -> pay(idem, "new"))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasMessageContaining("OOM");
        assertThat(pay(idem, "old")).isEqualTo("run 1");

        redis.cli("CONFIG", "SET", "maxmemory", "0");
        assertThat(pay(idem, "new")).isEqualTo("run 2");
    }

    @Test
    void aDamagedRecordRunsNothingAndFailsNoOtherCall() throws Exception {
        Idem idem = idem(RedisClients.LETTUCE, RedisStore.Options.DEFAULTS);
        pay(idem, "bad");
        String key = redis.recordKeys().get(0);
        redis.cli("DEL", key);
        redis.cli("LPUSH", key, "a list");

        List<Boolean> failed = Race.of(40, i -> catchThrowable(() -> pay(idem, i == 0 ? "bad" : "k" + i)) != null);

        assertThat(failed).startsWith(true).containsOnlyOnce(true);
        redis.cli("SET", key, "\u0002" + "from a later release".repeat(5));
        assertThatThrownBy(() -> pay(idem, "bad")).hasMessageContaining("newer");
    }

    @ParameterizedTest
    @EnumSource
    void aServerThatEvictsIsRefused(RedisClients client) {
        redis.cli("CONFIG", "SET", "maxmemory-policy", "volatile-lru");
        assertThat(catchThrowable(() -> idem(client, QUICK))).isNull();

        redis.cli("CONFIG", "SET", "maxmemory", "100mb");
        assertThatThrownBy(() -> idem(client, QUICK))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("volatile-lru");
    }

    @Test
    void anEvictingServerIsAcceptedIfAllowedOrIfItWillNotSay() throws Exception {
        redis.cli("CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
        redis.cli("CONFIG", "SET", "maxmemory", "100mb");
        Setup setup = Backend.REDIS.setup().withoutWeb().redisAt(redis.port());

        assertThat(setup.startupFailure().fix()).contains("idem.redis.allow-eviction");
        assertThat(pay(
                        open(setup.set("idem.redis.allow-eviction", true).start())
                                .bean(Idem.class),
                        "k"))
                .isEqualTo("run 1");
        redis.cli("ACL", "SETUSER", "default", "-info");
        assertThat(pay(idem(RedisClients.LETTUCE, QUICK), "k")).isEqualTo("run 2");
    }

    @ParameterizedTest
    @EnumSource
    void aClaimRunsNothingUntilAReplicaHasIt(RedisClients client) throws Exception {
        FaultyLink replication = open(new FaultyLink(redis.port()));
        RedisServer replica = open(redis.replicaThrough(replication.port()));
        Idem idem = idem(client, QUICK);
        pay(idem, "first", () -> assertThat(replica.recordKeys()).hasSize(1));
        replication.freeze(true);

        assertThatThrownBy(() -> pay(idem, "k")).isInstanceOf(IdemException.StoreUnavailable.class);
        App hasty = open(Backend.REDIS
                .setup()
                .withoutWeb()
                .redisAt(redis.port())
                .set("idem.redis.wait-for-replica", false)
                .start());
        assertThat(pay(hasty.bean(Idem.class), "k")).isEqualTo("run 2");

        replication.freeze(false);
        assertThat(eventually(() -> pay(idem, "k"))).isEqualTo("run 3");
    }

    @Test
    void theApplicationsOwnConnectionsMayComeAndGoWhileClaimsWaitForAReplica() throws Exception {
        open(redis.replicaThrough(redis.port()));
        RedisConnectionFactory factory =
                open(RedisClients.LETTUCE.standalone(redis.port())).factory();
        Idem idem = open(Idem.builder("test", open(new RedisStore(factory, RedisStore.Options.DEFAULTS)))
                .build());

        Race.of(2, thread -> {
            for (int i = 0; i < 200; i++) {
                if (thread == 0) {
                    pay(idem, "k" + i);
                } else {
                    new StringRedisTemplate(factory).executePipelined((RedisCallback<String>) RedisConnection::ping);
                }
            }
            return thread;
        });

        assertThat(runs).hasValue(200);
    }

    @Test
    void afterASentinelFailoverEveryClientRemembersAndGoesOn() throws Exception {
        open(redis.replicaThrough(redis.port()));
        RedisServer sentinel = open(RedisServer.sentinelFor(redis));
        List<Idem> instances = new ArrayList<>();
        for (RedisClients client : RedisClients.values()) {
            instances.add(open(Idem.builder(
                            "test",
                            open(new RedisStore(open(client.sentinel(sentinel)).factory(), QUICK)))
                    .build()));
        }
        pay(instances.get(0), "before");
        pay(instances.get(0), "later, so that the first result has reached the replica");

        redis.close();

        for (Idem idem : instances) {
            assertThat(eventually(() -> pay(idem, "before"))).isEqualTo("run 1");
            assertThat(eventually(() -> pay(idem, "after"))).isEqualTo("run 3");
        }
    }

    private Idem idem(RedisClients client, RedisStore.Options options) throws Exception {
        return open(Idem.builder("test", store(client, link.port(), options)).build());
    }

    private RedisStore store(RedisClients client, int port, RedisStore.Options options) throws Exception {
        return open(new RedisStore(open(client.standalone(port)).factory(), options));
    }

    private String pay(Idem idem, String key) {
        return pay(idem, key, () -> {});
    }

    private String pay(Idem idem, String key, Runnable meanwhile) {
        return idem.guard("pay", key).call(String.class, () -> {
            meanwhile.run();
            return "run " + runs.incrementAndGet();
        });
    }

    /** Tries again as a client would, when told to. */
    private static String eventually(Callable<String> call) {
        return await().atMost(Duration.ofSeconds(40))
                .ignoreExceptionsMatching(e -> e instanceof IdemException refusal
                        && refusal.retryAfter().isPresent())
                .until(call, Objects::nonNull);
    }

    private <T extends AutoCloseable> T open(T resource) {
        opened.push(resource);
        return resource;
    }
}
