package dev.idem.it.messaging;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.Steps;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.steps.Purchase;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

/** Listeners with steps, on Kafka and JMS, under their containers' default error handling. */
@Tag("soak")
@Timeout(90)
class StepsInListenersTest {
    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> KafkaTest.connected(backend.setup(Listeners.class, Containers.class, CallMonitor.class))
                    .withoutWeb()
                    .with("jms"));

    static class Listeners {
        private final Effects effects;

        Listeners(Effects effects) {
            this.effects = effects;
        }

        @KafkaListener(id = "purchases", topics = "purchases")
        @Idempotent(effects = STEPS)
        public void byMessage(String id) throws Exception {
            Purchase.run(id, effects);
        }

        @JmsListener(destination = "purchases")
        @Idempotent(key = "#id", effects = STEPS)
        public void byKey(String id) throws Exception {
            Purchase.run(id, effects);
        }

        @KafkaListener(id = "prints", topics = "prints")
        @JmsListener(destination = "prints")
        @Idempotent(name = "print", key = "#id", effects = STEPS)
        public void print(String id) throws Exception {
            Steps.current().once("print", () -> Stub.run(id));
            Steps.current().transaction("printed", () -> effects.make("printed " + id));
        }
    }

    static class Service {
        private final Effects effects;

        Service(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "handed-over", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void handleMessage(String id) throws Exception {
            Purchase.run(id, effects);
        }
    }

    static class Containers {
        @Bean
        static Service service(Effects effects) {
            return new Service(effects);
        }

        @Bean
        static DefaultMessageListenerContainer container(JmsTemplate jms, Service service) {
            DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
            container.setConnectionFactory(jms.getConnectionFactory());
            container.setDestinationName("handed-over");
            container.setSessionTransacted(true);
            container.setMessageListener(new MessageListenerAdapter(service));
            return container;
        }
    }

    private final App app = APPS.on(Backend.H2);

    @SuppressWarnings("unchecked")
    private void send(String broker, String destination, String id) {
        if (broker.equals("kafka")) {
            app.bean(KafkaTemplate.class).send(destination, id).join();
        } else {
            app.bean(JmsTemplate.class).convertAndSend(destination, id);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kafka", "jms"})
    void aRedeliveryResumes(String broker) {
        Purchase purchase = Purchase.whoseFirstAnswerIsLost();

        send(broker, "purchases", purchase.id());

        BrokerContract.eventually(() -> purchase.keys.size() == 2
                && app.bean(Idem.class).backlog().operations(10).stream()
                        .allMatch(each -> each.operation().equals("handed-over")));
        purchase.assertFinishedOnce(app);
    }

    @ParameterizedTest
    @ValueSource(strings = {"kafka", "jms"})
    void aMessageInDoubtWaitsUntilItsStepIsSettled(String broker) {
        Stub printer = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        int before = app.monitor().outcomes("outcome-unknown");

        send(broker, "prints", printer.id());
        BrokerContract.eventually(() -> app.monitor().outcomes("outcome-unknown") > before + 2);
        assertThat(Purchase.unfinished(app, printer.id()).orElseThrow().settleStep(void.class, null))
                .isTrue();

        BrokerContract.eventually(() -> Purchase.unfinished(app, printer.id()).isEmpty());
        assertThat(app.bean(Effects.class).count("printed " + printer.id())).isEqualTo(1);
        assertThat(printer.runs()).isEqualTo(1);
    }

    @Test
    void aServiceThatAContainerHasCalledIsResumedWithoutItsMessage() {
        Purchase purchase = Purchase.whoseGateway(run -> {
            if (!Thread.currentThread().getName().startsWith("idem")) {
                throw new SocketTimeoutException();
            }
        });
        send("jms", "handed-over", purchase.id());
        BrokerContract.eventually(() -> !purchase.keys.isEmpty());

        app.bean(DefaultMessageListenerContainer.class).stop();
        purchase.hurry(app);

        BrokerContract.eventually(() -> {
            purchase.hurry(app);
            return purchase.unfinished(app).isEmpty();
        });
        purchase.assertFinishedOnce(app);
    }
}
