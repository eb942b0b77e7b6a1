package dev.idem.it.limits;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DefaultErrorHandler;

/** A backlog of messages that each get {@code in-progress} at once, as they do when an instance has no room for waiters. */
@Tag("soak")
@Tag("limits")
class WaitingMessagesTest {

    private static final int WAIT_MILLIS = 4000;

    static class Listener {
        @Bean
        static ConcurrentKafkaListenerContainerFactory<Object, Object> withoutSeeks(
                ConsumerFactory<Object, Object> consumers) {
            DefaultErrorHandler errors = new DefaultErrorHandler();
            errors.setSeekAfterError(false);
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            factory.setConsumerFactory(consumers);
            factory.setCommonErrorHandler(errors);
            return factory;
        }

        @KafkaListener(id = "kafka-backlog", topics = "kafka-backlog")
        @KafkaListener(id = "kafka-kept-backlog", topics = "kafka-kept-backlog", containerFactory = "withoutSeeks")
        @RabbitListener(queuesToDeclare = @Queue("rabbit-backlog"))
        @JmsListener(destination = "jms-backlog")
        @Idempotent(name = "backlog", key = "#stubId", waitFor = "0s", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void listen(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(CallMonitor.class, Listener.class)
            .withoutWeb()
            .with("jms")
            .with("rabbit")
            .with("kafka")
            .set("spring.rabbitmq.addresses", Machine.LOOPBACK + ":" + Brokers.RABBIT.get())
            .set("spring.kafka.bootstrap-servers", Machine.LOOPBACK + ":" + Brokers.KAFKA.get())
            .set("spring.kafka.consumer.auto-offset-reset", "earliest")
            .set("spring.kafka.listener.poll-timeout", "200ms"));

    private final App app = APPS.on(Backend.MEMORY);

    @ParameterizedTest
    @CsvSource({
        "kafka-backlog, 1000",
        "kafka-backlog, 10000",
        "kafka-kept-backlog, 1000",
        "rabbit-backlog, 1000",
        "rabbit-backlog, 10000",
        "jms-backlog, 1000",
        "jms-backlog, 10000"
    })
    @Timeout(90)
    void aBacklogNeitherSpinsNorTakesThreadsAndNoMessageIsLost(String destination, int messages) {
        Stub stub = Stub.plain();
        int skippedBefore = skipped();

        app.bean(Idem.class).guard("backlog", stub.id()).run(() -> {
            int triesBefore = tries();
            for (int i = 0; i < messages; i++) {
                send(destination, stub.id());
            }
            Machine.until("the first tries", () -> tries() > triesBefore + 4);
            measureWait(destination + " with " + messages + " messages");
        });

        await().atMost(Duration.ofSeconds(60)).until(() -> skipped() >= skippedBefore + messages);
        assertThat(stub.runs()).isZero();
    }

    private void measureWait(String name) {
        int triesBefore = tries();
        int threadsBefore = ManagementFactory.getThreadMXBean().getThreadCount();
        long start = System.nanoTime();

        Machine.sleep(WAIT_MILLIS);

        double triesPerSecond = (tries() - triesBefore) * 1e9 / (System.nanoTime() - start);
        int newThreads = ManagementFactory.getThreadMXBean().getThreadCount() - threadsBefore;
        System.gc();
        long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20;
        System.out.printf(
                "%s: %.1f tries a second, %d new threads, %d MiB of heap%n", name, triesPerSecond, newThreads, heap);
        // RabbitMQ requeues a message each second, and the pauses of the next one begin at the shortest.
        assertThat(triesPerSecond).isLessThan(name.startsWith("rabbit") ? 15 : 4);
        assertThat(newThreads).isLessThan(10);
    }

    private int tries() {
        return app.monitor().outcomes("in-progress");
    }

    private int skipped() {
        return app.monitor().outcomes("replayed") + app.monitor().outcomes("duplicate");
    }

    @SuppressWarnings({"unchecked", "FutureReturnValueIgnored"})
    private void send(String destination, String text) {
        if (destination.startsWith("jms")) {
            app.bean(JmsTemplate.class).convertAndSend(destination, text);
        } else if (destination.startsWith("rabbit")) {
            app.bean(RabbitTemplate.class).convertAndSend(destination, text);
        } else {
            app.bean(KafkaTemplate.class).send(destination, 0, null, text);
        }
    }
}
