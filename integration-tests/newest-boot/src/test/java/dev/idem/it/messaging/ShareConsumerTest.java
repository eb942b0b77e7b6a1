package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.spring.Idempotent;
import java.util.Map;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.config.ShareKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultShareConsumerFactory;
import org.springframework.transaction.annotation.Transactional;

/** A share group gives a record up after a few deliveries, and counts each wait as one. */
class ShareConsumerTest {

    static class Sharing {
        @Bean
        static ShareKafkaListenerContainerFactory<String, String> shares(ConsumerFactory<?, ?> consumers) {
            return new ShareKafkaListenerContainerFactory<>(new DefaultShareConsumerFactory<>(Map.of(
                    "bootstrap.servers", consumers.getConfigurationProperties().get("bootstrap.servers"),
                    "key.deserializer", StringDeserializer.class,
                    "value.deserializer", StringDeserializer.class)));
        }

        @KafkaListener(id = "unguarded-share", topics = "shares", containerFactory = "shares", autoStartup = "false")
        public void unguarded(String text) {}

        @KafkaListener(id = "beside-shares", topics = "shares", autoStartup = "false")
        @Idempotent
        @Transactional
        public void inAConsumerGroup(String text) {}
    }

    static class Guarded {
        @KafkaListener(id = "guarded-share", topics = "shares", containerFactory = "shares")
        @Idempotent
        @Transactional
        public void listen(String text) {}
    }

    @Test
    void aGuardedListenerInAShareGroupStopsStartUp() {
        SetupException refusal = setup().add(Guarded.class).startupFailure();

        assertThat(refusal.problem()).contains("Guarded#listen", "ShareKafkaMessageListenerContainer");
        assertThat(refusal.fix()).contains("ConcurrentKafkaListenerContainerFactory");
    }

    @Test
    void anUnguardedOneMayStandBesideGuardedListeners() {
        try (App app = setup().start()) {
            assertThat(app.bean(KafkaListenerEndpointRegistry.class).getListenerContainerIds())
                    .containsExactlyInAnyOrder("unguarded-share", "beside-shares");
        }
    }

    private static Setup setup() {
        return KafkaTest.connected(Backend.H2.setup(Sharing.class).withoutWeb());
    }
}
