package dev.idem.manual.messaging;

import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;

/** One Kafka broker for the examples of messaging and of the outbox. It starts on first use, and ends with the JVM. */
public final class SharedKafka {
    public static final String ADDRESS = Machine.LOOPBACK + ":" + KafkaServer.start();

    private SharedKafka() {}
}
