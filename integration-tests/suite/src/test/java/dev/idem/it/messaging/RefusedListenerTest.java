package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import com.rabbitmq.stream.Environment;
import dev.idem.SetupException;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.KafkaListenerConfigurer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistrar;
import org.springframework.kafka.config.MethodKafkaListenerEndpoint;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.messaging.handler.annotation.support.DefaultMessageHandlerMethodFactory;
import org.springframework.rabbit.stream.config.StreamRabbitListenerContainerFactory;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.ClassUtils;

/** Listeners and containers that would lose a message or a reply. */
@Tag("wide")
class RefusedListenerTest {

    static class AcknowledgedOnReceipt {
        @Bean
        static DefaultJmsListenerContainerFactory untransacted(jakarta.jms.ConnectionFactory connections) {
            DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
            factory.setConnectionFactory(connections);
            return factory;
        }

        @JmsListener(destination = "refused", containerFactory = "untransacted")
        @Idempotent
        @Transactional
        public void listen(String text) {}
    }

    static class NeverAcknowledged {
        @RabbitListener(queuesToDeclare = @Queue("refused"), ackMode = "NONE")
        @DistributedLock(key = "#text")
        public void listen(String text) {}
    }

    static class InAStreamContainer {
        @Bean
        static Environment streams() {
            return Environment.builder()
                    .host(Machine.LOOPBACK)
                    .port(Brokers.RABBIT.get())
                    .lazyInitialization(true)
                    .build();
        }

        @Bean
        static StreamRabbitListenerContainerFactory streaming(Environment streams) {
            return new StreamRabbitListenerContainerFactory(streams);
        }

        @RabbitListener(queues = "refused", containerFactory = "streaming", autoStartup = "false")
        @Idempotent
        @Transactional
        public void listen(String text) {}
    }

    static class OnAnotherThread {
        @JmsListener(destination = "refused")
        @Async
        @Idempotent
        @Transactional
        public void listen(String text) {}
    }

    static class ReturningAFuture {
        @KafkaListener(topics = "refused")
        @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public CompletableFuture<String> listen(String text) {
            return CompletableFuture.completedFuture(text);
        }
    }

    static class ForAContainerBuiltByHand implements MessageListener<String, String> {
        @Override
        @Idempotent(key = "#record.key()")
        @Transactional
        public void onMessage(ConsumerRecord<String, String> record) {}
    }

    static class BatchesForAService implements KafkaListenerConfigurer {
        @Override
        public void configureKafkaListeners(KafkaListenerEndpointRegistrar registrar) {
            MethodKafkaListenerEndpoint<String, String> endpoint = new MethodKafkaListenerEndpoint<>();
            endpoint.setId("refused");
            endpoint.setGroupId("refused");
            endpoint.setTopics("refused");
            endpoint.setBatchListener(true);
            endpoint.setBean(this);
            endpoint.setMethod(ClassUtils.getMethod(BatchesForAService.class, "listen", List.class));
            endpoint.setMessageHandlerMethodFactory(new DefaultMessageHandlerMethodFactory());
            registrar.registerEndpoint(endpoint);
        }

        @Idempotent(key = "#texts[0]")
        @Transactional
        public void listen(List<String> texts) {}
    }

    static class DelegateAcknowledgedOnReceipt {
        @Bean
        static DefaultMessageListenerContainer container(
                jakarta.jms.ConnectionFactory connections, DelegateAcknowledgedOnReceipt delegate) {
            DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
            container.setConnectionFactory(connections);
            container.setDestinationName("refused");
            container.setMessageListener(new MessageListenerAdapter(delegate));
            return container;
        }

        @Idempotent(key = "#text")
        public void handleMessage(String text) {}
    }

    static class DelegateOfARunningContainer {
        @Bean
        static SimpleMessageListenerContainer container(
                ConnectionFactory connections, DelegateOfARunningContainer delegate) {
            SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(connections);
            container.setReceiveTimeout(100);
            container.setMessageListener(
                    new org.springframework.amqp.rabbit.listener.adapter.MessageListenerAdapter(delegate));
            container.start();
            return container;
        }

        @Idempotent(key = "#text")
        public void handleMessage(String text) {}
    }

    static class ARabbitMessageListener implements org.springframework.amqp.core.MessageListener {
        @Override
        @Idempotent(key = "#message.messageProperties.messageId")
        public void onMessage(org.springframework.amqp.core.Message message) {}
    }

    static class OneKeyForABatch {
        @KafkaListener(id = "refused", topics = "refused", batch = "true")
        @Idempotent(key = "#texts[0]")
        @Transactional
        public void listen(List<String> texts) {}
    }

    static class ReplyingToABatch {
        @JmsListener(destination = "refused")
        @Idempotent(key = "#item")
        @Transactional
        public String listen(List<String> texts) {
            return "done";
        }
    }

    static class ReplyingOnlyOnce {
        @JmsListener(destination = "refused")
        @Idempotent(onDuplicate = Idempotent.OnDuplicate.REJECT)
        @Transactional
        public String listen(String text) {
            return "done";
        }
    }

    static class ReplyingWithTheBrokersOwnMessage {
        @JmsListener(destination = "refused")
        @Idempotent
        @Transactional
        public TextMessage listen(String text, Session session) throws JMSException {
            return session.createTextMessage(text);
        }
    }

    static Stream<Arguments> listeners() {
        return Stream.of(
                Arguments.of(AcknowledgedOnReceipt.class, "jms", "sessionTransacted"),
                Arguments.of(DelegateAcknowledgedOnReceipt.class, "jms", "sessionTransacted"),
                Arguments.of(NeverAcknowledged.class, "rabbit", "AUTO or MANUAL"),
                Arguments.of(InAStreamContainer.class, "rabbit", "SimpleRabbitListenerContainerFactory"),
                Arguments.of(OnAnotherThread.class, "", "Remove @Async"),
                Arguments.of(ReturningAFuture.class, "", "finished result"),
                Arguments.of(ForAContainerBuiltByHand.class, "", "@KafkaListener"),
                Arguments.of(BatchesForAService.class, "kafka", "@KafkaListener"),
                Arguments.of(DelegateOfARunningContainer.class, "rabbit", "Let Spring start"),
                Arguments.of(ARabbitMessageListener.class, "", "@RabbitListener"),
                Arguments.of(OneKeyForABatch.class, "kafka", "#item"),
                Arguments.of(ReplyingToABatch.class, "", "one message at a time"),
                Arguments.of(ReplyingWithTheBrokersOwnMessage.class, "", "plain data"),
                Arguments.of(ReplyingOnlyOnce.class, "", "Remove onDuplicate"));
    }

    @ParameterizedTest
    @MethodSource("listeners")
    void startUpStopsAndNamesTheFix(Class<?> listener, String broker, String fix) {
        Setup setup = Backend.H2.setup(listener).withoutWeb();
        SetupException refusal = (switch (broker) {
                    case "kafka" -> KafkaTest.connected(setup);
                    case "rabbit" -> RabbitTest.connected(setup);
                    default -> setup.with(broker);
                })
                .startupFailure();

        assertThat(refusal.problem()).contains(listener.getName());
        assertThat(refusal.fix()).contains(fix);
    }
}
