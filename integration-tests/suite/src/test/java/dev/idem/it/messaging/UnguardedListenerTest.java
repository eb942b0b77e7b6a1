package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import jakarta.jms.Session;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.rabbit.annotation.Argument;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.BatchListenerFailedException;

/** Listeners with no annotation of Idem's that call a guarded service, under error handling that would drop a message. */
@Tag("wide")
class UnguardedListenerTest {

    /** Stands for an effect that a listener has before it calls the service, such as a text message. */
    private static final List<String> NOTICES = new CopyOnWriteArrayList<>();

    private static final List<String> ALL =
            List.of("kafka", "kafka-batch", "kafka-poll", "rabbit", "rabbit-quorum", "jms");

    static class Service {

        @DistributedLock(name = "stub", key = "#stubId")
        @Idempotent(key = "#stubId")
        public void handle(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    static class Listeners {

        private final Service service;

        Listeners(Service service) {
            this.service = service;
        }

        @KafkaListener(id = "bare-kafka", topics = "bare-kafka")
        @RabbitListener(queuesToDeclare = @Queue("bare-rabbit"))
        @RabbitListener(
                queuesToDeclare =
                        @Queue(
                                name = "bare-rabbit-quorum",
                                durable = "true",
                                arguments = @Argument(name = "x-queue-type", value = "quorum")))
        @JmsListener(destination = "bare-jms")
        public void one(String stubId) throws Exception {
            NOTICES.add(stubId);
            service.handle(stubId);
        }

        @KafkaListener(id = "bare-kafka-batch", topics = "bare-kafka-batch", batch = "true")
        public void batch(List<String> stubIds) throws Exception {
            for (String stubId : stubIds) {
                one(stubId);
            }
        }

        @KafkaListener(id = "bare-kafka-naming", topics = "bare-kafka-naming", batch = "true", autoStartup = "false")
        public void namingItsFailure(List<String> stubIds) {
            for (int i = 0; i < stubIds.size(); i++) {
                try {
                    one(stubIds.get(i));
                } catch (Exception e) {
                    throw new BatchListenerFailedException("Not handled", e, i);
                }
            }
        }

        @KafkaListener(id = "bare-kafka-poll", topics = "bare-kafka-poll", batch = "true")
        public void poll(ConsumerRecords<String, String> records) throws Exception {
            for (ConsumerRecord<String, String> record : records) {
                one(record.value());
            }
        }

        @JmsListener(destination = "bare-jms-sending")
        public void sending(String stubId, Session session) throws Exception {
            session.createProducer(session.createQueue("bare-jms-output")).send(session.createTextMessage(stubId));
            one(stubId);
        }

        @JmsListener(destination = "bare-jms-catching")
        public void catching(String stubId) throws Exception {
            try {
                service.handle(stubId);
            } catch (IdemException.Locked busy) {
                NOTICES.add(stubId);
            }
        }

        @KafkaListener(id = "bare-kafka-wrapping", topics = "bare-kafka-wrapping")
        @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.RERUN)
        public void guardedAndWrapping(String stubId) {
            try {
                one(stubId);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }
    }

    private static FaultyLink toStore;
    private static App app;

    @BeforeAll
    static void start() throws IOException {
        toStore = new FaultyLink(Servers.REDIS.get().port());
        app = RabbitTest.connected(
                        KafkaTest.connected(Backend.REDIS.setup(CallMonitor.class, Service.class, Listeners.class)))
                .withoutWeb()
                .with("jms")
                .redisAt(toStore.port())
                .set("idem.store-timeout", "300ms")
                .set("spring.rabbitmq.listener.simple.default-requeue-rejected", false)
                .start();
    }

    @AfterAll
    static void stop() throws IOException {
        app.close();
        toStore.close();
    }

    @Test
    void aMessageWaitsWhileItsKeyIsInDoubtAndItsListenerDoesNotRunMeanwhile() {
        Idem idem = app.bean(Idem.class);
        Map<String, Stub> stubs = new HashMap<>();
        for (String destination : ALL) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
            assertThatIllegalStateException()
                    .isThrownBy(() -> app.bean(Service.class).handle(stub.id()));
            stubs.put(destination, stub);
        }

        sendAndSeeThemWait(stubs);
        idem.keysInDoubt(100).forEach(idem::settleAsNotDone);

        stubs.forEach((destination, stub) -> assertHandled(destination, stub, 2));
    }

    @Test
    void aMessageOutlastsAnOutageOfTheStore() {
        Map<String, Stub> stubs = new HashMap<>();
        ALL.forEach(destination -> stubs.put(destination, Stub.plain()));

        toStore.down(true);
        try {
            sendAndSeeThemWait(stubs);
        } finally {
            toStore.down(false);
        }

        stubs.forEach((destination, stub) -> assertHandled(destination, stub, 1));
    }

