package dev.idem.it.messaging;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Two beans of one listener class, which read different topics in one consumer group. */
@Tag("wide")
class TwinListenersTest {

    static class Channel {
        private final String topic;

        Channel(String topic) {
            this.topic = topic;
        }

        public String getTopic() {
            return topic;
        }

        @KafkaListener(topics = "#{__listener.topic}", groupId = "twins")
        @Idempotent(key = "#stubId")
        @Transactional
        public void send(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    static class Channels {

        @Bean
        Channel sms() {
            return new Channel("twin-sms");
        }

        @Bean
        Channel mail() {
            return new Channel("twin-mail");
        }

        @Bean
        KafkaAdmin.NewTopics topics() {
            return new KafkaAdmin.NewTopics(
                    new NewTopic("twin-sms", 1, (short) 1), new NewTopic("twin-mail", 1, (short) 1));
        }
    }

    @Test
    @SuppressWarnings("unchecked")
    void eachHandlesABusinessKeyOnce() {
        try (App app = KafkaTest.connected(Backend.H2.setup(Channels.class).withoutWeb())
                .start()) {
            KafkaTemplate<String, String> kafka = app.bean(KafkaTemplate.class);
            Consumer<Stub> toBoth = stub -> Stream.of("twin-sms", "twin-mail")
                    .forEach(topic -> kafka.send(topic, stub.id()).join());
            Stub stub = Stub.plain();

            toBoth.accept(stub);
            toBoth.accept(stub);

            Drain.bySentinel(2, toBoth).assertFinalCount(stub::runs, 2);
        }
    }
}
