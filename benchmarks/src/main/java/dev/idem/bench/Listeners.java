package dev.idem.bench;

import static java.util.Objects.requireNonNull;

import dev.idem.bench.app.Business;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;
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
    private static final Recorder INTERVALS = new Recorder(3);
    private static final AtomicLong LAST_DELIVERY = new AtomicLong(System.nanoTime());

    private final JdbcTemplate jdbc;

    Listeners(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @KafkaListener(id = "single", topics = "orders")
    @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
    @Transactional
    void single(ConsumerRecord<String, String> order) {
        jdbc.update("INSERT INTO purchase VALUES (?)", order.value());
        noteDelivery();
        Business.work();
    }

    @KafkaListener(id = "batch", topics = "orders", batch = "true")
    @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.HOLD)
    @Transactional
    void batch(List<ConsumerRecord<String, String>> orders) {
        jdbc.batchUpdate(
                "INSERT INTO purchase VALUES (?)",
                orders.stream().map(order -> new Object[] {order.value()}).toList());
        noteDelivery();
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
            testbed.onThreads("Kafka records", 1)
                    .addRecorded(
                            "one at a time", turn(requireNonNull(containers.getListenerContainer("single")), testbed))
                    .addRecorded("500 a batch", turn(requireNonNull(containers.getListenerContainer("batch")), testbed))
                    .run();
        }
    }

    private static void noteDelivery() {
        long now = System.nanoTime();
        INTERVALS.recordValue(now - LAST_DELIVERY.getAndSet(now));
    }

    /** The latency is the time from one delivery, of a record or of a batch, to the next. */
    private static Sweep.Load turn(MessageListenerContainer container, Testbed testbed) {
        return (threads, length) -> {
            Business.RUNS.reset();
            container.start();
            Machine.until("the first record", () -> Business.RUNS.sum() > 0);
            Turn turn = testbed.meter.measure(() -> {
                INTERVALS.reset();
                long first = Business.RUNS.sum();
                long start = System.nanoTime();
                Machine.sleep(length.toMillis());
                return new Meter.Done(Business.RUNS.sum() - first, (System.nanoTime() - start) / 1e9);
            });
            Histogram nanos = INTERVALS.getIntervalHistogram();
            container.stop();
            return Calls.withLatencies(turn, nanos);
        };
    }
}
