package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.Message;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

class KafkaBinderTest extends BinderContract {

    @Component("byHand")
    static class ByHand implements Consumer<Message<Order>> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent
        @Transactional
        public void accept(Message<Order> message) {
            Acknowledgment acknowledgment = message.getHeaders().get(KafkaHeaders.ACKNOWLEDGMENT, Acknowledgment.class);
            work.on(message.getPayload());
            if (work.runsOf(message.getPayload()) == 1) {
                acknowledgment.nack(Duration.ofMillis(10));
            } else {
                acknowledgment.acknowledge();
            }
        }
    }

    @Component("batchById")
    static class BatchById implements Consumer<List<Order>> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent
        @Transactional
        public void accept(List<Order> orders) {
            orders.forEach(work::on);
        }
    }

    @Override
    Shop newShop() {
        return Binders.onKafka();
    }

    @Test
    void aRecordThatIsSentBackByHandRunsAgain() throws IOException {
        try (Shop own = newShop()) {
            own.bind("byHand", "by-hand", "by-hand")
                    .set("spring.cloud.stream.kafka.default.consumer.ack-mode", "MANUAL")
                    .start(ByHand.class);
            Order order = Order.fresh();

            own.send("by-hand", order);

            Machine.until("the second run", () -> own.runsOf(order) >= 2);
            assertThat(own.runsOf(order)).isEqualTo(2);
        }
    }

    @Test
    void aMessageWaitsInATransactionalBinderToo() throws IOException {
        try (Shop own = newShop()) {
            own.bind("reserve", "in-transaction", "in-transaction")
                    .set("spring.cloud.stream.kafka.binder.transaction.transaction-id-prefix", "shop-")
                    .set("spring.cloud.stream.kafka.binder.required-acks", "all")
                    .start(Functions.Reserve.class);
            Order order = Order.fresh();

            whileLocked(own, order, () -> own.send("in-transaction", order));

            Machine.until("the order's row", () -> own.rowsOf(order) > 0);
            assertThat(own.runsOf(order)).isEqualTo(1);
        }
    }

    @Test
    void aFunctionWithOutputMayNotAcknowledgeByHand() throws IOException {
        assertRefused(
                newShop()
                        .bind("invoice", "refused", "refused")
                        .set("spring.cloud.stream.kafka.default.consumer.ack-mode", "MANUAL"),
                "Remove the binding's ack-mode",
                Functions.Invoice.class);
    }

    @Test
    void aBatchNeedsAKeyOverItsElements() throws IOException {
        assertRefused(
                newShop()
                        .bind("batchById", "refused", "refused")
                        .set("spring.cloud.stream.bindings.batchById-in-0.consumer.batch-mode", true),
                "over #item alone",
                BatchById.class);
    }
}
