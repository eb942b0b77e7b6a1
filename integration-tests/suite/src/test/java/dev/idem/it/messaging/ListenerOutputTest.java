package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.rabbitmq.client.Channel;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ChannelProxy;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.adapter.JmsResponse;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.transaction.annotation.Transactional;

/** Listeners whose output is part of a broker's transaction, which commits after the database's and may then fail. */
@Tag("wide")
class ListenerOutputTest {

    /** The next commit at a broker fails while this is set. */
    private static final AtomicBoolean FAILING = new AtomicBoolean();

    private static final List<String> ARRIVED = new CopyOnWriteArrayList<>();

    /** The failures that a listener's own error handler has got. */
    private static final List<Throwable> FAILURES = new CopyOnWriteArrayList<>();

    /** It takes a reply over this application's {@code idem.max-result-size}. */
    private static final String PADDING = " ".repeat(5000);

    record Receipt(String stubId) implements Serializable {}

    static class OnKafka {
        private final Effects effects;
        private final KafkaTemplate<Object, Object> kafka;

        /** A bean of the template's own type would replace Boot's plain one. */
        record Transacted(KafkaTemplate<Object, Object> template) {}

        OnKafka(Effects effects, Transacted transacted) {
            this.effects = effects;
            this.kafka = transacted.template();
        }

        @Bean
        static Transacted transactedKafka(ProducerFactory<Object, Object> plain) {
            DefaultKafkaProducerFactory<Object, Object> producers =
                    new DefaultKafkaProducerFactory<>(plain.getConfigurationProperties());
            producers.setTransactionIdPrefix(UUID.randomUUID() + "-");
            producers.addPostProcessor(OnKafka::withFailingCommit);
            return new Transacted(new KafkaTemplate<>(producers));
        }

        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> kafkaTransactions(
                ConsumerFactory<Object, Object> consumers, Transacted transacted) {
            KafkaTemplate<Object, Object> kafka = transacted.template();
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            factory.setConsumerFactory(consumers);
            factory.setReplyTemplate(kafka);
            factory.getContainerProperties().setPollTimeout(100);
            factory.getContainerProperties()
                    .setKafkaAwareTransactionManager(new KafkaTransactionManager<>(kafka.getProducerFactory()));
            return factory;
        }

        @KafkaListener(id = "kafka-reply", topics = "kafka-reply", containerFactory = "kafkaTransactions")
        @SendTo("output")
        @Idempotent
        @Transactional
        public String reply(String stubId) throws Exception {
            effects.make(stubId);
            return stubId;
        }

        @KafkaListener(id = "kafka-message", topics = "kafka-message", containerFactory = "kafkaTransactions")
        @SendTo("output")
        @Idempotent
        @Transactional
        public Message<String> replyWithHeaders(String stubId) throws Exception {
            return MessageBuilder.withPayload(reply(stubId))
                    .setHeader(KafkaHeaders.TOPIC, "output")
                    .build();
        }

        @KafkaListener(id = "kafka-headers", topics = "kafka-headers", containerFactory = "kafkaTransactions")
        @SendTo("output")
        @Idempotent
        @Transactional
        public Message<?> replyWithTheRequestsHeaders(Message<String> request) throws Exception {
            return withHeadersOf(request, reply(request.getPayload()));
        }

        @KafkaListener(id = "kafka-large", topics = "kafka-large", containerFactory = "kafkaTransactions")
        @SendTo("output")
        @Idempotent(name = "kafka-large", key = "#stubId", keepOn = RuntimeException.class)
        @Transactional
        public String replyAtLength(String stubId) throws Exception {
            return reply(stubId) + PADDING;
        }

        @Bean
        static KafkaListenerErrorHandler noting() {
            return (message, failure) -> {
                FAILURES.add(failure);
                return null;
            };
        }

