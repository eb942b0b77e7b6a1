package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The manual's example, on the Kafka binder. {@link BinderContract} has the slower tests. */
@Timeout(200)
class StreamExampleTest {

    @Test
    void anOrderThatIsSentTwiceDuringAnOutageOfTheStoreIsShippedOnce() throws IOException {
        try (Shop shop = Binders.onKafka()) {
            shop.set("spring.cloud.stream.bindings.shipOrder-in-0.consumer.max-attempts", 2)
                    .bind("shipOrder", "orders", "shipping")
                    .start(ShipOrder.class);
            Order order = Order.fresh();

            shop.toStore.down(true);
            shop.await(3, "store-unavailable", () -> shop.send("orders", order));
            shop.await(1, "replayed", () -> {
                shop.toStore.down(false);
                shop.send("orders", order);
            });

            assertThat(shop.rowsOf(order)).isEqualTo(1);
        }
    }
}
