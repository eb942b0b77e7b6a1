package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import com.rabbitmq.client.Channel;
import dev.idem.IdemException;
import dev.idem.internal.support.Causes;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.amqp.AmqpException;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.ImmediateRequeueAmqpException;
import org.springframework.amqp.core.AcknowledgeMode;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageListener;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.batch.BatchingStrategy;
import org.springframework.amqp.rabbit.connection.RabbitResourceHolder;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.MethodRabbitListenerEndpoint;
import org.springframework.amqp.rabbit.listener.MultiMethodRabbitListenerEndpoint;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.transaction.support.ResourceHolderSupport;

/** RabbitMQ's messages. One that cannot be handled yet is requeued after a wait, so that those behind it go on. */
final class RabbitDelivery extends Delivery {

    private static final String POSTPONED = RabbitDelivery.class.getName();
    private static final Duration BEFORE_REQUEUE = Duration.ofSeconds(1);

    // This is less than the half hour after which the broker closes the channel of an unacknowledged message.
    private static final Duration LONGEST_WAIT = Duration.ofMinutes(25);

    private final AbstractMessageListenerContainer container;
    private final Channel channel;
    private final boolean batch;
    private final List<?> messages;

    /** Whether this delivery has taken its queue from the container, and so must give it back. */
    private boolean queueRemoved;

    private RabbitDelivery(AbstractMessageListenerContainer container, Object[] arguments) {
        this.container = container;
        this.channel = (Channel) arguments[1];
        this.batch = arguments[0] instanceof List;
        this.messages = arguments[0] instanceof List<?> list ? list : List.of(arguments[0]);
    }

    static ListenerContainer.@Nullable Target targetOf(Object endpoint) {
        return endpoint instanceof MethodRabbitListenerEndpoint each
                ? new ListenerContainer.Target(
                        each.getBean(), each instanceof MultiMethodRabbitListenerEndpoint ? null : each.getMethod())
                : null;
    }

    static boolean hook(ListenerContainer found) {
        AbstractMessageListenerContainer container = found.as(
                AbstractMessageListenerContainer.class,
                "SimpleRabbitListenerContainerFactory or a DirectRabbitListenerContainerFactory");
        if (container.getAcknowledgeMode() == AcknowledgeMode.NONE) {
            throw found.refuse(
                    "its container's acknowledge mode is NONE, so a message that waits would be lost at shutdown.",
                    "Set the mode to AUTO or MANUAL.");
        }
        // These fields have no public getters, and the factory's values lack what a customizer has set.
        DirectFieldAccessor fields = new DirectFieldAccessor(container);
        List<Advice> chain =
                new ArrayList<>(List.of((Advice[]) requireNonNull(fields.getPropertyValue("adviceChain"))));
        container.setBatchingStrategy(RabbitFragments.numberedBy(
                (BatchingStrategy) requireNonNull(fields.getPropertyValue("batchingStrategy"))));
        container.setupMessageListener((MessageListener) advise(
                requireNonNull(fields.getPropertyValue("messageListener")),
                "onMessage*",
                call -> new RabbitDelivery(container, call.getArguments()).run(call)));
        // The application's retry advice goes between the two, and so sees no failure to count.
        chain.add(0, (MethodInterceptor) RabbitDelivery::outermost);
        chain.add((MethodInterceptor) RabbitDelivery::innermost);
        container.setAdviceChain(chain.toArray(Advice[]::new));
        // The container has not started yet. This call only makes it rebuild its proxy when it does.
        container.shutdown();
        return container.isConsumerBatchEnabled();
    }

    private static @Nullable Object outermost(MethodInvocation call) throws Throwable {
        Object result = call.proceed();
        if (((ProxyMethodInvocation) call).getUserAttribute(POSTPONED) instanceof RuntimeException wrapped) {
            Causes.of(wrapped, Requeue.class).findFirst().orElseThrow().delivery.requeue(wrapped);
        }
        return result;
    }

    private static @Nullable Object innermost(MethodInvocation call) throws Throwable {
        try {
            return call.proceed();
        } catch (RuntimeException e) {
            if (Causes.of(e, Requeue.class).findAny().isEmpty()) {
                throw e;
            }
            ((ProxyMethodInvocation) call).setUserAttribute(POSTPONED, e);
            return null;
        }
    }

