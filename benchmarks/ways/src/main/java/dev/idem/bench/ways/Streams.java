package dev.idem.bench.ways;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.bench.Calls;
import dev.idem.bench.Meter;
import dev.idem.bench.Sweep;
import dev.idem.bench.Testbed;
import dev.idem.bench.Turn;
import dev.idem.bench.app.Business;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.HdrHistogram.Recorder;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.core.KafkaTemplate;

/**
 * Functions of Spring Cloud Stream on the Kafka binder, each with a topic of its own name. A turn sends its records while the
 * function is held at the first, so that only their delivery is timed.
 */
class Streams {

    /** About as many as a guarded function takes in a second. */
    private static final int RECORDS_A_SECOND = 1_000;

    private static final List<String> FUNCTIONS = List.of("unguardedFunction", "guardedFunction", "namedFunction");
    private static final Semaphore ADMITTED = new Semaphore(0);
    private static final Semaphore HANDLED = new Semaphore(0);
    private static final Recorder INTERVALS = new Recorder(3);
    private static volatile long lastDelivery;

    record Order(String orderNo) {}

    static class Guarded implements Consumer<Order> {
        @Override
        @Idempotent(key = "#order.orderNo", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void accept(Order order) {
            work();
        }
    }

    /** With a name, its records have the ids that they had in storage format 1, so it holds no second one. */
    static class Named implements Consumer<Order> {
        @Override
        @Idempotent(name = "ship", key = "#order.orderNo", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void accept(Order order) {
            work();
        }
    }

    @Bean
    Consumer<Order> unguardedFunction() {
        return order -> work();
    }

    @Bean
    Guarded guardedFunction() {
        return new Guarded();
    }

    @Bean
    Named namedFunction() {
        return new Named();
    }

    /** Starts the broker, and returns the application's arguments. */
    static Stream<String> prepare() {
        return Stream.concat(
                Stream.of(
                        "--spring.kafka.bootstrap-servers=" + Machine.LOOPBACK + ":" + KafkaServer.start(),
                        "--spring.cloud.function.definition=" + String.join(";", FUNCTIONS)),
                FUNCTIONS.stream()
                        .flatMap(name -> Stream.of("destination", "group")
                                .map(setting ->
                                        "--spring.cloud.stream.bindings." + name + "-in-0." + setting + "=" + name)));
    }

    static List<Way> ways(Testbed testbed) {
        Sweep.Load unguarded = turn(testbed, "unguardedFunction");
        return List.of(
                new Way("Stream", unguarded, turn(testbed, "guardedFunction"), true),
                new Way("Stream, named", unguarded, turn(testbed, "namedFunction"), true));
    }

    private static void work() {
        ADMITTED.acquireUninterruptibly();
        long now = System.nanoTime();
        INTERVALS.recordValue(now - lastDelivery);
        lastDelivery = now;
        Business.work();
        HANDLED.release();
    }

    /** The latency is the time from one delivery to the next. */
    private static Sweep.Load turn(Testbed testbed, String topic) {
        @SuppressWarnings("unchecked")
        KafkaTemplate<byte[], byte[]> kafka = testbed.bean(KafkaTemplate.class);
        return (threads, length) -> {
            int records = (int) (RECORDS_A_SECOND * length.toMillis() / 1_000);
            for (int i = 0; i < records; i++) {
                String order = "{\"orderNo\":\"" + UUID.randomUUID() + "\"}";
                CompletableFuture<?> unused = kafka.send(topic, order.getBytes(UTF_8));
            }
            kafka.flush();
            Machine.until("the first record", ADMITTED::hasQueuedThreads);
            Business.RUNS.reset();
            Turn turn = testbed.meter.measure(() -> {
                long start = System.nanoTime();
                lastDelivery = start;
                ADMITTED.release(records);
                Business.require(HANDLED.tryAcquire(records, 1, TimeUnit.MINUTES));
                return new Meter.Done(records, (System.nanoTime() - start) / 1e9);
            });
            // A record that was delivered twice would leave another one waiting.
            Business.require(!ADMITTED.hasQueuedThreads());
            return Calls.withLatencies(turn, INTERVALS.getIntervalHistogram());
        };
    }
}
