package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.store.Digest;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.ManualAckListenerErrorHandler;
import org.springframework.kafka.retrytopic.DltStrategy;
import org.springframework.kafka.retrytopic.RetryTopicComponentFactory;
import org.springframework.kafka.retrytopic.RetryTopicConfigurationSupport;
import org.springframework.kafka.retrytopic.RetryTopicNamesProviderFactory;
import org.springframework.kafka.retrytopic.SuffixingRetryTopicNamesProviderFactory;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.Message;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.backoff.FixedBackOff;

/** Kafka containers that are not set up in Boot's default way. Each listener's id, group and topic have one name. */
@Tag("wide")
class KafkaModesTest {

    static class Factories {

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> outOfOrder(
                ConsumerFactory<Object, Object> consumers) {
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory = strict(consumers);
            factory.getContainerProperties().setAsyncAcks(true);
            // Immediate commits from two threads can pass each other, and leave the lower offset.
            factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL);
            return factory;
        }

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> retrying(
                ConsumerFactory<Object, Object> consumers) {
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory = outOfOrder(consumers);
            factory.setCommonErrorHandler(new DefaultErrorHandler(new FixedBackOff(0, 1)));
            return factory;
        }

        @Bean
        static AtomicReference<String> lockKey() {
            return new AtomicReference<>("free");
        }