    @Test
    void theRecordsBeforeTheOneThatABatchListenerNamesDoNotComeAgain() {
        List<Stub> batch = List.of(Stub.plain(), Stub.plain(), Stub.plain());
        batch.forEach(stub -> send("kafka-naming", stub));

        app.bean(Idem.class).lock("stub", batch.get(1).id()).run(() -> {
            app.bean(KafkaListenerEndpointRegistry.class)
                    .getListenerContainer("bare-kafka-naming")
                    .start();
            eventually(() -> noticesOf(batch.get(1)) > 0);
        });

        assertHandled("kafka-naming", batch.get(2), 1);
        assertThat(batch).extracting(Stub::runs).containsOnly(1);
        assertThat(batch).extracting(UnguardedListenerTest::noticesOf).containsExactly(1, 2, 1);
    }

    @Test
    void aGuardedListenerThatWrapsARefusalWaitsToo() {
        Stub stub = Stub.plain();

        app.bean(Idem.class).lock("stub", stub.id()).run(() -> sendAndSeeThemWait(Map.of("kafka-wrapping", stub)));

        assertHandled("kafka-wrapping", stub, 1);
    }

    @Test
    void whatTheRefusedRunHasSentInTheBrokersTransactionIsRolledBack() {
        Stub stub = Stub.plain();
        JmsTemplate jms = app.bean(JmsTemplate.class);

        Waits.forLock(app, stub, 1, () -> send("jms-sending", stub));

        eventually(() -> stub.runs() == 1);
        Stub sentinel = Stub.plain();
        send("jms-sending", sentinel);
        assertThat(jms.receiveAndConvert("bare-jms-output")).isEqualTo(stub.id());
        assertThat(jms.receiveAndConvert("bare-jms-output")).isEqualTo(sentinel.id());
    }

    @Test
    void aListenerThatCatchesTheRefusalIsDoneWithItsMessage() {
        Stub stub = Stub.plain();

        Waits.forLock(app, stub, 1, () -> send("jms-catching", stub));

        drain("jms-catching").assertFinalCount(() -> noticesOf(stub), 1);
        assertThat(stub.runs()).isZero();
    }

    @Test
    void otherMessagesGoPastOneThatWaitsOnRabbitMq() {
        Stub waiting = Stub.plain();
        Stub other = Stub.plain();

        app.bean(Idem.class).lock("stub", waiting.id()).run(() -> {
            send("rabbit", waiting);
            send("rabbit", other);
            eventually(() -> other.runs() == 1);
        });

        assertHandled("rabbit", waiting, 1);
    }

    @Test
    void anyOtherFailureGoesToTheContainersErrorHandling() {
        Stub stub = Stub.of(run -> {
            throw new IllegalArgumentException();
        });

        send("rabbit", stub);

        drain("rabbit").assertFinalCount(() -> noticesOf(stub), 1);
        app.bean(Idem.class).keysInDoubt(100).forEach(app.bean(Idem.class)::settleAsDone);
    }

    /** The time is long enough for each container to use up its retries, and for RabbitMQ to deliver a message again. */
    private void sendAndSeeThemWait(Map<String, Stub> stubs) {
        stubs.forEach(this::send);
        eventually(() -> stubs.values().stream().allMatch(stub -> noticesOf(stub) > 0));
        await().during(Duration.ofSeconds(3))
                .atMost(Duration.ofSeconds(5))
                .untilAsserted(() -> stubs.forEach((destination, stub) -> assertThat(noticesOf(stub))
                        .as(destination)
                        // A quorum queue adds a header when it delivers again, so the message then counts as a new one.
                        .isBetween(1, destination.endsWith("quorum") ? 2 : 1)));
    }

    private void assertHandled(String destination, Stub stub, int runs) {
        drain(destination).assertFinalCount(stub::runs, runs);
    }

    private Drain drain(String destination) {
        return Drain.bySentinel(1, sentinel -> send(destination, sentinel));
    }

    private static int noticesOf(Stub stub) {
        return Collections.frequency(NOTICES, stub.id());
    }

    @SuppressWarnings("unchecked")
    private void send(String destination, Stub stub) {
        String name = "bare-" + destination;
        if (destination.startsWith("jms")) {
            app.bean(JmsTemplate.class).convertAndSend(name, stub.id());
        } else if (destination.startsWith("rabbit")) {
            app.bean(RabbitTemplate.class).convertAndSend(name, stub.id());
        } else {
            app.bean(KafkaTemplate.class).send(name, 0, null, stub.id()).join();
        }
    }
}
