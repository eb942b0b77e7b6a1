package dev.idem.spring.internal.messaging;

import com.rabbitmq.client.Channel;
import dev.idem.IdemException;
import dev.idem.spring.internal.messaging.rabbit.RabbitAcknowledgments;
import dev.idem.spring.internal.messaging.rabbit.RabbitFragments;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.connection.RabbitResourceHolder;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.transaction.support.ResourceHolderSupport;

/** RabbitMQ's messages. One that cannot be handled yet is requeued after a wait, so that those behind it go on. */
final class RabbitDelivery extends Delivery {

    private static final Duration BEFORE_REQUEUE = Duration.ofSeconds(1);

    // This is less than the half hour after which the broker closes the channel of an unacknowledged message.
    private static final Duration LONGEST_WAIT = Duration.ofMinutes(25);

    private final AbstractMessageListenerContainer container;
    private final Channel channel;
    private final boolean batch;
    private final List<Message> messages;
    private final RabbitAcknowledgments acknowledgments;

    /** Whether this delivery has taken its queue from the container, and so must give it back. */
    private boolean queueRemoved;

    /** The arguments are those of the container's call of its listener. */
    @SuppressWarnings("unchecked")
    RabbitDelivery(AbstractMessageListenerContainer container, Object[] arguments) {
        this.container = container;
        this.channel = (Channel) arguments[1];
        this.batch = arguments[0] instanceof List;
        this.messages = batch ? (List<Message>) arguments[0] : List.of((Message) arguments[0]);
        this.acknowledgments = new RabbitAcknowledgments(channel, messages);
    }

    @Nullable
    Object run(MethodInvocation call, InnerRefusals refusals) throws Throwable {
        try {
            return refusals.runListener(this, call);
        } finally {
            if (queueRemoved) {
                giveQueueBack();
            }
        }
    }

    /**
     * This waits for a connection first. If a direct container cannot connect for a queue that is added, it does not note
     * the queue, and yet starts a consumer for it later, beside the one that the next try adds.
     */
    private void giveQueueBack() {
        while (!List.of(container.getQueueNames()).contains(group())) {
            try {
                if (container.isActive()) {
                    container.getConnectionFactory().createConnection().close();
                }
                container.addQueueNames(group());
            } catch (AmqpException brokerIsDown) {
                if (!MessageWaits.sleep(BEFORE_REQUEUE)) {
                    throw brokerIsDown;
                }
            }
        }
    }

    /** The exception is as the container wrapped it. An unwrapped one would restart the consumer. */
    void requeue(RuntimeException wrapped) throws IOException {
        if (isManualAck()) {
            acknowledgments.nackAll(true);
        }
        // Only an exception keeps the container from going on with the next fragment.
        if (!isManualAck() || isFollowedByFragments()) {
            throw wrapped;
        }
    }

    @Override
    RuntimeException handBack(RuntimeException why) {
        return new RabbitHook.Requeue(this, why);
    }

    @Override
    String group() {
        return String.valueOf(properties(0).getConsumerQueue());
    }

    @Override
    @Nullable
    String id(int index) {
        return properties(index).getMessageId();
    }

    @Override
    @Nullable
    String fragment(int index) {
        return RabbitFragments.numberOf(messages.get(index));
    }

    /** Most senders set no id, so the body and the headers count too. */
    @Override
    Object identity(int index) {
        return Arrays.asList(
                super.identity(index),
                Arrays.hashCode(messages.get(index).getBody()),
                Arrays.deepHashCode(new TreeMap<>(headers(index)).values().toArray()));
    }

    /** The failed run may have acknowledged the message, and the broker closes a channel that does so twice. */
    @Override
    boolean canRunAgain() {
        return !isManualAck();
    }

    @Override
    String idAdvice() {
        return "have its sender set a message id that is the same on every send";
    }

    @Override
    Map<String, Object> headers(int index) {
        return properties(index).getHeaders();
    }

    /** Requeueing helps no other message while the store is down. */
    @Override
    boolean waitsInPlace(RuntimeException why, Duration waited) {
        // A container that is stopping still says that it runs.
        if (!container.isActive()) {
            return false;
        }
        if (!mayBeLostByRequeue()) {
            Duration limit = why instanceof IdemException.StoreUnavailable ? LONGEST_WAIT : BEFORE_REQUEUE;
            return channel.isOpen() && waited.compareTo(limit) < 0;
        }
        // The broker takes back all that a consumer has held for too long, and counts a delivery for each message. So
        // the consumer must not come back for them before the wait is over. A simple container cannot, since it needs
        // this thread for that.
        if (wasTakenBack() && container instanceof DirectMessageListenerContainer && !queueRemoved) {
            queueRemoved = container.removeQueueNames(group());
        }
        return true;
    }

    @Override
    boolean wasTakenBack() {
        return !channel.isOpen();
    }

    /** A quorum queue counts each delivery towards a limit, and a stream delivers nothing twice. */
    private boolean mayBeLostByRequeue() {
        Map<String, Object> headers = properties(blockedAt).getHeaders();
        return headers.containsKey("x-delivery-count") || headers.containsKey("x-stream-offset");
    }

    @Override
    boolean sendsInTransaction(Object parameter) {
        return container.isChannelTransacted();
    }

    @Override
    @Nullable
    ResourceHolderSupport standIn(ResourceHolderSupport holder, SendBarrier barrier) {
        if (!(holder instanceof RabbitResourceHolder real) || real.getChannel() == null) {
            return null;
        }
        Channel transacted = real.getChannel();
        return new RabbitResourceHolder(barrier.before(transacted), false) {
            /** A template calls this for what it receives in the transaction. */
            @Override
            public void addDeliveryTag(Channel unused, long tag) {
                real.addDeliveryTag(transacted, tag);
            }
        };
    }

    @Override
    RuntimeException handToContainer(RuntimeException why, boolean deadLetter) {
        if (!deadLetter) {
            // By default the container requeues at once, and would spin on this message.
            MessageWaits.sleep(BEFORE_REQUEUE);
        }
        try {
            if (isManualAck()) {
                acknowledgments.nackAll(!deadLetter);
                return why;
            }
        } catch (IOException e) {
            why.addSuppressed(e);
        }
        return deadLetter ? new AmqpRejectAndDontRequeueException(why) : why;
    }

    @Override
    int batchSize() {
        return batch ? messages.size() : -1;
    }

    @Override
    Class<?> acknowledgmentType() {
        return Channel.class;
    }

    @Override
    boolean holdsBack(MethodInvocation call, List<Integer> given) {
        return acknowledgments.holdsBack(call, given, sentBack);
    }

    @Override
    void acknowledge(List<Integer> skipped, boolean all) throws IOException {
        if (isManualAck() && !isFollowedByFragments()) {
            acknowledgments.ack(skipped);
        }
    }

    @Override
    void afterFailure(MethodInvocation heldBack) throws Throwable {
        acknowledgments.afterFailure(heldBack);
    }

    @Override
    boolean isFollowedByFragments() {
        return !batch && RabbitFragments.isFollowed(messages.get(0));
    }

    private boolean isManualAck() {
        return container.getAcknowledgeMode().isManual();
    }

    private MessageProperties properties(int index) {
        return messages.get(index).getMessageProperties();
    }
}
