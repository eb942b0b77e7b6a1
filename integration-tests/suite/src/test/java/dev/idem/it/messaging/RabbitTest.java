package dev.idem.it.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.rabbitmq.client.Channel;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.AmqpTemplate;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.util.Assert;

/** With Boot's retries on, after which a message is rejected, and one quorum queue with a low delivery limit. */
class RabbitTest extends BrokerContract {

    static class Listeners {
        static final List<List<String>> BATCHES = new CopyOnWriteArrayList<>();

        private final Effects effects;

        Listeners(Effects effects) {
            this.effects = effects;
        }

        @Bean
        static Declarables queues() {
            return new Declarables(Stream.concat(
                            Stream.of("plain", "held", "shared-1", "shared-2", "by-hand", "asks", "batches", "dead")
                                    .map(name -> QueueBuilder.durable(name).build()),
                            Stream.of(
                                    QueueBuilder.durable("keyed")
                                            .quorum()
                                            .deliveryLimit(1)
                                            .build(),
                                    QueueBuilder.durable("routed")
                                            .deadLetterExchange("")
                                            .deadLetterRoutingKey("dead")
                                            .build()))
                    .toList());
        }

        /** A retry in the container would make a listener acknowledge one delivery twice, which closes its channel. */
        @Bean
        static SimpleRabbitListenerContainerFactory withoutRetries(ConnectionFactory connections) {
            SimpleRabbitListenerContainerFactory factory = new SimpleRabbitListenerContainerFactory();
            factory.setConnectionFactory(connections);
            return factory;
        }

        @Bean
        static SimpleRabbitListenerContainerFactory batching(ConnectionFactory connections) {
            SimpleRabbitListenerContainerFactory factory = new SimpleRabbitListenerContainerFactory();
            factory.setConnectionFactory(connections);
            factory.setBatchListener(true);
            factory.setConsumerBatchEnabled(true);
            factory.setBatchSize(3);
            return factory;
        }