    private @Nullable Object run(MethodInvocation call) throws Throwable {
        try {
            return runListener(call::proceed);
        } finally {
            if (queueRemoved) {
                giveQueueBack();
            }
        }
    }

    /** A direct container does not even note the queue while the broker is down. */
    private void giveQueueBack() {
        while (!List.of(container.getQueueNames()).contains(group())) {
            try {
                container.addQueueNames(group());
            } catch (AmqpException brokerIsDown) {
                if (!ListenerAdapter.sleep(BEFORE_REQUEUE)) {
                    throw brokerIsDown;
                }
            }
        }
    }

    /** The exception is as the container wrapped it. An unwrapped one would restart the consumer. */
    private void requeue(RuntimeException wrapped) throws IOException {
        if (isManualAck()) {
            nackAll(true);
        }
        // Only an exception keeps the container from going on with the next fragment.
        if (!isManualAck() || isFollowedByFragments()) {
            throw wrapped;
        }
    }

    @Override
    RuntimeException handBack(RuntimeException why) {
        return new Requeue(this, why);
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
        return RabbitFragments.numberOf((Message) messages.get(index));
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
    RuntimeException handToContainer(IdemException why, boolean deadLetter) {
        boolean requeue = !deadLetter || !(why instanceof IdemException.OutcomeUnknown);
        if (requeue) {
            // By default the container requeues at once, and would spin on this message.
            ListenerAdapter.sleep(BEFORE_REQUEUE);
        }
        try {
            if (isManualAck()) {
                nackAll(requeue);
                return why;
            }
        } catch (IOException e) {
            why.addSuppressed(e);
        }
        return requeue ? why : new AmqpRejectAndDontRequeueException(why);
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
        String name = call.getMethod().getName();
        if (name.equals("basicRecover")) {
            given.forEach(sentBack::set);
        }
        if (!name.equals("basicNack") && !name.equals("basicReject")) {
            return name.equals("basicAck");
        }
        long tag = (Long) call.getArguments()[0];
        boolean andEarlier = name.equals("basicNack") && (Boolean) call.getArguments()[1];
        given.stream()
                .filter(index -> tag(index) == tag || (andEarlier && tag(index) < tag))
                .forEach(sentBack::set);
        return true;
    }

    @Override
    void acknowledge(List<Integer> skipped, boolean all) throws IOException {
        if (!isManualAck() || isFollowedByFragments()) {
            return;
        }
        // Fragments share a tag, which is the listener's to acknowledge if it was given any of them.
        Set<Long> tags = tagsOf(skipped);
        Set<Integer> notGiven = Set.copyOf(skipped);
        IntStream.range(0, messages.size())
                .filter(index -> !notGiven.contains(index))
                .mapToObj(this::tag)
                .forEach(tags::remove);
        for (long tag : tags) {
            channel.basicAck(tag, false);
        }
    }

    /** The work has failed, so an acknowledgement becomes a requeue. In manual mode the container would send none. */
    @Override
    void afterFailure(MethodInvocation heldBack) throws Throwable {
        if (heldBack.getMethod().getName().equals("basicAck")) {
            channel.basicNack((Long) heldBack.getArguments()[0], (Boolean) heldBack.getArguments()[1], true);
        } else {
            heldBack.proceed();
        }
    }

    private void nackAll(boolean requeue) throws IOException {
        for (long tag : tagsOf(IntStream.range(0, messages.size()).boxed().toList())) {
            channel.basicNack(tag, false, requeue);
        }
    }

    private Set<Long> tagsOf(List<Integer> indexes) {
        return indexes.stream().map(this::tag).collect(Collectors.toCollection(LinkedHashSet::new));
    }

    private boolean isFollowedByFragments() {
        return !batch && RabbitFragments.isFollowed((Message) messages.get(0));
    }

    private boolean isManualAck() {
        return container.getAcknowledgeMode().isManual();
    }

    private long tag(int index) {
        return properties(index).getDeliveryTag();
    }

    private MessageProperties properties(int index) {
        return ((Message) messages.get(index)).getMessageProperties();
    }

    /** Says that the delivery's messages must come again. */
    private static final class Requeue extends ImmediateRequeueAmqpException {
        private static final long serialVersionUID = 1L;

        private final transient RabbitDelivery delivery;

        Requeue(RabbitDelivery delivery, RuntimeException why) {
            super(why);
            this.delivery = delivery;
        }
    }
}
