package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

class RabbitBinderTest extends BinderContract {

    @Override
    Shop newShop() {
        return Binders.onRabbit();
    }

    @Test
    void aMessageWaitsInADirectContainerWithOneTryAndADeadLetterQueue() throws IOException {
        try (Shop own = newShop()) {
            own.bind("reserve", "direct", "direct")
                    .set("spring.cloud.stream.bindings.reserve-in-0.consumer.max-attempts", 1)
                    .set("spring.cloud.stream.rabbit.default.consumer.container-type", "direct")
                    .set("spring.cloud.stream.rabbit.default.consumer.auto-bind-dlq", true)
                    .start(Functions.Reserve.class);
            Order order = Order.fresh();

            // A message is requeued after a second, in which it is refused fewer times than this.
            own.bean(Idem.class)
                    .lock("order", order.orderNo())
                    .run(() -> own.await(15, "locked", () -> own.send("direct", order)));

            Machine.until("the order's row", () -> own.rowsOf(order) > 0);
            assertThat(own.runsOf(order)).isEqualTo(1);
        }
    }

    @Test
    void aBindingThatDoesNotAcknowledgeAfterItsFunctionIsRefused() throws IOException {
        for (String mode : List.of("NONE", "MANUAL")) {
            assertRefused(
                    newShop()
                            .bind("shipOrder", "refused", "refused")
                            .set("spring.cloud.stream.rabbit.default.consumer.acknowledge-mode", mode),
                    "acknowledge-mode at AUTO",
                    ShipOrder.class);
        }
    }
}
