package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.AmqpTemplate;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Headers;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.transaction.annotation.Transactional;

/** Which parameter of a batch listener has the payloads, and how the other parameters stay in step with it. */
@Tag("wide")
class BatchArgumentsTest {

    /** For each destination, each payload that arrived, with the header that stood at its index. */
    private static final Map<String, List<String>> ARRIVED = new ConcurrentHashMap<>();

    private static App app;

    @Retention(RetentionPolicy.RUNTIME)
    @Idempotent(key = "#item")
    @Transactional
    @interface PerItem {}

    interface Declared {
        void declared(@Header(KafkaHeaders.RECEIVED_KEY) List<String> keys, List<String> payloads);
    }

    static class Listeners implements Declared {

        @KafkaListener(id = "keys-first", topics = "keys-first", batch = "true", autoStartup = "false")
        @PerItem
        public void keysFirst(@Header(KafkaHeaders.RECEIVED_KEY) List<String> keys, @Payload List<String> payloads) {
            note("keys-first", payloads, keys);
        }

        @Override
        @KafkaListener(id = "declared", topics = "declared", batch = "true", autoStartup = "false")
        @PerItem
        public void declared(List<String> keys, List<String> payloads) {
            note("declared", payloads, keys);
        }

        @KafkaListener(id = "collection", topics = "collection", batch = "true", autoStartup = "false")
        @PerItem
        public void collection(@Header(KafkaHeaders.RECEIVED_KEY) List<String> keys, Collection<String> payloads) {
            note("collection", List.copyOf(payloads), keys);
        }

        @KafkaListener(id = "shapes", topics = "shapes", batch = "true", autoStartup = "false")
        @PerItem
        public void shapes(
                @Payload List<String> payloads,
                @Header(KafkaHeaders.RECEIVED_KEY) String[] array,
                @Header(KafkaHeaders.OFFSET) long[] offsets,
                @Header(KafkaHeaders.RECEIVED_KEY) Optional<List<String>> optional,
                @Headers Map<String, Object> map,
                MessageHeaders headers,
                Message<?> whole) {
            note("array", payloads, List.of(array));
            note("offsets", payloads, Arrays.stream(offsets).boxed().toList());
            note("optional", payloads, optional.orElseThrow());
            note("map", payloads, (List<?>) map.get(KafkaHeaders.RECEIVED_KEY));
            note("headers", payloads, (List<?>) headers.get(KafkaHeaders.RECEIVED_KEY));
            note("whole", (List<?>) whole.getPayload(), (List<?>)
                    whole.getHeaders().get(KafkaHeaders.RECEIVED_KEY));
        }

        @Bean
        static SimpleRabbitListenerContainerFactory batching(ConnectionFactory connections) {
            SimpleRabbitListenerContainerFactory factory = new SimpleRabbitListenerContainerFactory();
            factory.setConnectionFactory(connections);
            factory.setBatchListener(true);
            factory.setConsumerBatchEnabled(true);
            factory.setBatchSize(7);
            factory.setDefaultRequeueRejected(false);
            return factory;
        }

        @RabbitListener(queuesToDeclare = @Queue("tags-first"), containerFactory = "batching")
        @PerItem
        public void tagsFirst(@Header(name = "tags", required = false) List<String> tags, List<String> payloads) {
            arrived("tags-first").addAll(payloads);
        }

        @RabbitListener(queuesToDeclare = @Queue("one-message"))
        @PerItem
        public void oneMessage(@Header List<String> tags, @Header long[] route, @Payload List<String> payloads) {
            note("one-message", payloads, tags);
            arrived("route").add(Arrays.toString(route));
        }

        private static void note(String destination, List<?> payloads, List<?> headers) {
            for (int i = 0; i < payloads.size(); i++) {
                arrived(destination).add(payloads.get(i) + ":" + headers.get(i));
            }
        }
    }

    static class WithoutList {
        @KafkaListener(topics = "unused", batch = "true")
        @PerItem
        public void take(@Header(KafkaHeaders.RECEIVED_KEY) List<String> keys, String[] payloads) {}
    }

    @BeforeAll
    static void start() {
        app = KafkaTest.connected(Backend.H2.setup(Listeners.class).withoutWeb())
                .with("rabbit")
                .set("spring.rabbitmq.addresses", Machine.LOOPBACK + ":" + Brokers.RABBIT.get())
                .set("spring.rabbitmq.listener.simple.default-requeue-rejected", false)
                .start();
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"keys-first", "declared", "collection"})
    void fiveRecordsWithTwoKeysAllArriveThoughTheKeysAreDeclaredFirst(String topic) {
        sendAsOneBatch(topic);

        eventually(() -> !arrived(topic).isEmpty());
        stop(topic);
        assertThat(arrived(topic)).containsExactly("a:x", "b:y", "c:y", "d:x", "e:x");
    }

    @Test
    void headersOfEveryShapeLoseTheEntriesOfTheRepeats() {
        sendAsOneBatch("shapes");

        eventually(() -> !arrived("whole").isEmpty());
        stop("shapes");
        assertThat(List.of("array", "optional", "map", "headers", "whole"))
                .allSatisfy(shape -> assertThat(arrived(shape)).containsExactly("a:x", "b:y", "c:y", "d:x", "e:x"));
        assertThat(arrived("offsets")).containsExactly("a:0", "b:2", "c:3", "d:5", "e:6");
    }

    @Test
    void aRabbitBatchIsKeyedByItsPayloadsThoughAHeaderIsDeclaredFirst() {
        Stream.of("a", "a", "b", "c", "b", "d", "e")
                .forEach(payload -> app.bean(AmqpTemplate.class).convertAndSend("tags-first", payload));

        eventually(() -> arrived("tags-first").contains("e"));
        assertThat(arrived("tags-first")).containsExactly("a", "b", "c", "d", "e");
    }

    @Test
    void oneMessageThatHoldsAListKeepsItsListOfHeadersInStepAndItsOtherHeadersWhole() {
        app.bean(AmqpTemplate.class).convertAndSend("one-message", (Object) "a,a,b", message -> {
            message.getMessageProperties().setHeader("tags", List.of("x", "y", "x"));
            message.getMessageProperties().setHeader("route", List.of(7, 8, 9));
            return message;
        });

        eventually(() -> !arrived("route").isEmpty());
        assertThat(arrived("one-message")).containsExactly("a:x", "b:x");
        assertThat(arrived("route")).containsExactly("[7, 8, 9]");
    }

    @Test
    void aListenerWhoseOnlyListIsAHeaderIsRefusedAtStartUp() {
        assertThat(Backend.H2
                        .setup(WithoutList.class)
                        .withoutWeb()
                        .startupFailure()
                        .fix())
                .contains("Declare its payload as a List");
    }

    /** Sends five payloads and two repeats before the listener starts, so that one poll fetches them all. */
    @SuppressWarnings("unchecked")
    private static void sendAsOneBatch(String topic) {
        KafkaTemplate<String, String> kafka = app.bean(KafkaTemplate.class);
        for (String record : List.of("ax", "ax", "by", "cy", "by", "dx", "ex")) {
            kafka.send(topic, 0, record.substring(1), record.substring(0, 1)).join();
        }
        app.bean(KafkaListenerEndpointRegistry.class)
                .getListenerContainer(topic)
                .start();
    }

    /** Waits for the listener to return. */
    private static void stop(String topic) {
        app.bean(KafkaListenerEndpointRegistry.class)
                .getListenerContainer(topic)
                .stop();
    }

    private static List<String> arrived(String destination) {
        return ARRIVED.computeIfAbsent(destination, unused -> new CopyOnWriteArrayList<>());
    }
}
