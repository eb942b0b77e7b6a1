package dev.idem.manual.migrating;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.test.annotation.DirtiesContext;

/** The context is closed afterwards, so that its job does not keep running beside other tests. */
@DirtiesContext
@SpringBootTest(
        classes = MigrationTest.Application.class,
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "idem.caller-header=User-Id",
            "idem.token.path=/api/token",
            "idem.token.header=Submit-Token",
            "stock-report.cron=* * * * * *",
            "spring.sql.init.schema-locations=classpath:migrating/schema.sql"
        })
class MigrationTest {

    @Configuration
    @EnableAutoConfiguration
    @EnableScheduling
    @ComponentScan
    static class Application {}

    @LocalServerPort
    private int port;

    @Autowired
    private JdbcTemplate jdbc;

    @Autowired
    private Stock stock;

    @Autowired
    private Idem idem;

    @Test
    void aTokenUnderTheOldNamesPlacesOneOrder() {
        String token = Http.get(port, "/api/token").user("alice").send().field("token");
        Http order = Http.post(port, "/orders")
                .user("alice")
                .header("Submit-Token", token)
                .json("{'sku':'tea','quantity':1}");

        Race.assertOneEffect(order::send, () -> rows("orders"));
    }

    @Test
    void theOldAnnotationStopsADoubleClick() {
        Http review = Http.post(port, "/reviews").user("alice").json("{'sku':'tea','text':'Good'}");

        Race.assertOneEffect(review::send, () -> rows("review"));
    }

    @Test
    void theLockLetsOneBuyerReserveTheLastItem() {
        jdbc.update("INSERT INTO stock VALUES ('tea', 1)");

        assertThat(Race.of(8, buyer -> stock.reserve("tea"))).containsOnlyOnce(true);
    }

    @Test
    void theJobRunsOnItsScheduleAndADirectCallIsRejectedWhileItsLockIsHeld() {
        await().atMost(Duration.ofSeconds(30)).until(() -> rows("stock_report") > 0);

        idem.lock("stock-report", "all")
                .waitFor(Duration.ofSeconds(30))
                .run(() -> assertThatThrownBy(CompletableFuture.runAsync(
                                stock::writeStockReport, work -> new Thread(work).start())::join)
                        .hasCauseInstanceOf(IdemException.Locked.class));
    }

    private long rows(String table) {
        return requireNonNull(jdbc.queryForObject("SELECT COUNT(*) FROM " + table, Long.class));
    }
}
