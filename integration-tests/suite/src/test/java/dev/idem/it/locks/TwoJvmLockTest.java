package dev.idem.it.locks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Locking;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.test.Race;
import java.io.UncheckedIOException;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@Tag("once")
class TwoJvmLockTest {

    @RestController
    static class Counter {
        private final JdbcTemplate jdbc;

        Counter(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @PostMapping("/count")
        @DistributedLock(key = "'counter'", name = "count", waitFor = "50s")
        @Transactional
        void count(@RequestParam(defaultValue = "false") boolean die) {
            if (die) {
                Runtime.getRuntime().halt(137);
            }
            jdbc.update("UPDATE counter SET total = ?", total() + 1);
        }

        int total() {
            return jdbc.queryForObject("SELECT total FROM counter", Integer.class);
        }
    }

    @Test
    void onRedisSixteenThreadsOnSmallPoolsLoseNoUpdateAndADeadHoldersLockIsFreeAfterALease() {
        race(Backend.REDIS, 1_600);
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    @Tag("soak")
    void theSameHoldsForLongerAndOnADatabase(Backend backend) {
        race(backend, 10_000);
    }

    private static void race(Backend backend, int calls) {
        Setup setup = backend.setup(Counter.class)
                .set("spring.datasource.hikari.maximum-pool-size", 2)
                .set("idem.lease", "2s");
        Database.execute(
                setup.get("spring.datasource.url"),
                "CREATE TABLE counter (total INT)",
                "INSERT INTO counter VALUES (0)");
        try (App here = setup.start();
                Forked there = setup.fork()) {
            Race.of(16, thread -> {
                Http count = Http.post(thread % 2 == 0 ? here.port() : there.port(), "/count");
                for (int i = 0; i < calls / 16; i++) {
                    assertThat(count.send().outcome()).isEqualTo("200");
                }
                return thread;
            });
            assertThat(here.bean(Counter.class).total()).isEqualTo(calls);

            assertThatThrownBy(Http.post(there.port(), "/count?die=true")::send)
                    .isInstanceOf(UncheckedIOException.class);
            Locking lock = here.bean(Idem.class).lock("count", "counter");
            assertThatThrownBy(() -> lock.run(() -> {})).isInstanceOf(IdemException.Locked.class);
            assertThat(lock.waitFor(Duration.ofMillis(2500)).call(() -> "taken"))
                    .isEqualTo("taken");
        }
    }
}
