package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.Assert;
import org.springframework.util.backoff.FixedBackOff;

/** With the default error handler, which skips a record after ten quick failures. */
class KafkaTest extends BrokerContract {

    static class Listeners {
        static final List<String> BATCHED = new CopyOnWriteArrayList<>();

        private final Effects effects;

        Listeners(Effects effects) {
            this.effects = effects;
        }

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> manual(
                ConsumerFactory<Object, Object> consumers) {
            return factory(
                    consumers,
                    factory ->
                            factory.getContainerProperties().setAckMode(ContainerProperties.AckMode.MANUAL_IMMEDIATE));
        }

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> notSeeking(
                ConsumerFactory<Object, Object> consumers) {
            DefaultErrorHandler handler = new DefaultErrorHandler(new FixedBackOff(0, 1));
            handler.setSeekAfterError(false);
            return factory(consumers, factory -> factory.setCommonErrorHandler(handler));
        }

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> transacted(
                ConsumerFactory<Object, Object> consumers, ProducerFactory<Object, Object> plain) {
            DefaultKafkaProducerFactory<Object, Object> producers =
                    new DefaultKafkaProducerFactory<>(plain.getConfigurationProperties());
            producers.setTransactionIdPrefix(UUID.randomUUID() + "-");
            return factory(consumers, factory -> {
                factory.getContainerProperties()
                        .setKafkaAwareTransactionManager(new KafkaTransactionManager<>(producers));
                factory.setAfterRollbackProcessor(
                        new org.springframework.kafka.listener.DefaultAfterRollbackProcessor<>(new FixedBackOff(0, 1)));
            });
        }

        private static ConcurrentKafkaListenerContainerFactory<Object, Object> factory(
                ConsumerFactory<Object, Object> consumers,
                Consumer<ConcurrentKafkaListenerContainerFactory<Object, Object>> change) {
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            factory.setConsumerFactory(consumers);
            factory.getContainerProperties().setPollTimeout(100);
            change.accept(factory);
            return factory;
        }

