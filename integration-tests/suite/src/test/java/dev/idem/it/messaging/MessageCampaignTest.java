package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.AmqpTemplate;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.transaction.annotation.Transactional;

/** 100,000 messages, a third of them sent twice, while consumers are killed 50 times and the store goes for 30 seconds. */
@Tag("once")
@Tag("soak")
class MessageCampaignTest {

    private static final int MESSAGES = 100_000;
    private static final int KILLS = 50;

    static class Consumers {
        private final JdbcTemplate jdbc;

        Consumers(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @KafkaListener(topics = "campaign", groupId = "campaign")
        @RabbitListener(queues = "campaign")
        @Idempotent(key = "#ref")
        @Transactional
        public void consume(String ref) {
            jdbc.update("INSERT INTO effect VALUES (?, '')", ref);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kafka", "rabbit"})
    @SuppressWarnings({"unchecked", "FutureReturnValueIgnored"}) // The flush waits for every send.
    void everyMessageTakesEffectOnce(String broker) throws Exception {
        Database server = Servers.POSTGRESQL.get();
        String url = server.create();
        Function<String, Setup> setups = at -> {
            Setup setup = Backend.H2
                    .setup()
                    .set("idem.namespace", "campaign")
                    .set("spring.datasource.url", at)
                    .set("logging.level.root", "off");
            return broker.equals("kafka")
                    ? KafkaTest.connected(setup)
                    : setup.with("rabbit")
                            .set("spring.rabbitmq.addresses", Machine.LOOPBACK + ":" + Brokers.RABBIT.get());
        };
        try (FaultyLink toStore = new FaultyLink(server.port());
                App sender = setups.apply(url).withoutWeb().start()) {
            Consumer<String> send = broker.equals("kafka")
                    ? ref -> sender.bean(KafkaTemplate.class)
                            .send(new ProducerRecord<>(
                                    "campaign", UUID.randomUUID().toString(), ref))
                    : ref -> sender.bean(AmqpTemplate.class).convertAndSend("campaign", ref);
            if (broker.equals("rabbit")) {
                sender.bean(AmqpAdmin.class).declareQueue(new org.springframework.amqp.core.Queue("campaign"));
            }
            // Fixed members keep their partitions over a restart, so that no rebalance waits for the dead.
            List<Forked> consumers = Stream.of("a", "b")
                    .map(name -> setups.apply(server.through(toStore.port(), url))
                            .add(Consumers.class)
                            .set("spring.datasource.hikari.connection-timeout", 1000)
                            .set("spring.kafka.consumer.properties.group.instance.id", name)
                            .fork())
                    .toList();
            JdbcTemplate jdbc = sender.bean(JdbcTemplate.class);
            IntSupplier effects = () -> jdbc.queryForObject("SELECT COUNT(*) FROM effect", Integer.class);
            Random random = new Random(Long.getLong("seed", 1));
            int share = MESSAGES / KILLS;
            for (int kill = 0; kill < KILLS; kill++) {
                IntStream.range(kill * share, (kill + 1) * share)
                        .flatMap(i -> i % 3 == 0 ? IntStream.of(i, i) : IntStream.of(i))
                        .forEach(i -> send.accept("m" + i));
                // Each fault strikes while this share is being consumed.
                int underWay = kill * share + 1 + random.nextInt(share / 2);
                Machine.until("the consumers", () -> effects.getAsInt() >= underWay);
                if (kill == KILLS / 2) {
                    toStore.down(true);
                    // The length of the outage is what is tested.
                    Machine.sleep(30_000);
                    toStore.down(false);
                }
                consumers.get(random.nextInt(2)).process().restart();
            }
            Machine.until("the last message", () -> effects.getAsInt() >= MESSAGES);
            awaitDrained(broker, sender);
            consumers.forEach(Forked::close);

            int distinct = jdbc.queryForObject("SELECT COUNT(DISTINCT stub_id) FROM effect", Integer.class);
            System.out.println("Campaign " + broker + ": " + effects.getAsInt() + " effects of " + distinct
                    + " messages, " + KILLS + " kills");
            assertThat(List.of(effects.getAsInt(), distinct)).containsOnly(MESSAGES);
        }
    }

    private static void awaitDrained(String broker, App sender) {
        if (broker.equals("kafka")) {
            try (Admin admin = Admin.create(sender.bean(KafkaAdmin.class).getConfigurationProperties())) {
                Drain.until(() -> KafkaLag.isZero(admin, List.of(new KafkaLag.Subscription("campaign", "campaign"))))
                        .awaitDrained();
            }
        } else {
            // AMQP does not count the messages that consumers have fetched and not yet acknowledged.
            AmqpAdmin admin = sender.bean(AmqpAdmin.class);
            Drain.untilQuietFor(
                            Duration.ofSeconds(5),
                            () -> admin.getQueueInfo("campaign").getMessageCount() == 0)
                    .awaitDrained();
        }
    }
}
