package dev.idem.spring.internal.messaging;

import dev.idem.spring.internal.method.GuardedMethod;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;

/** The kinds of listener. Each is known by names, so that none of its classes is loaded unless it is used. */
enum Broker {
    KAFKA("org.springframework.kafka.annotation.KafkaListener", "org.springframework.kafka.annotation.KafkaHandler"),
    RABBIT(
            "org.springframework.amqp.rabbit.annotation.RabbitListener",
            "org.springframework.amqp.rabbit.annotation.RabbitHandler"),
    JMS("org.springframework.jms.annotation.JmsListener", ""),
    ROCKETMQ("", "");

    private static final String ROCKETMQ_LISTENER = "org.apache.rocketmq.spring.annotation.RocketMQMessageListener";

    private final String listener;
    private final String handler;

    Broker(String listener, String handler) {
        this.listener = listener;
        this.handler = handler;
    }

    static @Nullable Broker of(GuardedMethod guarded) {
        if (guarded.method().getName().equals("onMessage") && guarded.hasOnMethodOrClass(ROCKETMQ_LISTENER)) {
            return ROCKETMQ;
        }
        return Stream.of(KAFKA, RABBIT, JMS)
                .filter(broker -> guarded.has(broker.listener) || guarded.has(broker.handler))
                .findFirst()
                .orElse(null);
    }

    /**
     * Makes this broker's containers tell the guard what they deliver. They must not have started. Only RocketMQ's show in
     * public which bean they call, so with the other brokers the containers of unguarded listeners are hooked as well.
     */
    void hook(ListableBeanFactory beans, Predicate<Object> isNew) {
        switch (this) {
            case KAFKA -> KafkaDelivery.hook(beans, isNew);
            case RABBIT -> RabbitDelivery.hook(beans, isNew);
            case JMS -> JmsDelivery.hook(beans, isNew);
            case ROCKETMQ -> RocketDelivery.hook(beans, isNew);
        }
    }
}