        @RabbitListener(queues = "keyed")
        @Keyed
        public void keyed(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @RabbitListener(queues = {"plain", "routed"})
        @Idempotent
        @Transactional
        public void plain(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @RabbitListener(queues = "held")
        @Holding
        public void held(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @RabbitListener(queues = "shared-1")
        @RabbitListener(queues = "shared-2")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void shared(Effects.Job job) throws Exception {
            effects.make(job.stubId());
        }

        @RabbitListener(id = "by-hand", queues = "by-hand", ackMode = "MANUAL", containerFactory = "withoutRetries")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void byHand(Effects.Job job, Channel channel, @Header(AmqpHeaders.DELIVERY_TAG) long tag)
                throws Exception {
            int run = Stub.run(job.stubId());
            if (run == 1) {
                channel.basicNack(tag, false, true);
                return;
            }
            channel.basicAck(tag, false);
            if (run == 2) {
                throw new IllegalStateException("It fails after it has acknowledged");
            }
        }

        @RabbitListener(queues = "asks")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public String answer(Effects.Job job) throws Exception {
            return effects.make(job.stubId()).id();
        }

        @RabbitListener(queues = "batches", containerFactory = "batching")
        @Idempotent
        @Transactional
        public void batch(List<String> texts) {
            BATCHES.add(texts);
        }
    }

    static class DeadLetters {
        @RabbitListener(
                queuesToDeclare =
                        @org.springframework.amqp.rabbit.annotation.Queue(
                                name = "doubtful",
                                arguments = {
                                    @org.springframework.amqp.rabbit.annotation.Argument(
                                            name = "x-dead-letter-exchange",
                                            value = ""),
                                    @org.springframework.amqp.rabbit.annotation.Argument(
                                            name = "x-dead-letter-routing-key",
                                            value = "dead")
                                }))
        @Holding
        public void held(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @RabbitListener(queues = "routed-asks")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public String answerAtLength(Effects.Job job) throws Exception {
            Stub.run(job.stubId());
            return " ".repeat(2 << 20);
        }

        @Bean
        static Declarables asks() {
            return new Declarables(QueueBuilder.durable("routed-asks")
                    .deadLetterExchange("")
                    .deadLetterRoutingKey("dead")
                    .build());
        }
    }

    @Override
    Setup configure(Setup base) {
        return connected(base.add(Listeners.class))
                .set("spring.rabbitmq.listener.simple.retry.enabled", true)
                .set("spring.rabbitmq.listener.simple.retry.initial-interval", "10ms");
    }

    @Override
    void send(String destination, Stub stub) {
        for (String queue : destination.equals("shared") ? List.of("shared-1", "shared-2") : List.of(destination)) {
            send(queue, stub.id(), UUID.randomUUID().toString());
        }
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void messagesWithoutIdsRunNothingAreNotLostAndTheListenerStaysUp() {
        Stub nameless = Stub.plain();
        Stub next = Stub.plain();

        send("routed", nameless.id(), null);
        send("routed", nameless.id(), null);
        send("routed", next);

        assertFinalRows("routed", next, 1);
        assertThat(List.of(deadLetter().getBody(), deadLetter().getBody()))
                .containsOnly(nameless.id().getBytes(UTF_8));
        assertThat(nameless.runs()).isZero();
    }

    @Test
    void aDeadLetterThatIsReplayedTwiceTakesEffectOnce() {
        AtomicBoolean broken = new AtomicBoolean(true);
        Stub stub = Stub.of(run -> Assert.state(!broken.get(), "broken"));
        send("routed", stub);
        org.springframework.amqp.core.Message dead = deadLetter();
        broken.set(false);
        int before = skipped();

        amqp().send("routed", dead);
        amqp().send("routed", dead);

        assertFinalRows("routed", stub, 1);
        assertThat(skipped()).isEqualTo(before + 1);
    }

    @Test
    void byHandWhatIsSentBackOrFailsAfterItsAckRunsAgainAndADuplicateIsAcknowledged() {
        Stub stub = Stub.plain();
        send("by-hand", stub);
        eventually(() -> stub.runs() == 3);
        send("by-hand", stub);
        // The queue has one consumer, so the duplicate has been handled when this one has had its three runs.
        Stub sentinel = Stub.plain();
        send("by-hand", sentinel);
        eventually(() -> sentinel.runs() == 3);

        // Stopping gives back whatever is unacknowledged.
        app.bean(RabbitListenerEndpointRegistry.class)
                .getListenerContainer("by-hand")
                .stop();

        assertThat(amqp().receive("by-hand", 500)).isNull();
        assertThat(stub.runs()).isEqualTo(3);
    }

    @Test
    void aDuplicateGetsTheStoredReply() {
        String stubId = Stub.plain().id();

        assertThat(amqp().convertSendAndReceive("asks", stubId))
                .isNotNull()
                .isEqualTo(amqp().convertSendAndReceive("asks", stubId));
    }

    @Test
    void aBatchLosesItsRepeats() {
        Stream.of("a", "b", "a", "b", "c", "c").forEach(id -> send("batches", id, id));

        Supplier<List<String>> received =
                () -> Listeners.BATCHES.stream().flatMap(List::stream).toList();
        // A full batch of sentinels comes behind them, so no repeat is left in the queue when its last one has arrived.
        Stream.of("x", "y", "z").forEach(id -> send("batches", id, id));
        eventually(() -> received.get().contains("z"));

        assertThat(received.get()).containsExactly("a", "b", "c", "x", "y", "z");
    }

    @Test
    void anApplicationMayChooseItsDeadLetterRouteForDoubt() {
        try (App other = connected(Backend.H2.setup(DeadLetters.class).withoutWeb())
                .set("idem.messaging.dead-letter-in-doubt", true)
                .start()) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

            send("doubtful", stub);

            assertThat(deadLetter().getBody()).asString(UTF_8).isEqualTo(stub.id());
            assertThat(other.bean(Idem.class).keysInDoubt(10)).hasSize(1);
            assertThat(stub.runs()).isEqualTo(1);
        }
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void withThatRouteAReplyThatCannotBeStoredIsSentAndOnlyARepeatIsDeadLettered() {
        try (App other = connected(Backend.H2.setup(DeadLetters.class).withoutWeb())
                .set("idem.messaging.dead-letter-in-doubt", true)
                .start()) {
            Stub stub = Stub.plain();

            assertThat(other.bean(AmqpTemplate.class).convertSendAndReceive("routed-asks", stub.id()))
                    .isNotNull();
            send("routed-asks", stub);

            assertThat(deadLetter().getBody()).asString(UTF_8).isEqualTo(stub.id());
            assertThat(stub.runs()).isEqualTo(1);
        }
    }

    static Setup connected(Setup setup) {
        return setup.with("rabbit").set("spring.rabbitmq.addresses", Machine.LOOPBACK + ":" + Brokers.RABBIT.get());
    }

    private void send(String queue, String body, String id) {
        amqp().convertAndSend(queue, (Object) body, message -> {
            message.getMessageProperties().setMessageId(id);
            return message;
        });
    }

    private org.springframework.amqp.core.Message deadLetter() {
        return amqp().receive("dead", 30_000);
    }

    private AmqpTemplate amqp() {
        return app.bean(AmqpTemplate.class);
    }
}
