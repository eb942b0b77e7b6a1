package dev.idem.it.boot;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Codec;
import dev.idem.Guard;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.RedisClients;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.jdbc.JdbcStore;
import dev.idem.redis.RedisStore;
import dev.idem.servers.Http;
import dev.idem.servers.RedisServer;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import dev.idem.test.TestStore;
import java.io.IOException;
import java.lang.reflect.Type;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringBootVersion;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.EnableTransactionManagement;

/** Each property that no other test covers, with a value other than its default, and the beans that can be replaced. */
class PropertiesTest {

    @Test
    void theNamesAndLimitsOfHttpCanBeChanged() {
        TestStore store = new TestStore();
        try (App app = Backend.MEMORY
                .setup(Handlers.class)
                .bean("sharedStore", store)
                .set("idem.caller-header", "Who")
                .set("idem.key-header", "Request-Id")
                .set("idem.max-body-size", "100B")
                .set("idem.token.path", "/api/ticket")
                .set("idem.token.header", "Ticket")
                .set("idem.token.ttl", "1s")
                .set("idem.token.max-per-minute", 2)
                .start()) {
            Http order = app.post("/own-transaction", Stub.plain()).header("Who", "alice");
            Http ticket = Http.get(app.port(), "/api/ticket").header("Who", "alice");

            assertThat(app.keyed("/own-transaction", Stub.plain()).send().outcome())
                    .isEqualTo("401 caller-unknown");
            assertThat(order.key("k").send().outcome()).isEqualTo("400 key-missing");
            assertThat(order.header("Request-Id", "k").send().outcome()).isEqualTo("201");
            assertThat(order.header("Request-Id", "l")
                            .json(" ".repeat(101))
                            .send()
                            .outcome())
                    .isEqualTo("413 too-large");
            assertThat(order.header("Ticket", ticket.send().field("token"))
                            .send()
                            .outcome())
                    .isEqualTo("201");
            String stale = ticket.send().field("token");
            store.advance(Duration.ofMillis(1100));
            assertThat(order.header("Ticket", stale).send().outcome()).isEqualTo("400 token-invalid");
            assertThat(ticket.send().outcome()).isEqualTo("429 too-many-tokens");
        }
    }

    @Test
    void theDefaultsOfTheAnnotationCanBeChanged() {
        try (App app = Backend.MEMORY
                .setup(Handlers.class)
                .set("idem.ttl", "300ms")
                .set("idem.anonymous", true)
                .set("idem.retry-on", IOException.class.getName())
                .set("idem.max-waiters", 0)
                .set("idem.wait-for", "10m")
                .set("idem.token.path", "")
                .start()) {
            Stub stub = Stub.blocking(Stub.failingOnce(new SocketTimeoutException()));
            Http order = app.post("/business-key", stub).user("");
            CompletableFuture<Http.Reply> first = order.start();
            stub.awaitEntered();

            assertThat(order.send().outcome()).isEqualTo("409 in-progress");
            stub.unblock();
            assertThat(first.join().status()).isEqualTo(500);
            assertThat(order.send().outcome()).isEqualTo("201");
            await().until(() -> order.send().field("run").equals("3"));
            assertThat(Http.get(app.port(), "/idempotent-token").send().status())
                    .isEqualTo(404);
        }
    }

    @Test
    void namespacesKeepApplicationsApartAndDefaultToTheirNames() {
        String name = UUID.randomUUID().toString();
        Supplier<Setup> onRedis = () -> new Setup()
                .withoutWeb()
                .with("redis")
                .redisAt(Servers.REDIS.get().port());

        assertThat(result(onRedis.get().set("spring.application.name", name), "first"))
                .isEqualTo("first");
        assertThat(result(onRedis.get().set("idem.namespace", name), "second")).isEqualTo("first");
        assertThat(result(onRedis.get().set("idem.namespace", name + "2"), "third"))
                .isEqualTo("third");
    }

    @Test
    void theOnlyKindOfStoreIsChosenUnasked() {
        try (App redis = new Setup()
                        .withoutWeb()
                        .with("redis")
                        .redisAt(Servers.REDIS.get().port())
                        .start();
                App database = new Setup().withoutWeb().with("jdbc").start()) {
            assertThat(redis.bean(Store.class)).isInstanceOf(RedisStore.class);
            assertThat(database.bean(Store.class)).isInstanceOf(JdbcStore.class);
        }
    }

    @Test
    void aFullMemoryStoreAnswers503() {
        try (App app = Backend.MEMORY
                .setup(Handlers.class)
                .set("idem.memory.max-size", "100B")
                .start()) {
            app.keyed("/own-transaction", Stub.plain()).send();
            Stub stub = Stub.plain();

            Http.Reply refused = app.keyed("/own-transaction", stub).send();

            assertThat(refused.outcome()).isEqualTo("503 store-unavailable");
            assertThat(refused.header("Retry-After")).isEqualTo("1");
            assertThat(stub.runs()).isZero();
        }
    }

