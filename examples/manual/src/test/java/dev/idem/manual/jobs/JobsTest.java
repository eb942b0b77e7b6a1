package dev.idem.manual.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.servers.Machine;
import java.time.Clock;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.autoconfigure.jdbc.AutoConfigureJdbc;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.test.jdbc.JdbcTestUtils;

/**
 * Several instances share one database. Each has Spring's own scheduler, on a clock that stands still just before a tick, so
 * it runs that tick at once and never reaches the next.
 */
class JobsTest {

    @AutoConfigureJdbc
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    @EnableScheduling
    static class Application {}

    private final String database = "jdbc:h2:mem:" + UUID.randomUUID();

    @Test
    void twoInstancesChargeOneLateFeeForOneNight() {
        try (ConfigurableApplicationContext shop = instance().run()) {
            JdbcTemplate jdbc = shop.getBean(JdbcTemplate.class);
            jdbc.update("INSERT INTO invoice VALUES (0, FALSE)");

            runTick(LateFees.class, "2030-01-10T02:30+01:00");
            runTick(LateFees.class, "2030-01-10T02:30+01:00");

            assertThat(jdbc.queryForObject("SELECT late_fee FROM invoice", Integer.class))
                    .isEqualTo(1);
        }
    }

    @Test
    void aReportIsSkippedWhileItsLockIsHeldAndTheNextTickRuns() {
        try (ConfigurableApplicationContext shop = instance().run()) {
            JdbcTemplate jdbc = shop.getBean(JdbcTemplate.class);

            shop.getBean(Idem.class)
                    .lock("stock-report", "all")
                    .global()
                    .run(() -> runTick(StockReport.class, "2030-01-10T12:00Z"));
            assertThat(JdbcTestUtils.countRowsInTable(jdbc, "stock_report")).isZero();

            runTick(StockReport.class, "2030-01-10T12:15Z");
            assertThat(JdbcTestUtils.countRowsInTable(jdbc, "stock_report")).isOne();
        }
    }

    /** Starts an instance with the job, and stops it once its scheduler has dealt with the tick. */
    private void runTick(Class<?> job, String tick) {
        ThreadPoolTaskScheduler scheduler = new ThreadPoolTaskScheduler();
        scheduler.setClock(Clock.fixed(OffsetDateTime.parse(tick).toInstant().minusMillis(1), ZoneOffset.UTC));
        ConfigurableApplicationContext instance = instance()
                .sources(job)
                .initializers((GenericApplicationContext context) ->
                        context.registerBean("taskScheduler", ThreadPoolTaskScheduler.class, () -> scheduler))
                .run();
        try (instance) {
            Machine.until(
                    "the tick", () -> scheduler.getScheduledThreadPoolExecutor().getCompletedTaskCount() > 0);
        }
    }

    private SpringApplicationBuilder instance() {
        return new SpringApplicationBuilder(Application.class)
                .web(WebApplicationType.NONE)
                .properties(
                        "spring.datasource.url=" + database,
                        "spring.sql.init.schema-locations=classpath:jobs/schema.sql");
    }
}
