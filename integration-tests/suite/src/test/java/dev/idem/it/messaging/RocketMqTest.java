package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.store.ReadOffsetType;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQPushConsumerLifecycleListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.apache.rocketmq.spring.support.DefaultRocketMQListenerContainer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.transaction.annotation.Transactional;

/** With few retries, each a second apart. */
@Tag("once")
@Tag("patient")
class RocketMqTest extends BrokerContract {

    private Daemon broker;

    abstract static class Listener implements RocketMQListener<Effects.Job>, RocketMQPushConsumerLifecycleListener {
        @Autowired
        private Effects effects;

        @Override
        public void prepareStart(DefaultMQPushConsumer consumer) {
            // The heartbeat after a rebalance is skipped if another is under way, and nothing is delivered until the
            // next.
            consumer.setHeartbeatBrokerInterval(500);
            consumer.setAwaitTerminationMillisWhenShutdown(30_000);
        }

        void make(Effects.Job job) {
            try {
                effects.make(job.stubId());
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }
    }

    @RocketMQMessageListener(topic = "keyed", consumerGroup = "keyed", maxReconsumeTimes = 1)
    static class ByKey extends Listener {
        @Override
        @Keyed
        public void onMessage(Effects.Job job) {
            make(job);
        }
    }

    @RocketMQMessageListener(topic = "plain", consumerGroup = "plain", maxReconsumeTimes = 1)
    static class ById extends Listener {
        @Override
        @Idempotent
        @Transactional
        public void onMessage(Effects.Job job) {
            make(job);
        }
    }

    @RocketMQMessageListener(topic = "held", consumerGroup = "held", maxReconsumeTimes = 1)
    static class Parked extends Listener {
        @Override
        @Holding
        public void onMessage(Effects.Job job) {
            make(job);
        }
    }

    @RocketMQMessageListener(
            topic = "in-order",
            consumerGroup = "in-order",
            maxReconsumeTimes = 1,
            consumeMode = ConsumeMode.ORDERLY)
    static class ParkedInOrder extends Parked {}

    @RocketMQMessageListener(topic = "shared", consumerGroup = "first")
    static class First extends Listener {
        @Override
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void onMessage(Effects.Job job) {
            make(job);
        }
    }

    @RocketMQMessageListener(topic = "shared", consumerGroup = "second", consumeMode = ConsumeMode.ORDERLY)
    static class Second extends First {}

    @RocketMQMessageListener(topic = "unguarded", consumerGroup = "unguarded")
    static class Unguarded extends Listener {
        @Override
        public void onMessage(Effects.Job job) {
            make(job);
        }
    }

    @Override
    Setup configure(Setup base) throws IOException {
        int port = Machine.freePort();
        System.setProperty(
                "rocketmq.log.root", Machine.scratch("rocketmq-client").toString());
        broker = Brokers.rocketMq(
                port,
                "keyed",
                "plain",
                "held",
                "in-order",
                "shared",
                "unguarded",
                "%RETRY%keyed",
                "%RETRY%plain",
                "%RETRY%held");
        return base.add(
                        ByKey.class,
                        ById.class,
                        Parked.class,
                        ParkedInOrder.class,
                        First.class,
                        Second.class,
                        Unguarded.class)
                .with("rocketmq")
                .set("rocketmq.name-server", Machine.LOOPBACK + ":" + port)
                .set("rocketmq.producer.group", "tests");
    }

    @Override
    @AfterAll
    void stop() throws IOException {
        super.stop();
        broker.close();
    }

    /** Each of its clients may take three seconds to close, with or without a message. */
    @Override
    Duration promptShutdown() {
        return Duration.ofSeconds(28);
    }

    @Override
    void send(String destination, Stub stub) {
        app.bean(RocketMQTemplate.class).syncSend(destination, new Effects.Job(stub.id()), 20_000);
    }

    /**
     * Its consumers run messages in parallel, so a sentinel proves nothing. A message that failed is in no consumer's
     * queue during the second before its retry, so the lag must stay zero for longer than that.
     */
    @Override
    Drain drain(String topic) {
        List<DefaultMQPushConsumer> consumers =
                app.context().getBeansOfType(DefaultRocketMQListenerContainer.class).values().stream()
                        .filter(container -> container.getTopic().equals(topic))
                        .map(DefaultRocketMQListenerContainer::getConsumer)
                        .toList();
        assertThat(consumers).isNotEmpty();
        return Drain.untilQuietFor(Duration.ofMillis(1300), () -> {
            for (DefaultMQPushConsumer consumer : consumers) {
                if (hasLag(consumer)) {
                    return false;
                }
            }
            return true;
        });
    }

    @SuppressWarnings("deprecation") // The offsets are otherwise only in the admin tools, which are another artifact.
    private static boolean hasLag(DefaultMQPushConsumer consumer) throws MQClientException {
        Set<MessageQueue> assigned = consumer.getDefaultMQPushConsumerImpl()
                .getRebalanceImpl()
                .getProcessQueueTable()
                .keySet();
        for (MessageQueue queue : assigned) {
            long handled = consumer.getOffsetStore().readOffset(queue, ReadOffsetType.READ_FROM_MEMORY);
            if (Math.max(handled, 0) < consumer.maxOffset(queue)) {
                return true;
            }
        }
        return assigned.isEmpty();
    }

    @Test
    void theConsumerOfAnUnguardedListenerIsLeftAsItIs() {
        assertThat(app.context()
                        .getBeansOfType(DefaultRocketMQListenerContainer.class)
                        .values())
                .filteredOn(container -> !container
                        .getConsumer()
                        .getMessageListener()
                        .getClass()
                        .getName()
                        .startsWith("dev.idem"))
                .extracting(DefaultRocketMQListenerContainer::getTopic)
                .containsExactly("unguarded");
    }

    @Test
    @Tag("soak")
    void aShutdownCostsAnOrderlyConsumersMessageNoRetryEither() {
        restartWithAMessageInDoubt("in-order");
    }
}
