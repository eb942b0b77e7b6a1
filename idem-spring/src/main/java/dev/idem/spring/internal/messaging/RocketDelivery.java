package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.impl.consumer.ProcessQueue;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.spring.support.DefaultRocketMQListenerContainer;
import org.jspecify.annotations.Nullable;

/** RocketMQ's messages. Each one sent back uses up a retry, so one that cannot be handled yet waits in place. */
final class RocketDelivery extends Delivery {

    private final DefaultRocketMQListenerContainer container;
    private final MessageExt message;

    /** Null if the consumer is orderly. */
    private final @Nullable MessageQueue queue;

    private RocketDelivery(
            DefaultRocketMQListenerContainer container, MessageExt message, @Nullable MessageQueue queue) {
        this.container = container;
        this.message = message;
        this.queue = queue;
    }

    static ListenerContainer.@Nullable Target targetOf(Object bean) {
        DefaultRocketMQListenerContainer container = (DefaultRocketMQListenerContainer) bean;
        return new ListenerContainer.Target(
                Objects.requireNonNullElse(container.getRocketMQListener(), container.getRocketMQReplyListener()),
                guarded -> Broker.of(guarded) == Broker.ROCKETMQ);
    }

    static boolean hook(ListenerContainer found) {
        DefaultRocketMQListenerContainer container = (DefaultRocketMQListenerContainer) found.container();
        DefaultMQPushConsumer consumer = container.getConsumer();
        if (consumer.getMessageListener() instanceof MessageListenerOrderly listener) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) -> oneByOne(
                    container,
                    messages,
                    null,
                    ConsumeOrderlyStatus.SUCCESS,
                    one -> listener.consumeMessage(one, context)));
        } else if (consumer.getMessageListener() instanceof MessageListenerConcurrently listener) {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> oneByOne(
                    container,
                    messages,
                    context.getMessageQueue(),
                    ConsumeConcurrentlyStatus.CONSUME_SUCCESS,
                    one -> listener.consumeMessage(one, context)));
        }
        return false;
    }

    @SuppressWarnings("unchecked")
    private static <S> S oneByOne(
            DefaultRocketMQListenerContainer container,
            List<MessageExt> messages,
            @Nullable MessageQueue queue,
            S success,
            Function<List<MessageExt>, S> listener) {
        for (MessageExt message : messages) {
            Object status = requireNonNull(
                    new RocketDelivery(container, message, queue).runListener(() -> listener.apply(List.of(message))));
            if (!status.equals(success)) {
                return (S) status;
            }
        }
        return success;
    }

    @Override
    String group() {
        return container.getConsumerGroup();
    }

    @Override
    @Nullable
    String id(int index) {
        return message.getMsgId();
    }

    @Override
    Map<String, Object> headers(int index) {
        return Collections.unmodifiableMap(message.getProperties());
    }

    @Override
    boolean waitsInPlace(RuntimeException why, Duration waited) {
        // This time is reset, since the client gives up on a message 15 minutes after it.
        MessageAccessor.setConsumeStartTimeStamp(message, String.valueOf(System.currentTimeMillis()));
        return container.isRunning();
    }

    /** The container says that it runs until its listeners have returned. */
    @Override
    boolean leavesOnClosing() {
        return true;
    }

    /** Leaves the message where it is, for the next consumer. */
    @Override
    @SuppressWarnings("deprecation")
    RuntimeException handBack(RuntimeException why) {
        if (queue == null) {
            // An orderly consumer retries by itself, and keeps the count in its own copy alone.
            message.setReconsumeTimes(-1);
        } else {
            // The client has no public way to leave a message unconsumed at no cost to its retries. So this drops the
            // queue as a rebalance would: the client then fetches no more from it, and ignores what the listener
            // answers.
            ProcessQueue fetched = container
                    .getConsumer()
                    .getDefaultMQPushConsumerImpl()
                    .getRebalanceImpl()
                    .getProcessQueueTable()
                    .get(queue);
            if (fetched != null) {
                fetched.setDropped(true);
            }
        }
        return why;
    }
}
