package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;
import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Causes;
import dev.idem.spring.internal.messaging.proxy.ListenerProxies;
import dev.idem.spring.internal.messaging.rabbit.RabbitFragments;
import java.util.ArrayList;
import java.util.List;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.amqp.ImmediateRequeueAmqpException;
import org.springframework.amqp.core.AcknowledgeMode;
import org.springframework.amqp.core.MessageListener;
import org.springframework.amqp.rabbit.batch.BatchingStrategy;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.MethodRabbitListenerEndpoint;
import org.springframework.amqp.rabbit.listener.MultiMethodRabbitListenerEndpoint;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.DirectFieldAccessor;

/**
 * Makes a RabbitMQ container show each {@link RabbitDelivery} to the guard, and carries a message that must wait past the
 * application's retry advice.
 */
final class RabbitHook {

    private static final String POSTPONED = RabbitHook.class.getName();

    private RabbitHook() {}

    static ListenerContainer.@Nullable Target targetOf(Object endpoint) {
        if (endpoint instanceof MultiMethodRabbitListenerEndpoint many) {
            return new ListenerContainer.Target(many.getBean(), each -> each.has(Broker.RABBIT.handler));
        }
        return endpoint instanceof MethodRabbitListenerEndpoint one
                ? ListenerContainer.Target.of(one.getBean(), List.of(one.getMethod()))
                : null;
    }

    static boolean hook(ListenerContainer found, InnerRefusals refusals) {
        AbstractMessageListenerContainer container = found.as(
                AbstractMessageListenerContainer.class,
                "SimpleRabbitListenerContainerFactory or a DirectRabbitListenerContainerFactory");
        if (container.getAcknowledgeMode() == AcknowledgeMode.NONE) {
            throw found.refuse(
                    LISTENER_CONTAINER,
                    "its container's acknowledge mode is NONE, so a message that waits would be lost at shutdown.",
                    "Set the mode to AUTO or MANUAL.");
        }
        // These fields have no public getters, and the factory's values lack what a customizer has set.
        DirectFieldAccessor fields = new DirectFieldAccessor(container);
        List<Advice> chain =
                new ArrayList<>(List.of((Advice[]) requireNonNull(fields.getPropertyValue("adviceChain"))));
        // An unguarded listener reads no id, so its messages need no further header.
        if (!found.methods().isEmpty()) {
            container.setBatchingStrategy(RabbitFragments.numberedBy(
                    (BatchingStrategy) requireNonNull(fields.getPropertyValue("batchingStrategy"))));
        }
        container.setupMessageListener((MessageListener) ListenerProxies.advise(
                requireNonNull(fields.getPropertyValue("messageListener")),
                "onMessage*",
                call -> new RabbitDelivery(container, call.getArguments()).run(call, refusals)));
        // The application's retry advice goes between the two, and so sees no failure to count.
        chain.add(0, (MethodInterceptor) RabbitHook::outermost);
        chain.add((MethodInterceptor) RabbitHook::innermost);
        container.setAdviceChain(chain.toArray(Advice[]::new));
        // The container has not started yet. This call only makes it rebuild its proxy when it does.
        container.shutdown();
        return container.isConsumerBatchEnabled();
    }

    /** Returns whether Idem can hook the container, and the container acknowledges for its listener. */
    static boolean isAutoAck(Object container) {
        return container instanceof AbstractMessageListenerContainer usual
                && usual.getAcknowledgeMode() == AcknowledgeMode.AUTO;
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

    /** Says that the delivery's messages must come again. */
    static final class Requeue extends ImmediateRequeueAmqpException {
        private static final long serialVersionUID = 1L;

        private final transient RabbitDelivery delivery;

        Requeue(RabbitDelivery delivery, RuntimeException why) {
            super(why);
            this.delivery = delivery;
        }
    }
}
