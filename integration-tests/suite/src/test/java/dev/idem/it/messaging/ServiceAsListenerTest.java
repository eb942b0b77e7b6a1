package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListenerConfigurer;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerEndpoint;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.adapter.MessageListenerAdapter;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.kafka.annotation.DltHandler;
import org.springframework.kafka.annotation.KafkaHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.KafkaListenerConfigurer;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.MethodKafkaListenerEndpoint;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.retrytopic.DltStrategy;
import org.springframework.messaging.handler.annotation.support.DefaultMessageHandlerMethodFactory;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.ClassUtils;

/** Guarded methods that a container calls though they have no listener annotation. */
@Tag("wide")
class ServiceAsListenerTest {

    /** What has reached the error handling of the containers that are built by hand. */
    private static final List<Throwable> FAILURES = new CopyOnWriteArrayList<>();

    @Retention(RetentionPolicy.RUNTIME)
    @DistributedLock(name = "stub", key = "#stubId")
    @Idempotent(key = "#stubId")
    @Transactional
    @interface Guarded {}

    static class Service {
        private final JmsTemplate jms;

        Service(JmsTemplate jms) {
            this.jms = jms;
        }

        @Guarded
        public void handleMessage(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @Idempotent(key = "#stubId", onDuplicate = Idempotent.OnDuplicate.REJECT)
        @Transactional
        public void onlyOnce(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "1m")
        @Transactional
        public String answer(String stubId) throws Exception {
            return "run " + Stub.run(stubId);
        }

        /** No container calls this, so it may return what a listener may not. */
        @Idempotent(key = "#stubId")
        public CompletableFuture<String> later(String stubId) {
            return CompletableFuture.completedFuture(stubId);
        }

        @Guarded
        public void forward(String stubId) {
            jms.convertAndSend("forwarded", stubId);
        }
    }

    static class Containers {
        @Bean
        static Declarables queues() {
            return new Declarables(Stream.of("rabbit-bean", "rabbit-once", "rabbit-endpoint", "rabbit-ask", "answers")
                    .map(name -> QueueBuilder.durable(name).build())
                    .toList());
        }

        @Bean
        static SimpleMessageListenerContainer rabbitContainer(ConnectionFactory connections, Service service) {
            MessageListenerAdapter adapter = new MessageListenerAdapter(service);
            adapter.addQueueOrTagToMethodName("rabbit-once", "onlyOnce");
            adapter.addQueueOrTagToMethodName("rabbit-ask", "answer");
            adapter.setResponseExchange("");
            adapter.setResponseRoutingKey("answers");
            SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(connections);
            container.setQueueNames("rabbit-bean", "rabbit-once", "rabbit-ask");
            container.setDefaultRequeueRejected(false);
            container.setReceiveTimeout(100);
            container.setErrorHandler(FAILURES::add);
            container.setMessageListener(adapter);
            return container;
        }

        @Bean
        static RabbitListenerConfigurer rabbitEndpoint(Service service) {
            SimpleRabbitListenerEndpoint endpoint = new SimpleRabbitListenerEndpoint();
            endpoint.setId("rabbit-endpoint");
            endpoint.setQueueNames("rabbit-endpoint");
            endpoint.setMessageListener(new MessageListenerAdapter(service) {});
            return registrar -> registrar.registerEndpoint(endpoint);
        }

        @Bean
        static DefaultMessageListenerContainer jmsContainer(JmsTemplate jms, Service service) {
            return onJms("jms-bean", jms, service, "handleMessage");
        }

        @Bean
        static DefaultMessageListenerContainer forwardingContainer(JmsTemplate jms, Service service) {
            return onJms("jms-forward", jms, service, "forward");
        }

        @Bean
        static KafkaListenerConfigurer kafkaEndpoint(Service service) {
            DefaultMessageHandlerMethodFactory methods = new DefaultMessageHandlerMethodFactory();
            methods.afterPropertiesSet();
            MethodKafkaListenerEndpoint<String, String> endpoint = new MethodKafkaListenerEndpoint<>();
            endpoint.setId("kafka-endpoint");
            endpoint.setGroupId("kafka-endpoint");
            endpoint.setTopics("kafka-endpoint");
            endpoint.setBean(service);
            endpoint.setMethod(ClassUtils.getMethod(Service.class, "handleMessage", String.class));
            endpoint.setMessageHandlerMethodFactory(methods);
            return registrar -> registrar.registerEndpoint(endpoint);
        }

