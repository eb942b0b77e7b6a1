package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.rabbitmq.client.Channel;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.batch.SimpleBatchingStrategy;
import org.springframework.amqp.rabbit.config.DirectRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.BatchingRabbitTemplate;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.amqp.rabbit.listener.api.RabbitListenerErrorHandler;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.transaction.annotation.Transactional;

/** RabbitMQ's other containers, queues and senders. */
class RabbitModesTest {

    static class Factories {

        @Bean
        static Declarables queues() {
            return new Declarables(
                    QueueBuilder.durable("streamed").stream().build(),
                    QueueBuilder.durable("late").build());
        }

        @Bean
        static DirectRabbitListenerContainerFactory direct(ConnectionFactory connections) {
            DirectRabbitListenerContainerFactory factory = new DirectRabbitListenerContainerFactory();
            factory.setConnectionFactory(connections);
            factory.setDefaultRequeueRejected(false);
            return factory;
        }

        @Bean
        static SimpleRabbitListenerContainerFactory lists(ConnectionFactory connections) {
            SimpleRabbitListenerContainerFactory factory = new SimpleRabbitListenerContainerFactory();
            factory.setConnectionFactory(connections);
            factory.setBatchListener(true);
            factory.setDeBatchingEnabled(true);
            return factory;
        }

        @Bean
        static RabbitListenerErrorHandler swallowing() {
            return (original, channel, message, failure) -> null;
        }
    }

    static class Listeners {
        @RabbitListener(queuesToDeclare = @Queue("parts"))
        @RabbitListener(queuesToDeclare = @Queue("parts-direct"), containerFactory = "direct")
        @Idempotent
        @Transactional
        public void byId(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @RabbitListener(queuesToDeclare = @Queue("parts-by-header"))
        @Idempotent(key = "#id")
        @Transactional
        public void byHeader(String stubId, @Header(AmqpHeaders.MESSAGE_ID) String id) throws Exception {
            Stub.run(stubId);
        }

        @RabbitListener(queuesToDeclare = @Queue("parts-by-property"))
        @Idempotent(key = "#message.messageProperties.messageId")
        @Transactional
        public void byProperty(Message message) throws Exception {
            Stub.run(new String(message.getBody(), UTF_8));
        }

        @RabbitListener(queuesToDeclare = @Queue("parts-as-list"), containerFactory = "lists")
        @Idempotent
        @Transactional
        public void asList(List<String> stubIds) throws Exception {
            for (String stubId : stubIds) {
                Stub.run(stubId);
            }
        }

        @RabbitListener(id = "parts-by-hand", queuesToDeclare = @Queue("parts-by-hand"), ackMode = "MANUAL")
        @BrokerContract.Keyed
        public void byHand(Effects.Job job, Message message, Channel channel) throws Exception {
            Stub.run(job.stubId());
            if (message.getMessageProperties().isLastInBatch()) {
                channel.basicAck(message.getMessageProperties().getDeliveryTag(), false);
            }
        }

        @RabbitListener(queuesToDeclare = @Queue("direct"), containerFactory = "direct")
        @RabbitListener(queuesToDeclare = @Queue("swallowed"), errorHandler = "swallowing", ackMode = "MANUAL")
        @RabbitListener(queues = "streamed")
        @BrokerContract.Keyed
        public void keyed(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }
    }

    @Lazy
    static class Late {
        @RabbitListener(queues = "late", containerFactory = "direct")
        @BrokerContract.Keyed
        public void listen(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }
    }

    /** The pauses between this many refusals add up to more than the second after which a message is requeued. */
    private static final int PAST_A_REQUEUE = 10;

    @RegisterExtension
    static final Apps APPS = new Apps(backend ->
            RabbitTest.connected(backend.setup(CallMonitor.class, Factories.class, Listeners.class, Late.class)
                    .withoutWeb()));

    private final App app = APPS.on(Backend.H2);

    @ParameterizedTest
    @ValueSource(strings = {"parts", "parts-direct", "parts-by-header", "parts-by-property", "parts-as-list"})
    void eachFragmentOfASendersBatchRunsOnceThoughAllHaveOneId(String queue) {
        Stub single = Stub.plain();
        Stub twice = Stub.plain();
        Stub last = Stub.plain();

        sendBatch(queue, single.id(), single, twice, twice, last);
        sendBatch(queue, single.id(), single, twice, twice, last);

        Drain.bySentinel(1, sentinel -> sendBatch(queue, sentinel.id(), sentinel, Stub.plain()))
                .assertFinalCount(last::runs, 1);
        assertThat(List.of(single.runs(), twice.runs())).containsExactly(1, 2);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void byHandASendersBatchIsAcknowledgedOnlyAfterItsLastFragment() {
        Stub repeated = Stub.plain();
        Stub waiting = Stub.plain();
        Stub sentinel = Stub.plain();

        Waits.forLock(
                app,
                waiting,
                PAST_A_REQUEUE,
                () -> sendBatch("parts-by-hand", "one", repeated, repeated, waiting, repeated));
        eventually(() -> waiting.runs() == 1);
        sendBatch("parts-by-hand", "two", Stub.plain(), sentinel);
        eventually(() -> sentinel.runs() == 1);

        // Stopping gives back whatever is unacknowledged.
        app.bean(RabbitListenerEndpointRegistry.class)
                .getListenerContainer("parts-by-hand")
                .stop();
        assertThat(app.bean(RabbitTemplate.class).receive("parts-by-hand")).isNull();
        assertThat(repeated.runs()).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"direct", "swallowed", "streamed", "late"})
    @Tag("once")
    @Tag("patient")
    void aMessageOutlastsAWaitThatIsLongEnoughForARequeue(String queue) {
        Stub stub = Stub.plain();
        app.bean(Late.class);

        Waits.forLock(
                app, stub, PAST_A_REQUEUE, () -> app.bean(RabbitTemplate.class).convertAndSend(queue, stub.id()));

        eventually(() -> stub.runs() == 1);
    }

    private void sendBatch(String queue, String id, Stub... stubs) {
        BatchingRabbitTemplate template = new BatchingRabbitTemplate(
                app.bean(ConnectionFactory.class),
                new SimpleBatchingStrategy(stubs.length, 10_000, 0),
                new ThreadPoolTaskScheduler());
        for (Stub stub : stubs) {
            template.convertAndSend(queue, (Object) stub.id(), message -> {
                message.getMessageProperties().setMessageId(id);
                return message;
            });
        }
    }
}
