package dev.idem.manual.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.Attempt;
import dev.idem.spring.OutboxHandler;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

@Component
public class OrderEventPublisher {
    private final KafkaTemplate<String, String> kafka;

    public OrderEventPublisher(KafkaTemplate<String, String> kafka) {
        this.kafka = kafka;
    }

    @OutboxHandler("order-events")
    public void publish(OrderEvent event) throws InterruptedException, ExecutionException {
        ProducerRecord<String, String> message = new ProducerRecord<>("order-events", event.orderNo(), event.status());
        message.headers().add("event-id", Attempt.current().derivedKey("event").getBytes(UTF_8));
        kafka.send(message).get();
    }
}
