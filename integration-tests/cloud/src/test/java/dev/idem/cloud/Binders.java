package dev.idem.cloud;

import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.servers.RabbitServer;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/** The brokers that this module's tests share. Each starts on first use. */
final class Binders {

    private static final Supplier<Integer> KAFKA = SingletonSupplier.of(KafkaServer::start);
    private static final Supplier<Integer> RABBIT = SingletonSupplier.of(RabbitServer::start);

    private Binders() {}

    static Shop onKafka() {
        return on("kafka").set("spring.kafka.bootstrap-servers", Machine.LOOPBACK + ":" + KAFKA.get());
    }

    static Shop onRabbit() {
        return on("rabbit").set("spring.rabbitmq.host", Machine.LOOPBACK).set("spring.rabbitmq.port", RABBIT.get());
    }

    /** The binder's tries follow each other at once, so a wait that counted as a failure would soon lose its message. */
    private static Shop on(String binder) {
        return new Shop()
                .set("spring.cloud.stream.default-binder", binder)
                .set("spring.cloud.stream.default.consumer.back-off-initial-interval", 1)
                .set("spring.cloud.stream.default.consumer.back-off-max-interval", 2)
                .set("spring.datasource.hikari.connection-timeout", 250);
    }
}