    @Test
    void tokensCanLiveInRedisInFrontOfKeysInTheDatabase() {
        try (RedisServer redis = new RedisServer();
                App app = Backend.POSTGRESQL
                        .setup(Handlers.class)
                        .with("redis")
                        .redisAt(redis.port())
                        .set("idem.token.store", "redis")
                        .start()) {
            Http byToken = app.post("/own-transaction", Stub.plain()).token(app.token("alice"));

            assertThat(byToken.send().outcome()).isEqualTo("201");
            assertThat(byToken.send().outcome()).isEqualTo("409 duplicate");
            app.keyed("/own-transaction", Stub.plain()).send();

            assertThat(redis.recordKeys()).hasSize(1);
            assertThat(app.bean(JdbcTemplate.class).queryForList("SELECT state FROM idem_record", String.class))
                    .containsExactly("D");
        }
    }

    @Test
    void anIdemOfTheApplicationsOwnServesTheAnnotationsToo() {
        MemoryStore store = new MemoryStore();
        try (Idem own = Idem.builder("own", store).build();
                App app =
                        new Setup(Handlers.class).with("jdbc").bean("own", own).start()) {
            Http order = app.keyed("/service-transaction", Stub.of(Stub.failingOnce(new IllegalStateException())));

            assertThat(List.of(order.send().status(), order.send().status())).containsExactly(500, 201);
            assertThat(store.size()).isEqualTo(1);
        }
    }

    @Test
    void aCodecOfTheApplicationsOwnIsUsed() {
        Codec shouting = new Codec() {
            @Override
            public byte[] encode(Object value, Type type) {
                return value.toString().toUpperCase(Locale.ROOT).getBytes(UTF_8);
            }

            @Override
            public Object decode(byte[] bytes, Type type) {
                return new String(bytes, UTF_8);
            }
        };
        Setup setup = Backend.MEMORY.setup().withoutWeb().bean("codec", shouting);

        assertThat(List.of(result(setup, "first"), result(setup, "second"))).containsExactly("first", "FIRST");
    }

    @Test
    void theGuardStaysOutsideATransactionAdviceThatIsOrderedFirst() {
        try (App app = Backend.H2.setup(Handlers.class, EarlyTransactions.class).start()) {
            Http order = app.keyed("/own-transaction", Stub.plain());

            assertThat(List.of(order.send().outcome(), order.send().outcome())).containsExactly("201", "201 replayed");
        }
    }

    @EnableTransactionManagement(order = 0, proxyTargetClass = true)
    static class EarlyTransactions {}

    @Test
    void shutdownWaitsForARunningAttemptButNoLongerThanItsTimeout() {
        for (String timeout : List.of("30s", "100ms")) {
            Setup setup = Backend.REDIS
                    .setup()
                    .withoutWeb()
                    .set("idem.shutdown-timeout", timeout)
                    .set("idem.wait-for", "0s");
            // The length of the work is what is tested: it lies between the two timeouts.
            Stub stub = Stub.of(run -> Thread.sleep(1000));
            CompletableFuture<Throwable> running;
            try (App app = setup.start()) {
                Guard guard = app.bean(Idem.class).guard("operation", "key");
                running = CompletableFuture.supplyAsync(() ->
                        catchThrowable(() -> guard.call(String.class, () -> "run " + Stub.run(stub.id()))));
                stub.awaitEntered();
            }

            assertThat(running.join()).isNull();
            if (timeout.equals("30s")) {
                assertThat(result(setup, "again")).isEqualTo("run 1");
            } else {
                assertThatThrownBy(() -> result(setup, "again")).isInstanceOf(IdemException.InProgress.class);
            }
        }
    }

    @Test
    void oneOfSeveralRedisFactoriesCanBeNamed() throws Exception {
        try (RedisServer chosen = new RedisServer();
                RedisClients.Open first =
                        RedisClients.LETTUCE.standalone(Servers.REDIS.get().port());
                RedisClients.Open second = RedisClients.JEDIS.standalone(chosen.port())) {
            Setup setup =
                    new Setup().withoutWeb().bean("first", first.factory()).bean("second", second.factory());

            assertThat(setup.startupFailure().fix()).contains("idem.redis.connection-factory");
            result(setup.set("idem.redis.connection-factory", "second"), "stored");
            assertThat(chosen.recordKeys()).hasSize(1);
        }
    }

    @Test
    void theStarterRunsOnTheBootThatThisModuleNames() {
        assertThat(SpringBootVersion.getVersion()).isEqualTo(System.getProperty("boot.version"));
    }

    private static String result(Setup setup, String value) {
        try (App app = setup.start()) {
            return app.bean(Idem.class).guard("operation", "key").call(String.class, () -> value);
        }
    }
}
