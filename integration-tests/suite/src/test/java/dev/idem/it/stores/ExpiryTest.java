package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.servers.RedisServer;
import dev.idem.store.MemoryStore;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

@Tag("once")
@Tag("patient")
class ExpiryTest {

    private static final int KEYS = 100_000;
    private static final int PER_TRANSACTION = 250;

    @ParameterizedTest
    @EnumSource(names = {"MEMORY", "POSTGRESQL"})
    void shortLivedKeysLeaveNothingBehindAndLiveOnesStay(Backend backend) {
        fillAndDrain(backend);
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "MARIADB", "H2"})
    @Tag("soak")
    void theSameHoldsOnTheOtherStores(Backend backend) {
        fillAndDrain(backend);
    }

    private static void fillAndDrain(Backend backend) {
        try (RedisServer redis = new RedisServer();
                App app = backend.setup()
                        .withoutWeb()
                        .redisAt(redis.port())
                        .set("idem.purge-interval", "200ms")
                        .start()) {
            Idem idem = app.bean(Idem.class);
            idem.guard("live", "key").call(String.class, () -> "kept");
            AtomicInteger next = new AtomicInteger();
            Runnable some = () -> {
                for (int i = 0; i < PER_TRANSACTION; i++) {
                    idem.guard("brief", "key " + next.incrementAndGet())
                            .ttl(Duration.ofMillis(200))
                            .run(() -> {});
                }
            };

            // Many to a transaction, or the disk's flushes would take minutes.
            Race.of(4, thread -> {
                for (int i = 0; i < KEYS / PER_TRANSACTION / 4; i++) {
                    if (backend.isDatabase()) {
                        app.transactions().executeWithoutResult(status -> some.run());
                    } else {
                        some.run();
                    }
                }
                return thread;
            });

            assertThat(next).hasValue(KEYS);
            await().atMost(Duration.ofSeconds(90)).until(() -> records(backend, app, redis) == 1);
            assertThat(idem.guard("live", "key").call(String.class, () -> "ran again"))
                    .isEqualTo("kept");
        }
    }

    private static int records(Backend backend, App app, RedisServer redis) {
        return switch (backend) {
            case MEMORY -> app.bean(MemoryStore.class).size();
            case REDIS -> redis.recordKeys().size();
            case POSTGRESQL, MARIADB, MYSQL, H2 ->
                app.bean(JdbcTemplate.class).queryForObject("SELECT COUNT(*) FROM idem_record", Integer.class);
        };
    }
}
