package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;

import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.type.Types;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** The kinds of listener. Each is known by names, so that none of its classes is loaded unless it is used. */
enum Broker {
    KAFKA(
            "org.springframework.kafka.annotation.KafkaListener",
            "org.springframework.kafka.annotation.KafkaHandler",
            "org.springframework.kafka.config.KafkaListenerEndpointRegistry",
            "org.springframework.kafka.listener.GenericMessageListener"),
    RABBIT(
            "org.springframework.amqp.rabbit.annotation.RabbitListener",
            "org.springframework.amqp.rabbit.annotation.RabbitHandler",
            "org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry",
            "org.springframework.amqp.core.MessageListener"),
    JMS(
            "org.springframework.jms.annotation.JmsListener",
            "",
            "org.springframework.jms.config.JmsListenerEndpointRegistry",
            "jakarta.jms.MessageListener",
            "org.springframework.jms.listener.SessionAwareMessageListener"),
    /** It has no registry: each container is a bean. */
    ROCKETMQ(
            "org.apache.rocketmq.spring.annotation.RocketMQMessageListener",
            "",
            "org.apache.rocketmq.spring.support.DefaultRocketMQListenerContainer",
            "org.apache.rocketmq.spring.core.RocketMQListener",
            "org.apache.rocketmq.spring.core.RocketMQReplyListener",
            "org.apache.rocketmq.client.consumer.listener.MessageListener",
            "org.apache.rocketmq.client.core.RocketMQListener");

    /** The methods through which a container calls a listener that implements one of the brokers' interfaces. */
    private static final Set<String> CALLBACKS =
            Set.of("onMessage", "onMessageBatch", "onShareRecord", "onStreamMessage", "consumeMessage", "consume");

    private final String listener;

    /** The annotation on the methods of a class that is a listener as a whole. */
    final String handler;

    /** The class of the beans through which Idem finds the containers. */
    final String registry;

    @SuppressWarnings("ImmutableEnumChecker")
    private final Set<String> interfaces;

    Broker(String listener, String handler, String registry, String... interfaces) {
        this.listener = listener;
        this.handler = handler;
        this.registry = registry;
        this.interfaces = Set.of(interfaces);
    }

    static @Nullable Broker of(GuardedMethod guarded) {
        if (guarded.method().getName().equals("onMessage") && guarded.hasOnMethodOrClass(ROCKETMQ.listener)) {
            return ROCKETMQ;
        }
        return Stream.of(KAFKA, RABBIT, JMS)
                .filter(broker -> guarded.has(broker.listener) || guarded.has(broker.handler))
                .findFirst()
                .orElse(null);
    }

    /** Returns the broker of a container that may have a {@code MessageListenerAdapter}. */
    static @Nullable Broker ofContainer(Object bean) {
        if (Types.is(bean.getClass(), "org.springframework.amqp.rabbit.listener.MessageListenerContainer")) {
            return RABBIT;
        }
        return Types.is(bean.getClass(), "org.springframework.jms.listener.MessageListenerContainer") ? JMS : null;
    }

    static @Nullable Broker ofRegistry(Object bean) {
        return Stream.of(values())
                .filter(broker -> Types.isAnyOf(bean.getClass(), Set.of(broker.registry)))
                .findFirst()
                .orElse(null);
    }

    /** Refuses a method with no listener annotation if it implements the interface that some container calls. */
    static void requireNoCallback(GuardedMethod guarded) {
        for (Broker broker : values()) {
            if (CALLBACKS.contains(guarded.method().getName()) && Types.isAnyOf(guarded.type(), broker.interfaces)) {
                throw guarded.refuse(
                        LISTENER_CONTAINER,
                        "a listener container calls it, but it lacks " + broker.listener
                                + ", so a message that must wait would count as failed.",
                        "Declare it with " + broker.annotation()
                                + ". If the destination is known only at run time, create the listener's bean at that time.");
            }
        }
    }

    String annotation() {
        return "@" + listener.substring(listener.lastIndexOf('.') + 1);
    }

    /** Returns the method that an endpoint of this broker's registry is for, or null if it is for a plain listener. */
    ListenerContainer.@Nullable Target targetOf(Object endpoint) {
        return switch (this) {
            case KAFKA -> KafkaDelivery.targetOf(endpoint);
            case RABBIT -> RabbitHook.targetOf(endpoint);
            case JMS -> JmsDelivery.targetOf(endpoint);
            case ROCKETMQ -> RocketDelivery.targetOf(endpoint);
        };
    }

    /** Makes a container that has not started tell the guard what it delivers. Returns whether it delivers batches. */
    boolean hook(ListenerContainer container, BeanFactory beans, MessageWaits waits) {
        InnerRefusals refusals = new InnerRefusals(waits, container);
        return switch (this) {
            case KAFKA -> KafkaDelivery.hook(container, beans, refusals);
            case RABBIT -> RabbitHook.hook(container, refusals);
            case JMS -> JmsDelivery.hook(container, refusals);
            case ROCKETMQ -> RocketDelivery.hook(container);
        };
    }

    /** Returns whether a message could wait in this container after its unguarded listener has failed. */
    boolean canHookUnguarded(Object container) {
        return switch (this) {
            case KAFKA -> KafkaDelivery.canHook(container);
            case RABBIT -> RabbitHook.isAutoAck(container);
            case JMS -> JmsDelivery.canHook(container);
            // Its container shows nobody the listener's failure. It retries for hours, and then keeps the message as a
            // dead letter.
            case ROCKETMQ -> false;
        };
    }
}
