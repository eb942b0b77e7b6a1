package dev.idem.manual.recipes.consumer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.Walkthrough;
import dev.idem.manual.recipes.PrintedRecipe;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.test.utils.KafkaTestUtils;

class ConsumerRecipeTest {

    private static PrintedRecipe recipe;
    private static ConfigurableApplicationContext shop;
    private static Admin admin;

    private final JdbcTemplate jdbc = shop.getBean(JdbcTemplate.class);

    @BeforeAll
    static void start() {
        recipe = new PrintedRecipe("consumer", Map.of("localhost:9092", Machine.LOOPBACK + ":" + KafkaServer.start()));
        shop = recipe.start(ShippingListener.class, DeadLetters.class, ShippingController.class);
        admin = Admin.create(shop.getBean(KafkaAdmin.class).getConfigurationProperties());
    }

    @AfterAll
    static void stop() {
        admin.close();
        shop.close();
    }

    @BeforeEach
    void forgetTheShipments() {
        jdbc.update("DELETE FROM shipment");
    }

    @Test
    void thePagesCommandsGiveThePagesOutput() {
        try (Walkthrough reader = recipe.reader()) {
            reader.type("/paid-orders/C1");

            // One more copy lands behind the page's two, so its offset shows when all of them are handled.
            awaitAcknowledged(send("C1"));
            reader.typeUntilItMatches("/shipments");
        }
    }

    @Test
    void aMessageWhoseOffsetWasLostIsAcknowledgedAndNotShippedAgain() throws ExecutionException, InterruptedException {
        RecordMetadata message = send("redelivered");
        awaitAcknowledged(message);

        KafkaListenerEndpointRegistry listeners = shop.getBean(KafkaListenerEndpointRegistry.class);
        listeners.stop();
        admin.alterConsumerGroupOffsets(
                        "shipping", Map.of(partitionOf(message), new OffsetAndMetadata(message.offset())))
                .all()
                .get();
        listeners.start();

        awaitAcknowledged(message);
        assertThat(shipments()).containsExactly("redelivered");
    }

    @Test
    @Tag("soak")
    void aMessageThatKeepsFailingIsDeadLetteredAndCanBeSentAgain() {
        jdbc.execute("ALTER TABLE shipment ADD CONSTRAINT broken CHECK (order_no <> 'failing')");
        awaitAcknowledged(send("failing"));
        jdbc.execute("ALTER TABLE shipment DROP CONSTRAINT broken");

        DefaultKafkaConsumerFactory<?, ?> consumers = shop.getBean(DefaultKafkaConsumerFactory.class);
        try (Consumer<?, ?> operator = consumers.createConsumer("operator", "")) {
            operator.subscribe(List.of("paid-orders-dlt"));
            Object payload = KafkaTestUtils.getSingleRecord(operator, "paid-orders-dlt", Duration.ofSeconds(60))
                    .value();
            assertThat(payload).isEqualTo("failing");
        }
        awaitAcknowledged(send("failing"));
        assertThat(shipments()).containsExactly("failing");
    }

    // Boot's template has String serializers.
    @SuppressWarnings("unchecked")
    private static RecordMetadata send(String orderNo) {
        KafkaTemplate<String, String> kafka = shop.getBean(KafkaTemplate.class);
        return kafka.send("paid-orders", orderNo, orderNo).join().getRecordMetadata();
    }

    private static void awaitAcknowledged(RecordMetadata message) {
        Machine.until("the offset to be committed", () -> {
            OffsetAndMetadata committed = admin.listConsumerGroupOffsets("shipping")
                    .partitionsToOffsetAndMetadata()
                    .get()
                    .get(partitionOf(message));
            return committed != null && committed.offset() > message.offset();
        });
    }

    private static TopicPartition partitionOf(RecordMetadata message) {
        return new TopicPartition(message.topic(), message.partition());
    }

    private List<String> shipments() {
        return jdbc.queryForList("SELECT order_no FROM shipment", String.class);
    }
}
