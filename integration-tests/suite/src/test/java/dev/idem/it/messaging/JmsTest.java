package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.TextMessage;
import java.util.List;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSConstants;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.transaction.annotation.Transactional;

/** On an embedded Artemis, which gives a message up after ten deliveries. */
class JmsTest extends BrokerContract {

    static class Listeners {
        private final Effects effects;

        Listeners(Effects effects) {
            this.effects = effects;
        }

        @JmsListener(destination = "keyed")
        @Keyed
        public void keyed(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @JmsListener(destination = "plain")
        @Idempotent
        @Transactional
        public void plain(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @JmsListener(destination = "held")
        @Holding
        public void held(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @JmsListener(destination = "shared-1")
        @JmsListener(destination = "shared-2")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void shared(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @JmsListener(destination = "asks")
        @SendTo("answers")
        @Idempotent(key = "#headers['ref']")
        @Transactional
        public String answer(Effects.Job job) throws Exception {
            return effects.make(job.stubId()).id();
        }
    }

    @Lazy
    static class Late {
        @JmsListener(destination = "late")
        @Keyed
        public void listen(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }
    }

    static class ByHand {
        @Bean
        static DefaultJmsListenerContainerFactory manual(ConnectionFactory connections) {
            DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
            factory.setConnectionFactory(connections);
            factory.setSessionAcknowledgeMode(ActiveMQJMSConstants.INDIVIDUAL_ACKNOWLEDGE);
            factory.setAcknowledgeAfterListener(false);
            return factory;
        }

        @JmsListener(id = "by-hand", destination = "by-hand", containerFactory = "manual")
        @Idempotent(key = "#message.text")
        @Transactional
        public void listen(TextMessage message) throws Exception {
            message.acknowledge();
            Stub.run(message.getText());
        }
    }

    static class Undecided {
        @JmsListener(destination = "any")
        @Idempotent
        @Transactional
        public void listen(String text) {}
    }

    @Override
    Setup configure(Setup base) {
        return base.add(Listeners.class, Late.class, ByHand.class)
                .with("jms")
                .set("spring.artemis.embedded.persistent", true)
                .set("spring.artemis.embedded.data-directory", Machine.scratch("artemis"));
    }

    @Override
    void send(String destination, Stub stub) {
        for (String queue : destination.equals("shared") ? List.of("shared-1", "shared-2") : List.of(destination)) {
            app.bean(JmsTemplate.class).convertAndSend(queue, stub.id());
        }
    }

    @Test
    void aDuplicateGetsTheStoredReply() {
        JmsTemplate jms = app.bean(JmsTemplate.class);
        jms.setReceiveTimeout(20_000);
        Stub stub = Stub.plain();
        for (int i = 0; i < 2; i++) {
            jms.send("asks", session -> {
                TextMessage message = session.createTextMessage(stub.id());
                message.setStringProperty("ref", "one");
                return message;
            });
        }

        assertThat(jms.receiveAndConvert("answers")).isNotNull().isEqualTo(jms.receiveAndConvert("answers"));
        // Both messages have been answered, so neither is still under way.
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void messagesWithoutIdsRunNothingAndTheListenerStaysUp() {
        JmsTemplate noIds = new JmsTemplate(app.bean(JmsTemplate.class).getConnectionFactory());
        noIds.setMessageIdEnabled(false);
        Stub nameless = Stub.plain();
        Stub next = Stub.plain();

        noIds.convertAndSend("plain", nameless.id());
        noIds.convertAndSend("plain", nameless.id());
        send("plain", next);

        assertFinalRows("plain", next, 1);
        assertThat(nameless.runs()).isZero();
    }

    @Test
    @Tag("soak")
    void aMessageWaitsInAContainerThatWasRegisteredAfterStartUp() {
        Stub stub = Stub.plain();
        app.bean(Late.class);

        app.bean(Idem.class).lock("stub", stub.id()).run(() -> sendAndSeeItWait("late", stub));

        drain("late").assertFinalCount(stub::runs, 1);
    }

    @Test
    void byHandADuplicateIsAcknowledged() {
        Stub stub = Stub.plain();
        send("by-hand", stub);
        send("by-hand", stub);
        drain("by-hand").assertFinalCount(stub::runs, 1);

        // Closing the session gives back whatever is unacknowledged.
        ((DefaultMessageListenerContainer)
                        app.bean(JmsListenerEndpointRegistry.class).getListenerContainer("by-hand"))
                .shutdown();

        assertThat(app.bean(JmsTemplate.class)
                        .<Boolean>browse(
                                "by-hand",
                                (session, queue) -> queue.getEnumeration().hasMoreElements()))
                .isFalse();
    }

    @Test
    void aListenerWhoseRecordIsNotInItsTransactionMustChooseAtStartUp() {
        assertThat(Backend.MEMORY
                        .setup(Undecided.class)
                        .withoutWeb()
                        .startupFailure()
                        .fix())
                .contains("whenInDoubt", "recover");
    }
}
