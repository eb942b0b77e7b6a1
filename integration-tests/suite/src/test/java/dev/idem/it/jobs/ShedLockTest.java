package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.jdbctemplate.JdbcTemplateLockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;

/** The two rolling deployments with which docs/migrating.md moves a job from ShedLock to Idem. */
@Tag("once")
@Timeout(120)
class ShedLockTest {

    private static final AtomicReference<Stub> WORK = new AtomicReference<>();

    private final String database = Backend.H2.setup().get("spring.datasource.url");
    private Instant day = Instant.parse("2027-01-01T01:00:00Z");

    @EnableScheduling
    static class Scheduling {

        @Bean
        static HandScheduler taskScheduler() {
            return new HandScheduler();
        }
    }

    @EnableSchedulerLock(defaultLockAtMostFor = "1m")
    static class ShedLock {

        @Bean
        static LockProvider lockProvider(JdbcTemplate jdbc) {
            jdbc.execute("CREATE TABLE IF NOT EXISTS shedlock (name VARCHAR(64) PRIMARY KEY, lock_until TIMESTAMP(3),"
                    + " locked_at TIMESTAMP(3), locked_by VARCHAR(255))");
            return new JdbcTemplateLockProvider(jdbc);
        }
    }

    static class Before {

        @Scheduled(cron = "0 0 2 * * *", zone = "UTC")
        @SchedulerLock(name = "report")
        public void report() throws Exception {
            Stub.run(WORK.get().id());
        }
    }

    static class During {

        @Scheduled(cron = "0 0 2 * * *", zone = "UTC")
        @SchedulerLock(name = "report")
        @Idempotent(name = "report")
        @DistributedLock(name = "report", key = "'all'")
        public void report() throws Exception {
            Stub.run(WORK.get().id());
        }
    }

    static class After {

        @Scheduled(cron = "0 0 2 * * *", zone = "UTC")
        @Idempotent(name = "report")
        @DistributedLock(name = "report", key = "'all'")
        public void report() throws Exception {
            Stub.run(WORK.get().id());
        }
    }

    @Test
    void eachTickHasOneRunWhicheverTwoReleasesMeet() {
        try (App before = start(ShedLock.class, Before.class);
                App during = start(ShedLock.class, During.class);
                App after = start(After.class)) {
            assertSecondSkipsWhileFirstRuns(before, during);
            assertSecondSkipsWhileFirstRuns(during, before);
            assertSecondSkipsWhileFirstRuns(during, after);
            assertSecondSkipsWhileFirstRuns(after, during);

            for (int i = 0; i < 10; i++) {
                Stub work = nextTick(Stub.plain());
                Race.of(2, index -> fire(index == 0 ? during : after));
                assertThat(work.runs()).isOne();
            }
        }
    }

    private App start(Class<?>... release) {
        return Backend.H2
                .setup(Scheduling.class)
                .add(release)
                .withoutWeb()
                .set("spring.datasource.url", database)
                .set("idem.namespace", "shop")
                .start();
    }

    private void assertSecondSkipsWhileFirstRuns(App first, App second) {
        Stub work = nextTick(Stub.blocking(run -> {}));
        CompletableFuture<?> running = CompletableFuture.runAsync(() -> fire(first));
        work.awaitEntered();

        fire(second);
        work.unblock();
        running.join();

        assertThat(work.runs()).isOne();
    }

    private Stub nextTick(Stub work) {
        day = day.plus(Duration.ofDays(1));
        WORK.set(work);
        return work;
    }

    private App fire(App app) {
        app.bean(HandScheduler.class).fire("report", day);
        return app;
    }
}
