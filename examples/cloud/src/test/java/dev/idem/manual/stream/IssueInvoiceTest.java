package dev.idem.manual.stream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.spi.Observer;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;

@Timeout(200)
class IssueInvoiceTest {

    private static final int MAX_ATTEMPTS = 2;

    @ComponentScan
    @EnableAutoConfiguration
    @Import(Outcomes.class)
    static class Billing {}

    static class Outcomes implements Observer {
        final List<String> seen = new CopyOnWriteArrayList<>();

        @Override
        public void outcome(String operation, String outcome) {
            seen.add(outcome);
        }
    }

    @Test
    void anOrderThatIsSentDuringAnOutageOfTheDatabaseAndAgainAfterItIsInvoicedOnce() throws IOException {
        try (Database database = Database.postgresql();
                FaultyLink link = new FaultyLink(database.port());
                ConfigurableApplicationContext billing = start(database.through(link.port(), database.create()))) {
            StreamBridge kafka = billing.getBean(StreamBridge.class);
            List<String> outcomes = billing.getBean(Outcomes.class).seen;
            PaidOrder order = new PaidOrder("A1", 1200);

            link.down(true);
            kafka.send("paid-orders", order);
            Machine.until(
                    "the outage to outlast the binder's attempts",
                    () -> Collections.frequency(outcomes, "store-unavailable") > MAX_ATTEMPTS);
            link.down(false);
            kafka.send("paid-orders", order);
            Machine.until("the repeat", () -> outcomes.contains("replayed"));

            assertThat(billing.getBean(JdbcTemplate.class).queryForList("SELECT cents FROM invoice", Integer.class))
                    .containsExactly(1200);
        }
    }

    private static ConfigurableApplicationContext start(String databaseUrl) {
        return SpringApplication.run(
                Billing.class,
                "--spring.config.name=stream",
                "--spring.application.name=billing",
                "--spring.main.web-application-type=none",
                "--spring.kafka.bootstrap-servers=" + Machine.LOOPBACK + ":" + KafkaServer.start(),
                "--spring.cloud.stream.bindings.issueInvoice-in-0.consumer.max-attempts=" + MAX_ATTEMPTS,
                "--spring.datasource.url=" + databaseUrl,
                "--spring.datasource.username=" + Database.USER,
                "--spring.datasource.hikari.connection-timeout=250",
                "--spring.sql.init.mode=always",
                "--logging.level.root=warn");
    }
}