        @KafkaListener(
                id = "kafka-unstored",
                topics = "kafka-unstored",
                containerFactory = "kafkaTransactions",
                errorHandler = "noting")
        @SendTo("output")
        @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public String replyAtLengthWithNoTransaction(String stubId) throws Exception {
            return replyAtLength(stubId);
        }

        @KafkaListener(id = "kafka-template", topics = "kafka-template", containerFactory = "kafkaTransactions")
        @Idempotent
        @Transactional
        public void send(String stubId) throws Exception {
            effects.make(stubId);
            kafka.send("output", stubId).join();
        }

        /** Its container has no transaction, so the template begins one that follows the database's. */
        @KafkaListener(id = "kafka-following", topics = "kafka-following")
        @Idempotent
        @Transactional
        public void sendFollowing(String stubId) throws Exception {
            send(stubId);
        }

        @KafkaListener(id = "kafka-apart", topics = "kafka-apart", containerFactory = "kafkaTransactions")
        @Idempotent
        @Transactional
        public void sendApart(String stubId) throws Exception {
            effects.make(stubId);
            kafka.executeInTransaction(own -> own.send("output", stubId));
        }

        @KafkaListener(id = "output", topics = "output", properties = "isolation.level=read_committed")
        public void output(String stubId) {
            ARRIVED.add(stubId.strip());
        }

        @SuppressWarnings("unchecked")
        private static Producer<Object, Object> withFailingCommit(Producer<Object, Object> real) {
            ProxyFactory proxy = new ProxyFactory(real);
            proxy.addAdvice((MethodInterceptor) call -> {
                if (call.getMethod().getName().equals("commitTransaction") && FAILING.getAndSet(false)) {
                    throw new KafkaException("The commit failed");
                }
                return call.proceed();
            });
            return (Producer<Object, Object>) proxy.getProxy();
        }
    }

    static class OnJms {
        private final Effects effects;
        private final JmsTemplate jms;

        OnJms(Effects effects, JmsTemplate jms) {
            this.effects = effects;
            this.jms = jms;
        }

        /** It has the template's connection factory, so the template sends in the listener's session. */
        @Bean
        static DefaultJmsListenerContainerFactory jmsTransactions(JmsTemplate jms) {
            DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory() {
                @Override
                protected DefaultMessageListenerContainer createContainerInstance() {
                    return new DefaultMessageListenerContainer() {
                        @Override
                        protected void commitIfNecessary(Session session, jakarta.jms.Message message)
                                throws JMSException {
                            if (message != null && FAILING.getAndSet(false)) {
                                session.rollback();
                            }
                            super.commitIfNecessary(session, message);
                        }
                    };
                }
            };
            factory.setConnectionFactory(jms.getConnectionFactory());
            factory.setSessionTransacted(true);
            factory.setReceiveTimeout(100L);
            return factory;
        }

        @JmsListener(destination = "jms-reply", containerFactory = "jmsTransactions")
        @SendTo("output")
        @Idempotent
        @Transactional
        public String reply(String stubId) throws Exception {
            effects.make(stubId);
            return stubId;
        }

        @JmsListener(destination = "jms-response", containerFactory = "jmsTransactions")
        @Idempotent
        @Transactional
        public JmsResponse<String> replyToAQueue(String stubId) throws Exception {
            return JmsResponse.forQueue(reply(stubId), "output");
        }

        @JmsListener(destination = "jms-headers", containerFactory = "jmsTransactions")
        @SendTo("output")
        @Idempotent
        @Transactional
        public Message<?> replyWithTheRequestsHeaders(Message<String> request) throws Exception {
            return withHeadersOf(request, reply(request.getPayload()));
        }

        @JmsListener(id = "jms-undeclared", destination = "jms-undeclared")
        @SendTo("receipts")
        @Idempotent
        @Transactional
        public Object replyWithAnUndeclaredClass(String stubId) throws Exception {
            return new Receipt(reply(stubId));
        }

