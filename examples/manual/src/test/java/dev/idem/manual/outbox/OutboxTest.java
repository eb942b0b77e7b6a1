package dev.idem.manual.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.Outbox;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.manual.messaging.SharedKafka;
import dev.idem.servers.Machine;
import dev.idem.test.DueWork;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.kafka.KafkaAutoConfiguration;
import org.springframework.boot.test.autoconfigure.jdbc.AutoConfigureJdbc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.client.RestClient;

/** The handlers run against a real broker and a real HTTP receiver. */
@SpringBootTest(
        webEnvironment = WebEnvironment.NONE,
        properties = {
            "spring.sql.init.schema-locations=classpath:outbox/schema.sql",
            "spring.kafka.consumer.fetch-max-wait=50ms"
        })
@DirtiesContext
class OutboxTest {

    @Configuration
    @AutoConfigureJdbc
    @ImportAutoConfiguration({IdemAutoConfiguration.class, KafkaAutoConfiguration.class})
    @Import({Orders.class, Receipts.class, OrderEventPublisher.class, PartnerWebhook.class})
    static class Application {
        @Bean
        RestClient.Builder restClients() {
            return RestClient.builder();
        }
    }

    private record Webhook(String key, String body) {}

    private static final List<Webhook> WEBHOOKS = new CopyOnWriteArrayList<>();
    private static HttpServer partner;

    @Autowired
    private Idem idem;

    @Autowired
    private Orders orders;

    @Autowired
    private TransactionTemplate transactions;

    @DynamicPropertySource
    static void startServers(DynamicPropertyRegistry properties) throws IOException {
        partner = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        partner.createContext("/order-events", OutboxTest::failTheFirstRequest);
        partner.start();
        properties.add(
                "partner.url",
                () -> "http://" + Machine.LOOPBACK + ":" + partner.getAddress().getPort());
        properties.add("spring.kafka.bootstrap-servers", () -> SharedKafka.ADDRESS);
    }

    @AfterAll
    static void stopThePartner() {
        partner.stop(0);
    }

    @Test
    void onlyAPaymentThatCommitsGetsAReceipt(@Autowired JdbcTemplate jdbc) {
        transactions.executeWithoutResult(transaction -> {
            orders.markPaid("A1", 30);
            transaction.setRollbackOnly();
        });
        orders.markPaid("A2", 30);
        emptyTheOutbox();

        assertThat(jdbc.queryForList("SELECT order_no FROM receipt", String.class))
                .containsExactly("A2");
    }

    @Test
    void eventsThatTheBrokerRejectedAtFirstArePublishedInOrder(
            @Autowired KafkaAdmin kafka, @Autowired ConsumerFactory<String, String> consumers) throws Exception {
        Backlog backlog = idem.backlog();
        try (Admin admin = Admin.create(kafka.getConfigurationProperties())) {
            // Only the broker knows this limit, so a handler that did not wait for its answer would lose the events.
            NewTopic topic = new NewTopic("order-events", 1, (short) 1).configs(Map.of("max.message.bytes", "1"));
            admin.createTopics(List.of(topic)).all().get();
            orders.changeStatus("A1", "PAID");
            orders.changeStatus("A1", "SHIPPED");
            Machine.until(
                    "a rejection",
                    () -> backlog.outbox().isEmpty()
                            || !backlog.failedEntries(1).isEmpty());
            assertThat(backlog.outbox()).extracting(Backlog.Count::pending).containsExactly(2L);

            admin.incrementalAlterConfigs(Map.of(
                            new ConfigResource(ConfigResource.Type.TOPIC, "order-events"),
                            List.of(new AlterConfigOp(
                                    new ConfigEntry("max.message.bytes", ""), AlterConfigOp.OpType.DELETE))))
                    .all()
                    .get();
        }
        emptyTheOutbox();

        List<ConsumerRecord<String, String>> published = readTopic(consumers);
        assertThat(published).extracting(ConsumerRecord::value).containsExactly("PAID", "SHIPPED");
        assertThat(published)
                .extracting(
                        each -> new String(each.headers().lastHeader("event-id").value(), UTF_8))
                .doesNotHaveDuplicates();
    }

    @Test
    void eachDeliveryOfAWebhookHasTheSameKeyAndAnEqualEntryHasAnother(@Autowired Outbox outbox) {
        for (int entry = 0; entry < 2; entry++) {
            transactions.executeWithoutResult(unused -> outbox.add("partner-webhook", new OrderEvent("A1", "PAID")));
            emptyTheOutbox();
        }

        assertThat(WEBHOOKS)
                .extracting(Webhook::body)
                .hasSize(3)
                .containsOnly("{\"orderNo\":\"A1\",\"status\":\"PAID\"}");
        assertThat(WEBHOOKS.get(0).key())
                .isNotBlank()
                .isEqualTo(WEBHOOKS.get(1).key())
                .isNotEqualTo(WEBHOOKS.get(2).key());
    }

    /** The HTTP client does not retry a 500, so the next request is a delivery of its own. */
    private static void failTheFirstRequest(HttpExchange exchange) throws IOException {
        WEBHOOKS.add(new Webhook(
                exchange.getRequestHeaders().getFirst("Idempotency-Key"),
                new String(exchange.getRequestBody().readAllBytes(), UTF_8)));
        exchange.sendResponseHeaders(WEBHOOKS.size() == 1 ? 500 : 204, -1);
        exchange.close();
    }

    private void emptyTheOutbox() {
        Machine.until("an empty outbox", () -> {
            DueWork.run(idem);
            return idem.backlog().outbox().isEmpty();
        });
    }

    private static List<ConsumerRecord<String, String>> readTopic(ConsumerFactory<String, String> consumers) {
        TopicPartition partition = new TopicPartition("order-events", 0);
        List<ConsumerRecord<String, String>> read = new ArrayList<>();
        try (Consumer<String, String> consumer = consumers.createConsumer()) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            Machine.until("the end of the topic", () -> {
                consumer.poll(Duration.ofMillis(100)).forEach(read::add);
                return read.size() >= end;
            });
        }
        return read;
    }
}
