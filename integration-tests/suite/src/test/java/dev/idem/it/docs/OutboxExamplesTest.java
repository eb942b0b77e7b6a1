package dev.idem.it.docs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.idem.Attempt;
import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.Outbox;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.servers.Machine;
import dev.idem.spring.OutboxHandler;
import dev.idem.spring.client.IdempotencyInterceptor;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.web.client.RestClient;

/** The handlers of docs/outbox.md, with a real broker and a real receiver. */
@Tag("once")
@Timeout(90)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class OutboxExamplesTest {

    record OrderEvent(String orderNo, String status) {}

    static class Handlers {
        private final KafkaTemplate<String, String> kafka;
        private final RestClient partner;

        Handlers(KafkaTemplate<String, String> kafka, @Value("${partner}") String address) {
            this.kafka = kafka;
            partner = RestClient.builder()
                    .baseUrl(address)
                    .requestInterceptor(new IdempotencyInterceptor())
                    .build();
        }

        @OutboxHandler("order-events")
        public void publish(OrderEvent event) throws InterruptedException, ExecutionException {
            ProducerRecord<String, String> message =
                    new ProducerRecord<>("order-events", event.orderNo(), event.status());
            message.headers()
                    .add("event-id", Attempt.current().derivedKey("event").getBytes(UTF_8));
            kafka.send(message).get();
        }

        @OutboxHandler("partner-webhook")
        public void notifyPartner(OrderEvent event) {
            partner.post()
                    .uri("/order-events")
                    .contentType(MediaType.APPLICATION_JSON)
                    .body(event)
                    .retrieve()
                    .toBodilessEntity();
        }
    }

    private record Webhook(String key, String body) {}

    private final List<Webhook> webhooks = new CopyOnWriteArrayList<>();
    private HttpServer receiver;
    private App app;
    private Outbox outbox;
    private Backlog backlog;

    @BeforeAll
    void start() throws IOException {
        receiver = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        receiver.createContext("/order-events", this::failTheFirst);
        receiver.start();
        app = Backend.H2
                .setup(Handlers.class)
                .withoutWeb()
                .with("kafka")
                .set("spring.kafka.bootstrap-servers", Machine.LOOPBACK + ":" + Brokers.KAFKA.get())
                .set(
                        "partner",
                        "http://" + Machine.LOOPBACK + ":"
                                + receiver.getAddress().getPort())
                .start();
        outbox = app.bean(Outbox.class);
        backlog = app.bean(Idem.class).backlog();
    }

    @AfterAll
    void stop() {
        app.close();
        receiver.stop(0);
    }

    @Test
    void eventsThatTheBrokerRefusedAtFirstArePublishedInOrder() throws Exception {
        try (Admin admin = Admin.create(app.bean(KafkaAdmin.class).getConfigurationProperties())) {
            // Only the broker knows this limit, so a handler that did not wait for its answer would lose the events.
            admin.createTopics(List.of(
                            new NewTopic("order-events", 1, (short) 1).configs(Map.of("max.message.bytes", "1"))))
                    .all()
                    .get();
            for (String status : List.of("PAID", "SHIPPED")) {
                OrderEvent event = new OrderEvent("A1", status);
                app.transactions().executeWithoutResult(unused -> {
                    outbox.add("order-events", event, event.orderNo());
                });
            }
            Machine.until(
                    "a refusal",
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
        awaitEmptyOutbox();

        List<ConsumerRecord<String, String>> published = readTopic();
        assertThat(published).extracting(ConsumerRecord::value).containsExactly("PAID", "SHIPPED");
        assertThat(published)
                .extracting(
                        each -> new String(each.headers().lastHeader("event-id").value(), UTF_8))
                .doesNotHaveDuplicates();
    }

    @Test
    void eachDeliveryOfAWebhookHasItsKeyAndAnEqualEntryHasAnother() {
        for (int entry = 0; entry < 2; entry++) {
            app.transactions()
                    .executeWithoutResult(unused -> outbox.add("partner-webhook", new OrderEvent("A1", "PAID")));
            awaitEmptyOutbox();
        }

        assertThat(webhooks)
                .extracting(Webhook::body)
                .hasSize(3)
                .containsOnly("{\"orderNo\":\"A1\",\"status\":\"PAID\"}");
        assertThat(webhooks.get(0).key())
                .isNotBlank()
                .isEqualTo(webhooks.get(1).key())
                .isNotEqualTo(webhooks.get(2).key());
    }

    /** The HTTP client does not retry a 500, so the next request is a delivery of its own. */
    private void failTheFirst(HttpExchange exchange) throws IOException {
        webhooks.add(new Webhook(
                exchange.getRequestHeaders().getFirst("Idempotency-Key"),
                new String(exchange.getRequestBody().readAllBytes(), UTF_8)));
        exchange.sendResponseHeaders(webhooks.size() == 1 ? 500 : 204, -1);
        exchange.close();
    }

    private void awaitEmptyOutbox() {
        Machine.until("an empty outbox", () -> backlog.outbox().isEmpty());
    }

    @SuppressWarnings("unchecked")
    private List<ConsumerRecord<String, String>> readTopic() {
        TopicPartition partition = new TopicPartition("order-events", 0);
        List<ConsumerRecord<String, String>> read = new ArrayList<>();
        try (Consumer<String, String> consumer = app.bean(ConsumerFactory.class).createConsumer()) {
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