        @KafkaListener(id = "not-seeking", topics = "not-seeking", containerFactory = "notSeeking")
        @KafkaListener(id = "transacted", topics = "transacted", containerFactory = "transacted")
        @Keyed
        public void underOtherHandlers(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @KafkaListener(id = "whole-batches", topics = "whole-batches", batch = "true")
        @Idempotent
        @Transactional
        public void wholeBatch(List<String> stubIds) throws Exception {
            for (String stubId : stubIds) {
                effects.make(stubId);
            }
        }

        @Bean
        static TaskScheduler retryScheduler() {
            return new ThreadPoolTaskScheduler();
        }

        // A consumer that blocked through a test's wait would be thrown out of its group.
        @KafkaListener(id = "keyed", topics = "keyed", properties = "max.poll.interval.ms=2000")
        @Keyed
        public void keyed(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @KafkaListener(id = "plain", topics = "plain")
        @KafkaListener(id = "places", topics = "places", autoStartup = "false")
        @Idempotent
        @Transactional
        public void plain(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @KafkaListener(id = "held", topics = "held")
        @Holding
        public void held(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @KafkaListener(id = "first", topics = "shared")
        @KafkaListener(id = "second", topics = "shared")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void shared(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @RetryableTopic(attempts = "2", numPartitions = "2")
        @KafkaListener(id = "retried", topics = "retried")
        @Idempotent
        @Transactional
        public void retried(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @KafkaListener(id = "by-hand", topics = "by-hand", containerFactory = "manual")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void byHand(Effects.Job job, Acknowledgment acknowledgment) throws Exception {
            if (Stub.run(job.stubId()) == 1) {
                acknowledgment.nack(Duration.ofMillis(10));
            } else {
                acknowledgment.acknowledge();
            }
        }

        @KafkaListener(id = "batches", topics = "batches", batch = "true", autoStartup = "false")
        @Idempotent(name = "batches", key = "#item")
        @Transactional
        public void batch(List<String> stubIds, @Header(KafkaHeaders.RECEIVED_KEY) List<String> keys) {
            assertThat(keys).isNotEmpty().isEqualTo(stubIds);
            for (int i = 0; i < stubIds.size(); i++) {
                try {
                    effects.make(stubIds.get(i));
                } catch (Exception e) {
                    throw new BatchListenerFailedException("It failed", e, i);
                }
            }
            BATCHED.addAll(stubIds);
        }
    }

    static Setup connected(Setup setup) {
        return setup.with("kafka")
                .set("spring.kafka.bootstrap-servers", Machine.LOOPBACK + ":" + Brokers.KAFKA.get())
                .set("spring.kafka.consumer.auto-offset-reset", "earliest")
                .set("spring.kafka.consumer.fetch-max-wait", "50ms")
                .set("spring.kafka.listener.poll-timeout", "200ms");
    }

    @Override
    Setup configure(Setup base) {
        return connected(base.add(Listeners.class));
    }

    @Override
    void send(String destination, Stub stub) {
        send(destination, 0, stub);
    }

    /** Waits until every listener of the topic, and of its retry topics, has committed all records. */
    @Override
    Drain drain(String topic) {
        List<KafkaLag.Subscription> subscriptions =
                app.bean(KafkaListenerEndpointRegistry.class).getListenerContainers().stream()
                        .map(each -> new KafkaLag.Subscription(
                                each.getGroupId(), each.getContainerProperties().getTopics()[0]))
                        .filter(each -> each.topic().startsWith(topic))
                        .toList();
        assertThat(subscriptions).isNotEmpty();
        return KafkaLag.drain(app, subscriptions);
    }

    @Test
    void recordsAreKnownByTheirPlaceAndTimeThroughARewindAndARecreatedTopic() throws Exception {
        Stub stub = Stub.plain();
        try (Admin admin = admin()) {
            send("places", 0, stub);
            send("places", 1, stub);
            consume("places", () -> app.rows(stub), 2);

            int before = skipped();
            admin.deleteConsumerGroups(List.of("places")).all().get();
            consume("places", this::skipped, before + 2);
            assertThat(stub.runs()).isEqualTo(2);

            admin.deleteTopics(List.of("places")).all().get();
            eventually(() -> admin.createTopics(List.of(new NewTopic("places", 2, (short) 1)))
                            .all()
                            .get()
                    == null);
            assertThat(send("places", 0, stub)).isZero();
            consume("places", () -> app.rows(stub), 3);
        }
    }

    @Test
    void aRecordThatWaitsBlocksItsOwnPartitionAlone() {
        Stub waiting = Stub.plain();
        Stub behind = Stub.plain();
        Stub beside = Stub.plain();
        int before = count("locked");

        app.bean(Idem.class).lock("stub", waiting.id()).run(() -> {
            send("keyed", 0, waiting);
            send("keyed", 0, behind);
            eventually(() -> count("locked") > before);
            send("keyed", 1, beside);
            eventually(() -> app.rows(beside) == 1);
            assertThat(behind.runs()).isZero();
        });

        assertFinalRows("keyed", waiting, 1);
        assertThat(List.of(app.rows(behind), app.rows(beside))).containsOnly(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"not-seeking", "transacted"})
    void waitingUsesUpNoTriesOfOtherErrorHandlingEither(String topic) {
        Stub first = Stub.plain();
        Stub stub = Stub.plain();
        send(topic, first);
        assertFinalRows(topic, first, 1);

        app.bean(Idem.class).lock("stub", stub.id()).run(() -> sendAndSeeItWait(topic, stub));

        assertFinalRows(topic, stub, 1);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aBatchThatMustWaitWhileItsErrorHandlerIsRetryingItIsNotGivenUp() {
        Stub stub = Stub.of(run -> toStore.down(run == 1));
        send("whole-batches", stub);
        eventually(() -> stub.runs() == 1);

        // The length of the outage is what is tested: it outlasts all ten tries of the error handler.
        Machine.sleep(3500);
        toStore.down(false);

        assertFinalRows("whole-batches", stub, 1);
    }

    @Test
    void aRecordOnItsRetryTopicIsTheSameMessageAsOnItsOwn() throws Exception {
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        send("retried", stub);
        assertFinalRows("retried", stub, 1);
        container("retried").stop();
        int before = skipped();

        try (Admin admin = admin()) {
            admin.deleteConsumerGroups(List.of("retried")).all().get();
        }
        consume("retried", this::skipped, before + 1);

        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void byHandWhatIsSentBackRunsAgainAndADuplicateIsAcknowledged() {
        Stub stub = Stub.plain();

        send("by-hand", stub);
        long last = send("by-hand", 0, stub);

        eventually(() -> committed("by-hand") == last + 1);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void aBatchListenerGetsTheNewElementsInOrderAndIsNotCalledForNone() {
        List<Stub> stubs = Stream.generate(Stub::plain).limit(4).toList();
        Listeners.BATCHED.clear();

        consumeBatch(stubs.get(1));
        consumeBatch(stubs.get(3), stubs.get(1), stubs.get(0), stubs.get(3), stubs.get(2));
        consumeBatch(stubs.get(0), stubs.get(2));

        assertThat(Listeners.BATCHED)
                .isEqualTo(Stream.of(1, 3, 0, 2).map(i -> stubs.get(i).id()).toList());
    }

    @Test
    void aBatchThatNamesItsFailedElementLosesThatOneAlone() {
        Stub old = Stub.plain();
        Stub before = Stub.plain();
        Stub poison = Stub.of(run -> Assert.state(false, "poison"));
        Stub after = Stub.plain();
        consumeBatch(old);

        consumeBatch(old, old, before, poison, after);

        assertThat(Stream.of(old, before, poison, after).map(app::rows)).containsExactly(1, 1, 0, 1);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aBatchWaitsForAnElementThatIsHeldElsewhere() {
        Stub free = Stub.plain();
        Stub busy = Stub.plain();

        assertThatThrownBy(() -> app.bean(Idem.class)
                        .guard("batches", busy.id())
                        .retryOn(IllegalStateException.class)
                        .run(() -> {
                            send("batches", free);
                            container("batches").start();
                            sendAndSeeItWait("batches", busy);
                            // The length of the wait is what is tested: the error handler must not give the batch up.
                            Machine.sleep(1500);
                            throw new IllegalStateException();
                        }))
                .isInstanceOf(IllegalStateException.class);

        consume("batches", () -> app.rows(busy), 1);
        assertThat(app.rows(free)).isEqualTo(1);
    }

    private void consumeBatch(Stub... stubs) {
        long last = Stream.of(stubs)
                .mapToLong(stub -> send("batches", 0, stub))
                .max()
                .orElseThrow();
        consume("batches", () -> (int) committed("batches"), (int) last + 1);
    }

    /** Runs the listener until its topic is drained, and asserts the count at that point. */
    private void consume(String listener, IntSupplier count, int expected) {
        container(listener).start();
        try {
            drain(listener).assertFinalCount(count, expected);
        } finally {
            container(listener).stop();
        }
    }

    private long committed(String groupAndTopic) {
        try (Admin admin = admin()) {
            OffsetAndMetadata offset = admin.listConsumerGroupOffsets(groupAndTopic)
                    .partitionsToOffsetAndMetadata()
                    .toCompletionStage()
                    .toCompletableFuture()
                    .join()
                    .get(new TopicPartition(groupAndTopic, 0));
            return offset == null ? 0 : offset.offset();
        }
    }

    @SuppressWarnings("unchecked")
    private long send(String topic, int partition, Stub stub) {
        KafkaTemplate<String, String> kafka = app.bean(KafkaTemplate.class);
        return kafka.send(new ProducerRecord<>(topic, partition, stub.id(), stub.id()))
                .join()
                .getRecordMetadata()
                .offset();
    }

    private MessageListenerContainer container(String id) {
        return app.bean(KafkaListenerEndpointRegistry.class).getListenerContainer(id);
    }

    private Admin admin() {
        return Admin.create(app.bean(KafkaAdmin.class).getConfigurationProperties());
    }
}