        /** It swallows the refusal, as it would any failure of the broker. */
        @JmsListener(id = "jms-template", destination = "jms-template", containerFactory = "jmsTransactions")
        @Idempotent
        @Transactional
        public void send(String stubId) throws Exception {
            effects.make(stubId);
            var unused = catchThrowable(() -> jms.convertAndSend("output", stubId));
        }

        @JmsListener(id = "jms-session", destination = "jms-session")
        @Idempotent
        @Transactional
        public void sendInSession(String stubId, Session session) throws Exception {
            effects.make(stubId);
            session.createProducer(session.createQueue("output")).send(session.createTextMessage(stubId));
        }

        /** Boot's own container does not share its session with Boot's template. */
        @JmsListener(destination = "jms-apart")
        @Idempotent
        @Transactional
        public void sendApart(String stubId) throws Exception {
            send(stubId);
        }

        @JmsListener(destination = "output")
        public void output(String stubId) {
            ARRIVED.add(stubId.strip());
        }
    }

    static class OnRabbit {
        private final Effects effects;
        private final RabbitTemplate plain;
        private final RabbitTemplate transacted;

        OnRabbit(Effects effects, RabbitTemplate plain) {
            this.effects = effects;
            this.plain = plain;
            this.transacted = new RabbitTemplate(plain.getConnectionFactory());
            transacted.setChannelTransacted(true);
        }

        @Bean
        static SimpleRabbitListenerContainerFactory rabbitTransactions(RabbitTemplate plain) {
            SimpleRabbitListenerContainerFactory factory = new SimpleRabbitListenerContainerFactory();
            factory.setConnectionFactory(plain.getConnectionFactory());
            factory.setChannelTransacted(true);
            factory.setDefaultRequeueRejected(false);
            factory.setReceiveTimeout(100L);
            return factory;
        }

        @RabbitListener(queuesToDeclare = @Queue("rabbit-reply"), containerFactory = "rabbitTransactions")
        @SendTo("/output")
        @Idempotent
        @Transactional
        public String reply(String stubId, Channel channel) throws Exception {
            effects.make(stubId);
            if (FAILING.getAndSet(false)) {
                ((ChannelProxy) channel).getTargetChannel().abort();
            }
            return stubId;
        }

        @RabbitListener(queuesToDeclare = @Queue("rabbit-message"), containerFactory = "rabbitTransactions")
        @SendTo("/output")
        @Idempotent
        @Transactional
        public org.springframework.amqp.core.Message replyWithProperties(String stubId, Channel channel)
                throws Exception {
            return org.springframework.amqp.core.MessageBuilder.withBody(
                            reply(stubId, channel).getBytes(UTF_8))
                    .setContentType("text/plain")
                    .build();
        }

        @RabbitListener(queuesToDeclare = @Queue("rabbit-headers"), containerFactory = "rabbitTransactions")
        @SendTo("/output")
        @Idempotent
        @Transactional
        public Message<?> replyWithTheRequestsHeaders(Message<String> request, Channel channel) throws Exception {
            return withHeadersOf(request, reply(request.getPayload(), channel));
        }

        @RabbitListener(
                id = "rabbit-large",
                queuesToDeclare = @Queue("rabbit-large"),
                containerFactory = "rabbitTransactions")
        @SendTo("/output")
        @Idempotent(name = "rabbit-large", key = "#stubId")
        @Transactional(noRollbackFor = RuntimeException.class)
        public String replyAtLength(String stubId) throws Exception {
            effects.make(stubId);
            return stubId + PADDING;
        }

        @Bean
        static Declarables routedQueues() {
            return new Declarables(
                    QueueBuilder.durable("unanswered").build(),
                    QueueBuilder.durable("rabbit-routed")
                            .deadLetterExchange("")
                            .deadLetterRoutingKey("unanswered")
                            .build());
        }

