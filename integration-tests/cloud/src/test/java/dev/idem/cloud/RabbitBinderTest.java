package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.springframework.cloud.stream.config.ConsumerEndpointCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.integration.amqp.inbound.AmqpInboundChannelAdapter;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.support.MessageBuilder;

class RabbitBinderTest extends BinderContract {

    static class Bystander {
        final List<Message<Order>> seen = new CopyOnWriteArrayList<>();

        @Bean
        Consumer<Message<Order>> watch() {
            return seen::add;
        }

        @Bean
        ConsumerEndpointCustomizer<AmqpInboundChannelAdapter> stamping() {
            return (endpoint, destination, group) -> {
                MessageChannel input = endpoint.getOutputChannel();
                endpoint.setOutputChannel((message, timeout) -> input.send(
                        MessageBuilder.fromMessage(message)
                                .setHeader("stamp", group)
                                .build(),
                        timeout));
            };
        }
    }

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
    void aBindingThatCallsNothingGuardedKeepsItsChannelAndGetsNoHeaderFromIdem() throws IOException {
        try (Shop own = newShop()) {
            own.bind("watch", "watched", "watch")
                    .set("spring.cloud.stream.rabbit.default.producer.batching-enabled", true)
                    .set("spring.cloud.stream.rabbit.default.producer.batch-size", 2)
                    .start(Bystander.class, Functions.Billing.class);
            List<Message<Order>> seen = own.bean(Bystander.class).seen;

            own.send("watched", Order.fresh());
            own.send("watched", Order.fresh());

            Machine.until("both fragments", () -> seen.size() == 2);
            assertThat(seen.get(1).getHeaders().keySet())
                    .filteredOn(name -> name.equals("stamp") || name.startsWith("idem"))
                    .containsExactly("stamp");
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
