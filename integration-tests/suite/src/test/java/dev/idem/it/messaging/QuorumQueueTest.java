package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.servers.RabbitServer;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.ContainerCustomizer;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.context.annotation.Bean;
import org.springframework.util.function.SingletonSupplier;

/** A broker of its own takes back each message that is unacknowledged for a second, and not only after half an hour. */
@Tag("soak")
class QuorumQueueTest {

    private static final Supplier<Integer> BROKER = SingletonSupplier.of(
            () -> RabbitServer.start("-rabbit consumer_timeout 1000", "-rabbit channel_tick_interval 200"));

    static class Listener {

        @Bean
        static Declarables queue() {
            return new Declarables(
                    QueueBuilder.durable("counted").quorum().deliveryLimit(4).build());
        }

        @Bean
        static ContainerCustomizer<DirectMessageListenerContainer> quickRecovery() {
            return container -> {
                container.setMonitorInterval(1500);
                container.setFailedDeclarationRetryInterval(1000);
            };
        }

        @RabbitListener(id = "counted", queues = "counted")
        @BrokerContract.Keyed
        public void listen(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"simple", "direct"})
    void aLongWaitDropsNeitherItsMessageNorThoseThatWerePrefetched(String container) {
        try (App app = start(container, BROKER.get())) {
            Consumer<Stub> send = stub -> app.bean(RabbitTemplate.class).convertAndSend("counted", stub.id());
            List<Stub> stubs = Stream.generate(Stub::plain).limit(5).toList();

            // As while the store is down, every message must wait.
            holdingLocks(app, stubs, () -> {
                stubs.forEach(send);
                // The length of the wait is what is tested: it has room for more deliveries than the queue allows.
                Machine.sleep(20_000);
            });

            Drain.bySentinel(1, send).awaitDrained();
            assertThat(stubs).extracting(Stub::runs).containsOnly(1);
        }
    }

    @Test
    @Timeout(90)
    void aDirectContainerGetsItsQueueBackOnceIfTheBrokerIsDownWhenTheWaitEnds() throws IOException {
        try (FaultyLink toBroker = new FaultyLink(BROKER.get());
                App app = start("direct", toBroker.port())) {
            Consumer<Stub> send = stub -> app.bean(RabbitTemplate.class).convertAndSend("counted", stub.id());
            DirectMessageListenerContainer container = (DirectMessageListenerContainer)
                    app.bean(RabbitListenerEndpointRegistry.class).getListenerContainer("counted");
            Stub stub = Stub.plain();

            holdingLocks(app, List.of(stub), () -> {
                send.accept(stub);
                Machine.until("the queue to be taken away", () -> container.getQueueNames().length == 0);
                toBroker.down(true);
            });
            stub.awaitEntered();
            // The length of the outage is what is tested: giving the queue back fails several times.
            Machine.sleep(3000);
            toBroker.down(false);

            Drain.bySentinel(1, send).assertFinalCount(stub::runs, 1);
            // The container's own monitor may yet add a consumer.
            await().during(Duration.ofSeconds(4))
                    .until(() ->
                            app.bean(AmqpAdmin.class).getQueueInfo("counted").getConsumerCount() == 1);
        }
    }

    private static App start(String container, int port) {
        return Backend.H2
                .setup(Listener.class)
                .withoutWeb()
                .with("rabbit")
                .set("spring.rabbitmq.addresses", Machine.LOOPBACK + ":" + port)
                .set("spring.rabbitmq.listener.type", container)
                .start();
    }

    private static void holdingLocks(App app, List<Stub> stubs, Runnable work) {
        if (stubs.isEmpty()) {
            work.run();
        } else {
            app.bean(Idem.class)
                    .lock("stub", stubs.get(0).id())
                    .run(() -> holdingLocks(app, stubs.subList(1, stubs.size()), work));
        }
    }
}