        /** Gives a record up at its first failure. */
        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> strict(
                ConsumerFactory<Object, Object> consumers) {
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            factory.setConsumerFactory(consumers);
            factory.setCommonErrorHandler(new DefaultErrorHandler(new FixedBackOff(0, 0)));
            factory.getContainerProperties().setPollTimeout(100);
            factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL_IMMEDIATE);
            return factory;
        }

        @Bean
        static ManualAckListenerErrorHandler givingUp() {
            return (message, failure, consumer, acknowledgment) -> {
                GIVEN_UP.add(message.getPayload());
                acknowledgment.acknowledge();
                return null;
            };
        }

        @Bean
        static TaskScheduler retryScheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }

    static class PrefixedRetryTopics extends RetryTopicConfigurationSupport {
        @Override
        protected RetryTopicComponentFactory createComponentFactory() {
            return new RetryTopicComponentFactory() {
                @Override
                public RetryTopicNamesProviderFactory retryTopicNamesProviderFactory() {
                    return properties ->
                            new SuffixingRetryTopicNamesProviderFactory.SuffixingRetryTopicNamesProvider(properties) {
                                @Override
                                public String getTopicName(String topic) {
                                    return properties.isMainEndpoint() ? topic : "again-" + topic;
                                }
                            };
                }
            };
        }
    }

    static class Listeners {
        private final Effects effects;

        Listeners(Effects effects) {
            this.effects = effects;
        }

        @KafkaListener(id = "async", topics = "async", containerFactory = "outOfOrder")
        @KafkaListener(id = "changed", topics = "changed", containerFactory = "strict", autoStartup = "false")
        @BrokerContract.Keyed
        public void byHand(Effects.Job job, Acknowledgment acknowledgment) throws Exception {
            effects.make(job.stubId());
            new Thread(acknowledgment::acknowledge).start();
        }

        @KafkaListener(id = "handled", topics = "handled", containerFactory = "strict", errorHandler = "givingUp")
        @BrokerContract.Keyed
        public void withErrorHandler(Effects.Job job, Acknowledgment acknowledgment) throws Exception {
            effects.make(job.stubId());
            acknowledgment.acknowledge();
        }

        @KafkaListener(id = "async-late", topics = "async-late", containerFactory = "outOfOrder", autoStartup = "false")
        @BrokerContract.Keyed
        public void acknowledgedLater(Effects.Job job, Acknowledgment acknowledgment) throws Exception {
            effects.make(job.stubId());
            UNACKNOWLEDGED.add(acknowledgment);
        }

        @KafkaListener(id = "async-batch", topics = "async-batch", containerFactory = "outOfOrder", batch = "true")
        @DistributedLock(name = "stub", key = "#stubIds[0]")
        @Idempotent(key = "#item")
        @Transactional
        public void batch(List<String> stubIds, Acknowledgment acknowledgment) throws Exception {
            for (String stubId : stubIds) {
                effects.make(stubId);
            }
            acknowledgment.acknowledge();
        }

        @KafkaListener(id = "async-retry", topics = "async-retry", containerFactory = "retrying", batch = "true")
        @DistributedLock(name = "stub", key = "@lockKey.get()")
        @Idempotent(key = "#item")
        @Transactional
        public void retriedBatch(List<String> stubIds, Acknowledgment acknowledgment) throws Exception {
            batch(stubIds, acknowledgment);
        }

        @KafkaListener(id = "in-header", topics = "in-header", containerFactory = "strict")
        @Idempotent
        @Transactional
        public void inHeader(Message<String> message) throws Exception {
            Acknowledgment acknowledgment = message.getHeaders().get(KafkaHeaders.ACKNOWLEDGMENT, Acknowledgment.class);
            if (Stub.run(message.getPayload()) == 1) {
                acknowledgment.nack(Duration.ofMillis(10));
            } else {
                acknowledgment.acknowledge();
            }
        }

        @RetryableTopic(attempts = "2", numPartitions = "2", dltStrategy = DltStrategy.NO_DLT)
        @KafkaListener(
                id = "prefixed",
                topics = {"prefixed", "prefixed-too"})
        @Idempotent(name = "prefixed")
        @Transactional
        public void prefixed(String stubId) throws Exception {
            effects.make(stubId);
        }
    }

    @Lazy
    static class Late {
        @KafkaListener(id = "late", topics = "late", containerFactory = "strict")
        @BrokerContract.Keyed
        public void listen(Effects.Job job, Acknowledgment acknowledgment) throws Exception {
            Stub.run(job.stubId());
            acknowledgment.acknowledge();
        }
    }

    private static final List<Acknowledgment> UNACKNOWLEDGED = new CopyOnWriteArrayList<>();
    private static final List<Object> GIVEN_UP = new CopyOnWriteArrayList<>();

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> KafkaTest.connected(
            backend.setup(CallMonitor.class, Factories.class, PrefixedRetryTopics.class, Listeners.class, Late.class)
                    .withoutWeb()));

    private final App app = APPS.on(Backend.H2);

    @ParameterizedTest
    @ValueSource(strings = {"async", "async-batch"})
    void aConsumerWithAsyncAcksGoesOnAfterAWait(String topic) {
        Stub waiting = Stub.plain();
        Stub behind = Stub.plain();

        Waits.forLock(app, waiting, 2, () -> Stream.of(waiting, behind, waiting).forEach(stub -> send(topic, stub)));

        drain(topic).assertFinalCount(() -> app.rows(waiting), 1);
        assertThat(app.rows(behind)).isEqualTo(1);
    }

    @Test
    void aRecordBeforeOneThatWaitsCanStillBeAcknowledgedLater() {
        Stub before = Stub.plain();
        Stub waiting = Stub.plain();

        Waits.forLock(app, waiting, 2, () -> {
            Stream.of(before, waiting).forEach(stub -> send("async-late", stub));
            container("async-late").start();
        });
        Machine.until("both records", () -> UNACKNOWLEDGED.size() == 2);
        UNACKNOWLEDGED.forEach(Acknowledgment::acknowledge);

        drain("async-late").assertFinalCount(() -> app.rows(before) + app.rows(waiting), 2);
    }

    @Test
    @SuppressWarnings("unchecked")
    void itAlsoGoesOnIfABatchMustWaitWhileItsErrorHandlerIsRetryingIt() {
        Stub busy = Stub.plain();
        Stub stub = Stub.of(run -> {
            if (run == 1) {
                app.bean(AtomicReference.class).set(busy.id());
                throw new IllegalStateException();
            }
        });

        Waits.forLock(app, busy, 2, () -> send("async-retry", stub));

        drain("async-retry").assertFinalCount(() -> app.rows(stub), 1);
    }

    @Test
    void theListenersErrorHandlerGetsFailuresButNoWaits() {
        Stub waiting = Stub.plain();
        Stub failing = Stub.of(Stub.failingOnce(new IllegalStateException()));

        Waits.forLock(app, waiting, 2, () -> Stream.of(waiting, failing).forEach(stub -> send("handled", stub)));

        drain("handled").assertFinalCount(() -> app.rows(waiting), 1);
        assertThat(GIVEN_UP).containsExactly(failing.id());
    }

    @Test
    void aRecordWaitsInAContainerThatWasRegisteredAfterStartUp() {
        Stub stub = Stub.plain();
        app.bean(Late.class);

        Waits.forLock(app, stub, 2, () -> send("late", stub));

        drain("late").assertFinalCount(stub::runs, 1);
    }

    @Test
    void aRecordWaitsInAContainerThatWasGivenAnotherErrorHandlerAfterStartUp() {
        Stub stub = Stub.plain();
        container("changed").setCommonErrorHandler(new DefaultErrorHandler(new FixedBackOff(0, 0)));
        container("changed").start();

        Waits.forLock(app, stub, 2, () -> send("changed", stub));

        drain("changed").assertFinalCount(stub::runs, 1);
    }

    @Test
    void aRecordThatIsSentBackThroughItsHeaderRunsAgain() {
        Stub stub = Stub.plain();

        send("in-header", stub);

        drain("in-header").assertFinalCount(stub::runs, 2);
    }

    @Test
    void aRecordOnARetryTopicWithAPrefixIsTheSameMessageAsOnItsOwn() {
        Stub stub = Stub.plain();
        RecordMetadata original = send("prefixed", stub);
        drain("prefixed").assertFinalCount(stub::runs, 1);

        send(retryOf(original, "again-prefixed", stub));

        drainRetries().assertFinalCount(stub::runs, 1);
    }

    @Test
    void aRecordWhoseHeadersWereCopiedFromAnotherTopicsRetryIsANewMessage() {
        Stub stub = Stub.plain();
        RecordMetadata original = send("prefixed", stub);
        drain("prefixed").assertFinalCount(stub::runs, 1);

        send(retryOf(original, "again-prefixed-too", stub));

        eventually(() -> stub.runs() == 2);
    }

    @Test
    void theIdThatStorageFormat1GaveARecordOnSuchATopicIsStillFound() {
        Stub stub = Stub.plain();
        container("prefixed-retry").stop();
        RecordMetadata elsewhere = new RecordMetadata(new TopicPartition("prefixed", 1), 7, 0, 1, 0, 0);
        RecordMetadata retry = send(retryOf(elsewhere, "again-prefixed", stub));
        String id = "again-prefixed:0:" + retry.offset() + ":" + retry.timestamp();
        Engine engine = app.bean(Idem.class).engine();
        Call old = new Call("prefixed", Call.Kind.MESSAGE, id, Caller.NONE, Digest.NONE, engine.defaultPolicy(), false);
        engine.execute(List.of(old), newCalls -> Stub.run(stub.id()));

        container("prefixed-retry").start();

        drainRetries().assertFinalCount(stub::runs, 1);
    }

    /** Returns what the container publishes when the original has failed. */
    private static ProducerRecord<String, String> retryOf(RecordMetadata original, String topic, Stub stub) {
        ProducerRecord<String, String> record = new ProducerRecord<>(topic, 0, null, stub.id());
        record.headers()
                .add(KafkaHeaders.ORIGINAL_TOPIC, original.topic().getBytes(UTF_8))
                .add(
                        KafkaHeaders.ORIGINAL_PARTITION,
                        ByteBuffer.allocate(4).putInt(original.partition()).array())
                .add(
                        KafkaHeaders.ORIGINAL_OFFSET,
                        ByteBuffer.allocate(8).putLong(original.offset()).array())
                .add(
                        KafkaHeaders.ORIGINAL_TIMESTAMP,
                        ByteBuffer.allocate(8).putLong(original.timestamp()).array());
        return record;
    }

    private Drain drainRetries() {
        return KafkaLag.drain(app, List.of(new KafkaLag.Subscription("prefixed-retry", "again-prefixed")));
    }

    private Drain drain(String name) {
        return KafkaLag.drain(app, List.of(new KafkaLag.Subscription(name, name)));
    }

    private RecordMetadata send(String topic, Stub stub) {
        return send(new ProducerRecord<>(topic, 0, null, stub.id()));
    }

    @SuppressWarnings("unchecked")
    private RecordMetadata send(ProducerRecord<String, String> record) {
        KafkaTemplate<String, String> kafka = app.bean(KafkaTemplate.class);
        return kafka.send(record).join().getRecordMetadata();
    }

    private AbstractMessageListenerContainer<?, ?> container(String id) {
        return (AbstractMessageListenerContainer<?, ?>)
                app.bean(KafkaListenerEndpointRegistry.class).getListenerContainer(id);
    }
}