        /** Boot's container requeues a message that fails. */
        @RabbitListener(queues = "rabbit-routed")
        @SendTo("/output")
        @Idempotent(name = "routed", key = "#stubId", keepOn = ArithmeticException.class)
        @Transactional
        public String replyOrDeadLetter(String stubId) throws Exception {
            effects.make(stubId);
            return stubId;
        }

        @RabbitListener(
                id = "rabbit-template",
                queuesToDeclare = @Queue("rabbit-template"),
                containerFactory = "rabbitTransactions")
        @Idempotent
        @Transactional
        public void send(String stubId) throws Exception {
            effects.make(stubId);
            transacted.convertAndSend("output", stubId);
        }

        @RabbitListener(
                id = "rabbit-channel",
                queuesToDeclare = @Queue("rabbit-channel"),
                containerFactory = "rabbitTransactions")
        @Idempotent
        @Transactional
        public void sendOnChannel(String stubId, Channel channel) throws Exception {
            effects.make(stubId);
            channel.basicPublish("", "output", null, stubId.getBytes(UTF_8));
        }

        @RabbitListener(queuesToDeclare = @Queue("rabbit-apart"), containerFactory = "rabbitTransactions")
        @Idempotent
        @Transactional
        public void sendApart(String stubId) throws Exception {
            effects.make(stubId);
            plain.convertAndSend("output", stubId);
        }

        @RabbitListener(queuesToDeclare = @Queue("output"))
        public void output(String stubId) {
            ARRIVED.add(stubId.strip());
        }
    }

    @RegisterExtension
    static final Apps APPS = new Apps(backend ->
            RabbitTest.connected(KafkaTest.connected(backend.setup(OnKafka.class, OnJms.class, OnRabbit.class)
                    .withoutWeb()
                    .with("jms")
                    .set("idem.max-result-size", "4KB"))));

    @RegisterExtension
    final Output log = new Output();

    private final App app = APPS.on(Backend.H2);

