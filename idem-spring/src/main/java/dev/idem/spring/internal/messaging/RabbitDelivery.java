package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import com.rabbitmq.client.Channel;
import dev.idem.IdemException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.ImmediateRequeueAmqpException;
import org.springframework.amqp.core.AcknowledgeMode;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.ListableBeanFactory;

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

    /** The exception that requeues the message, as the container wrapped it. An unwrapped one would restart the consumer. */
    private @Nullable RuntimeException requeueing;

    private RabbitDelivery(AbstractMessageListenerContainer container, Object[] arguments) {
        this.container = container;
        this.channel = (Channel) arguments[0];
        this.batch = arguments[1] instanceof List;
        this.messages = arguments[1] instanceof List<?> list ? list : List.of(arguments[1]);
    }

    static void hook(ListableBeanFactory beans, Predicate<Object> isNew) {
        for (RabbitListenerEndpointRegistry registry :
                beans.getBeansOfType(RabbitListenerEndpointRegistry.class).values()) {
            for (Object each : registry.getListenerContainers()) {
                if (each instanceof AbstractMessageListenerContainer container && isNew.test(container)) {
                    // The application's retry advice goes between the two, and so sees no failure to count.
                    List<Advice> chain = new ArrayList<>(List.of(adviceOf(container)));
                    chain.add(0, (MethodInterceptor) RabbitDelivery::outermost);
                    chain.add((MethodInterceptor)
                            call -> new RabbitDelivery(container, call.getArguments()).innermost(call));
                    container.setAdviceChain(chain.toArray(Advice[]::new));
                    // The container has not started yet. This call only makes it rebuild its proxy when it does.
                    container.shutdown();
                }
            }
        }
    }

    /** Reads a private field, since the getter is not public, and the factory's chain lacks what a customizer has set. */
    private static Advice[] adviceOf(AbstractMessageListenerContainer container) {
        return (Advice[]) requireNonNull(new DirectFieldAccessor(container).getPropertyValue("adviceChain"));
    }

    private static @Nullable Object outermost(MethodInvocation call) throws Throwable {
        Object result = call.proceed();
        if (((ProxyMethodInvocation) call).getUserAttribute(POSTPONED) instanceof RabbitDelivery waiting) {
            waiting.requeue();
        }
        return result;
    }

    private @Nullable Object innermost(MethodInvocation call) throws Throwable {
        try {
            return runListener(call::proceed);
        } catch (RuntimeException e) {
            if (!postponed) {
                throw e;
            }
            requeueing = e;
            return null;
        } finally {
            ((ProxyMethodInvocation) call).setUserAttribute(POSTPONED, postponed ? this : null);
        }
    }

    private void requeue() throws IOException {
        if (!isManualAck()) {
            throw requireNonNull(requeueing);
        }
        nackAll(true);
    }

    @Override
    RuntimeException postpone(IdemException why) {
        requeueing = new ImmediateRequeueAmqpException(super.postpone(why));
        return requeueing;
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
    String idAdvice() {
        return "have its sender set a message id that is the same on every send";
    }

    @Override
    Map<String, Object> headers(int index) {
        return properties(index).getHeaders();
    }

    /** Requeueing helps no other message while the store is down, and a quorum queue counts each time towards a limit. */
    @Override
    boolean waitsInPlace(IdemException why, Duration waited) {
        boolean counted = properties(blockedAt).getHeaders().containsKey("x-delivery-count");
        Duration limit = counted || why instanceof IdemException.StoreUnavailable ? LONGEST_WAIT : BEFORE_REQUEUE;
        // A container that is stopping still says that it runs.
        return container.isActive()
                && channel.isOpen()
                && (waited.compareTo(limit) < 0 || container.getAcknowledgeMode() == AcknowledgeMode.NONE);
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
        if (isManualAck()) {
            for (int index : skipped) {
                channel.basicAck(tag(index), false);
            }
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
        for (int i = 0; i < messages.size(); i++) {
            channel.basicNack(tag(i), false, requeue);
        }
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
}
