package dev.idem.manual.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.servers.Machine;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.jms.JmsAutoConfiguration;
import org.springframework.boot.autoconfigure.jms.artemis.ArtemisAutoConfiguration;
import org.springframework.boot.autoconfigure.kafka.KafkaAutoConfiguration;
import org.springframework.boot.test.autoconfigure.jdbc.AutoConfigureJdbc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.converter.StringJsonMessageConverter;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** Each test sends a new message last. When that one has had its effect, the repeats before it have been handled too. */
@SpringBootTest(
        webEnvironment = WebEnvironment.NONE,
        properties = {
            "spring.sql.init.schema-locations=classpath:messaging/schema.sql",
            "spring.kafka.consumer.auto-offset-reset=earliest",
            "spring.kafka.consumer.fetch-max-wait=50ms",
            "spring.artemis.mode=embedded",
            "spring.artemis.embedded.enabled=true",
            "spring.artemis.embedded.queues=restock",
            "spring.jms.listener.receive-timeout=50ms"
        })
@DirtiesContext
class ListenersTest {

    @Configuration
    @AutoConfigureJdbc
    @ImportAutoConfiguration({
        IdemAutoConfiguration.class,
        KafkaAutoConfiguration.class,
        ArtemisAutoConfiguration.class,
        JmsAutoConfiguration.class
    })
    @Import({ShipmentListener.class, RedemptionListener.class, RestockListener.class, RefundImport.class})
    static class Application {
        @Bean
        StringJsonMessageConverter jsonConverter() {
            return new StringJsonMessageConverter();
        }

        @Bean
        KafkaAdmin.NewTopics topics() {
            return new KafkaAdmin.NewTopics(
                    TopicBuilder.name("paid-orders").partitions(1).build(),
                    TopicBuilder.name("redeemed-coupons").partitions(1).build());
        }
    }

    @Autowired
    private JdbcTemplate jdbc;

    @Autowired
    private KafkaTemplate<String, String> kafka;

    @DynamicPropertySource
    static void broker(DynamicPropertyRegistry properties) {
        properties.add("spring.kafka.bootstrap-servers", () -> SharedKafka.ADDRESS);
    }

    @Test
    void anOrderThatIsPublishedTwiceIsShippedOnce() {
        for (String orderNo : List.of("A1", "A1", "A2")) {
            kafka.send("paid-orders", "{\"orderNo\":\"" + orderNo + "\",\"amount\":30}")
                    .join();
        }
        Machine.until(
                "the last order", () -> column("SELECT order_no FROM shipment").contains("A2"));

        assertThat(column("SELECT order_no FROM shipment")).containsExactlyInAnyOrder("A1", "A2");
    }

    @Test
    void aBatchListenerGetsOnlyTheNewCouponsEachWithItsOwnCustomer() {
        String redemptions = "SELECT code || ' by ' || customer FROM redemption";
        redeem("alice", "C1");
        Machine.until("the first coupon", () -> !column(redemptions).isEmpty());

        redeem("alice", "C1");
        redeem("bob", "C2");
        redeem("bob", "C2");
        redeem("carol", "C3");
        Machine.until(
                "the last coupon", () -> column("SELECT code FROM redemption").contains("C3"));

        assertThat(column(redemptions)).containsExactlyInAnyOrder("C1 by alice", "C2 by bob", "C3 by carol");
    }

    @Test
    void aDeliveryThatIsAnnouncedTwiceIsAddedToTheStockOnce(@Autowired JmsTemplate jms) {
        jdbc.update("INSERT INTO stock VALUES ('tea', 0), ('mug', 0)");
        for (String sku : List.of("tea", "tea", "mug")) {
            jms.convertAndSend("restock", sku, message -> {
                message.setStringProperty("deliveryNo", "delivery-of-" + sku);
                message.setIntProperty("units", 5);
                return message;
            });
        }
        Machine.until(
                "the last delivery",
                () -> column("SELECT sku FROM stock WHERE units > 0").contains("mug"));

        assertThat(column("SELECT units FROM stock")).containsExactly("5", "5");
    }

    @Test
    void eachRefundIsImportedOnceHoweverOftenItIsListed(@Autowired RefundImport refunds) {
        Refund first = new Refund("R1", 10);

        refunds.importRefunds(List.of(first, first));
        refunds.importRefunds(List.of(first, new Refund("R2", 20)));

        assertThat(column("SELECT refund_no FROM refund")).containsExactlyInAnyOrder("R1", "R2");
    }

    /** Does not wait for the broker, so that consecutive messages can share a batch. */
    private void redeem(String customer, String code) {
        var unused = kafka.send("redeemed-coupons", customer, "{\"code\":\"" + code + "\"}");
    }

    private List<String> column(String query) {
        return jdbc.queryForList(query, String.class);
    }
}