    @ParameterizedTest
    @ValueSource(
            strings = {
                "kafka-reply",
                "kafka-message",
                "jms-reply",
                "rabbit-reply",
                "rabbit-message",
                "jms-response",
                "kafka-headers",
                "jms-headers",
                "rabbit-headers"
            })
    void aReplyOutlastsAFailedCommitAtTheBroker(String destination) {
        Stub stub = Stub.plain();
        FAILING.set(true);

        send(destination, stub);

        assertOneRowAndOneOutput(destination, stub);
        assertThat(FAILING).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"kafka-apart", "jms-apart", "rabbit-apart"})
    void aSendOutsideTheBrokersTransactionIsLeftAlone(String destination) {
        Stub stub = Stub.plain();

        send(destination, stub);

        assertOneRowAndOneOutput(destination, stub);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "kafka-template",
                "kafka-following",
                "jms-template",
                "jms-session",
                "rabbit-template",
                "rabbit-channel"
            })
    void aSendInsideItIsRefusedWithTheFixAndItsMessageIsKept(String destination) {
        assertUndoneAndKept(destination, "as the listener's reply");
    }

    @ParameterizedTest
    @CsvSource({
        "kafka-large, over the max result size",
        "rabbit-large, over the max result size",
        "jms-undeclared, does not lead to"
    })
    void aReplyThatCannotBeStoredUndoesItsWorkAndItsMessageIsKept(String destination, String cause) {
        Stub stub = assertUndoneAndKept(destination, cause);

        assertThat(app.bean(Idem.class).guard(destination, stub.id()).call(String.class, () -> "free"))
                .isEqualTo("free");
    }

    @Test
    void whereTheWorkCannotBeUndoneItsReplyIsSentAndOnlyARepeatFails() {
        Stub answered = Stub.plain();
        Stub repeated = Stub.plain();

        send("kafka-unstored", answered);
        eventually(() -> ARRIVED.contains(answered.id()));
        FAILING.set(true);
        send("kafka-unstored", repeated);

        eventually(() -> !FAILURES.isEmpty());
        assertThat(FAILURES)
                .singleElement()
                .satisfies(failure -> assertThat(failure).cause().hasMessageContaining("no reply to send again"));
        assertThat(repeated.runs()).isEqualTo(1);
    }

    @Test
    void aRepeatWhoseStoredReplyNoLongerDecodesIsDeadLetteredAndNotRequeued() {
        Stub stub = Stub.plain();
        app.bean(Idem.class).guard("routed", stub.id()).call(Integer.class, () -> 7);

        send("rabbit-routed", stub);

        assertThat(app.bean(RabbitTemplate.class).receiveAndConvert("unanswered", 20_000))
                .isEqualTo(stub.id());
        assertThat(stub.runs()).isZero();
    }

    @Test
    void aRepeatOfAFinalFailureOwesNoReplyAndIsAcknowledged() {
        Stub failing = Stub.of(Stub.failingOnce(new ArithmeticException()));

        send("rabbit-routed", failing);

        Drain.bySentinel(1, sentinel -> send("rabbit-routed", sentinel)).assertFinalCount(failing::runs, 1);
        assertThat(app.bean(RabbitTemplate.class).receive("unanswered")).isNull();
    }

    private static Message<?> withHeadersOf(Message<?> request, String reply) {
        return MessageBuilder.withPayload(reply)
                .copyHeaders(request.getHeaders())
                .build();
    }

    private Stub assertUndoneAndKept(String destination, String logged) {
        Stub stub = Stub.plain();

        send(destination, stub);
        eventually(() -> app.rows(stub) > 0 || log.toString().contains(logged));

        assertThat(app.rows(stub)).isZero();
        assertThat(stopAndTakeMessage(destination)).isEqualTo(stub.id());
        assertThat(stub.runs()).isEqualTo(1);
        assertThat(ARRIVED).doesNotContain(stub.id());
        return stub;
    }

    private void assertOneRowAndOneOutput(String destination, Stub stub) {
        Stub sentinel = Stub.plain();
        eventually(() -> ARRIVED.contains(stub.id()));
        send(destination, sentinel);
        eventually(() -> ARRIVED.contains(sentinel.id()));

        assertThat(ARRIVED).containsOnlyOnce(stub.id());
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    /** Returns the message that the next consumer gets. */
    @SuppressWarnings("unchecked")
    private Object stopAndTakeMessage(String name) {
        if (name.startsWith("jms")) {
            ((DefaultMessageListenerContainer)
                            app.bean(JmsListenerEndpointRegistry.class).getListenerContainer(name))
                    .shutdown();
            JmsTemplate jms = new JmsTemplate(app.bean(JmsTemplate.class).getConnectionFactory());
            jms.setReceiveTimeout(10_000);
            return jms.receiveAndConvert(name);
        }
        if (name.startsWith("rabbit")) {
            app.bean(RabbitListenerEndpointRegistry.class)
                    .getListenerContainer(name)
                    .stop();
            return app.bean(RabbitTemplate.class).receiveAndConvert(name, 10_000);
        }
        app.bean(KafkaListenerEndpointRegistry.class).getListenerContainer(name).stop();
        try (var consumer =
                ((ConsumerFactory<String, String>) app.bean(ConsumerFactory.class)).createConsumer(name, "")) {
            consumer.assign(List.of(new TopicPartition(name, 0)));
            return consumer.poll(Duration.ofSeconds(10)).iterator().next().value();
        }
    }

    @SuppressWarnings("unchecked")
    private void send(String destination, Stub stub) {
        if (destination.startsWith("jms")) {
            app.bean(JmsTemplate.class).convertAndSend(destination, stub.id());
        } else if (destination.startsWith("rabbit")) {
            app.bean(RabbitTemplate.class).convertAndSend(destination, (Object) stub.id(), message -> {
                message.getMessageProperties().setMessageId(stub.id());
                return message;
            });
        } else {
            app.bean(KafkaTemplate.class).send(destination, 0, null, stub.id()).join();
        }
    }
}