        @Bean
        static TaskScheduler retryScheduler() {
            return new ThreadPoolTaskScheduler();
        }

        private static DefaultMessageListenerContainer onJms(
                String queue, JmsTemplate jms, Service service, String method) {
            var adapter = new org.springframework.jms.listener.adapter.MessageListenerAdapter(service);
            adapter.setDefaultListenerMethod(method);
            DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
            container.setConnectionFactory(jms.getConnectionFactory());
            container.setDestinationName(queue);
            container.setSessionTransacted(true);
            container.setReceiveTimeout(100);
            container.setErrorHandler(FAILURES::add);
            container.setMessageListener(adapter);
            return container;
        }
    }

    static class ListeningMethod {
        @RetryableTopic(attempts = "1", dltStrategy = DltStrategy.FAIL_ON_ERROR)
        @KafkaListener(id = "kafka-method", topics = "kafka-method")
        public void listen(String stubId) {}

        @DltHandler
        @Guarded
        public void deadLetter(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    @RetryableTopic(attempts = "1", dltStrategy = DltStrategy.FAIL_ON_ERROR)
    @KafkaListener(id = "kafka-class", topics = "kafka-class")
    static class ListeningClass {
        @KafkaHandler
        public void listen(String stubId) {}

        @DltHandler
        @Guarded
        public void deadLetter(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> RabbitTest.connected(KafkaTest.connected(backend.setup(
                    CallMonitor.class, Service.class, Containers.class, ListeningMethod.class, ListeningClass.class)
            .withoutWeb()
            .with("jms")
            .set("spring.rabbitmq.listener.simple.default-requeue-rejected", false))));

    @RegisterExtension
    final Output log = new Output();

    private final App app = APPS.on(Backend.H2);

    @BeforeEach
    void forgetFailures() {
        FAILURES.clear();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "rabbit-bean",
                "rabbit-endpoint",
                "jms-bean",
                "kafka-endpoint",
                "kafka-method-dlt",
                "kafka-class-dlt"
            })
    void aMessageWaitsAndIsNoFailure(String destination) {
        Stub stub = Stub.plain();

        Waits.forLock(app, stub, 2, () -> send(destination, stub));

        eventually(() -> stub.runs() == 1);
        assertThat(FAILURES).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"rabbit-bean", "jms-bean", "kafka-endpoint"})
    void aMessageIsARepeatOfACallToTheSameService(String destination) throws Exception {
        Stub stub = Stub.plain();
        app.bean(Service.class).handleMessage(stub.id());

        send(destination, stub);

        Drain.bySentinel(1, sentinel -> send(destination, sentinel)).assertFinalCount(stub::runs, 1);
    }

    @Test
    void aRepeatThatTheServiceRejectsIsAcknowledged() {
        Stub stub = Stub.plain();

        send("rabbit-once", stub);
        send("rabbit-once", stub);

        Drain.bySentinel(1, sentinel -> send("rabbit-once", sentinel)).assertFinalCount(stub::runs, 1);
        assertThat(FAILURES).isEmpty();
    }

    @Test
    void aServiceThatRepliesDoesSoAgainThoughItRejectsOtherRepeats() {
        Stub stub = Stub.plain();

        for (int sent = 0; sent < 2; sent++) {
            send("rabbit-ask", stub);
            assertThat(app.bean(RabbitTemplate.class).receiveAndConvert("answers", 10_000))
                    .isEqualTo("run 1");
        }

        assertThat(FAILURES).isEmpty();
    }

    @Test
    void aSendInTheBrokersTransactionIsRefused() {
        send("jms-forward", Stub.plain());

        eventually(() -> log.toString().contains("as the listener's reply"));
    }

    @SuppressWarnings("unchecked")
    private void send(String destination, Stub stub) {
        if (destination.startsWith("jms")) {
            app.bean(JmsTemplate.class).convertAndSend(destination, stub.id());
        } else if (destination.startsWith("rabbit")) {
            app.bean(RabbitTemplate.class).convertAndSend(destination, stub.id());
        } else {
            app.bean(KafkaTemplate.class).send(destination, 0, null, stub.id()).join();
        }
    }
}
