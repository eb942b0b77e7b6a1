package dev.idem.bench;

import static java.util.Objects.requireNonNull;

import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.transaction.annotation.Transactional;

/** Kafka listeners that insert one row for each record, on one topic that is filled beforehand. */
class Listeners {
    private static final int RECORDS = 2_000_000;

    private final JdbcTemplate jdbc;

    Listeners(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @KafkaListener(id = "single", topics = "orders")
    @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
    @Transactional
    void single(ConsumerRecord<String, String> order) {
        jdbc.update("INSERT INTO purchase VALUES (?)", order.value());
        Business.work();
    }

    @KafkaListener(id = "batch", topics = "orders", batch = "true")
    @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
    @Transactional
    void batch(List<ConsumerRecord<String, String>> orders) {
        jdbc.batchUpdate(
                "INSERT INTO purchase VALUES (?)",
                orders.stream().map(order -> new Object[] {order.value()}).toList());
        Business.RUNS.add(orders.size());
    }

    static void compare(Testbed testbed) throws Exception {
        try (ConfigurableApplicationContext app = testbed.start(
                Listeners.class,
                "--spring.kafka.bootstrap-servers=" + Machine.LOOPBACK + ":" + KafkaServer.start(),
                "--spring.kafka.consumer.auto-offset-reset=earliest",
                "--spring.kafka.consumer.max-poll-records=500",
                "--spring.kafka.listener.immediate-stop=true")) {
            KafkaListenerEndpointRegistry containers = app.getBean(KafkaListenerEndpointRegistry.class);
            containers.getListenerContainers().forEach(MessageListenerContainer::stop);
            @SuppressWarnings("unchecked")
            KafkaTemplate<String, String> kafka = app.getBean(KafkaTemplate.class);
            for (int i = 0; i < RECORDS; i++) {
                CompletableFuture<?> unused = kafka.send("orders", "order-" + i);
            }
            kafka.flush();
            Map<String, Double> rates = testbed.compare("Kafka records")
                    .add("one at a time", turn(requireNonNull(containers.getListenerContainer("single")), testbed))
                    .add("500 a batch", turn(requireNonNull(containers.getListenerContainer("batch")), testbed))
                    .run();
            if (testbed.backend == Testbed.Backend.POSTGRESQL) {
                Chart.add("Kafka, 500 records a batch", rates);
            }
        }
    }

    private static Comparison.Contender turn(MessageListenerContainer container, Testbed testbed) {
        return seconds -> {
            Business.RUNS.reset();
            container.start();
            Machine.until("the first record", () -> Business.RUNS.sum() > 0);
            long first = Business.RUNS.sum();
            long start = System.nanoTime();
            Machine.sleep(seconds * 1000L);
            double rate = (Business.RUNS.sum() - first) * 1e9 / (System.nanoTime() - start);
            container.stop();
            Long records = testbed.backend == Testbed.Backend.REDIS
                    ? Long.valueOf(testbed.redis().recordKeys().size())
                    : testbed.bean(JdbcTemplate.class).queryForObject("SELECT COUNT(*) FROM idem_record", Long.class);
            Recipes.require(Objects.equals(records, Business.RUNS.sum()));
            return rate;
        };
    }
}
