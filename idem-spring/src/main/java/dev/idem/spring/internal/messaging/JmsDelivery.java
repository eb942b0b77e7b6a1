package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.support.JmsUtils;
import org.springframework.jms.support.SimpleJmsHeaderMapper;

/** JMS messages. Each rollback counts towards the broker's limit, so one that cannot be handled yet waits in place. */
final class JmsDelivery extends Delivery {

    private final AbstractMessageListenerContainer container;
    private final Message message;

    private JmsDelivery(AbstractMessageListenerContainer container, Message message) {
        this.container = container;
        this.message = message;
    }

    static void hook(ListableBeanFactory beans, Predicate<Object> isNew) {
        for (JmsListenerEndpointRegistry registry :
                beans.getBeansOfType(JmsListenerEndpointRegistry.class).values()) {
            for (Object each : registry.getListenerContainers()) {
                if (each instanceof AbstractMessageListenerContainer container && isNew.test(container)) {
                    container.setupMessageListener(advise(
                            requireNonNull(container.getMessageListener()),
                            call -> new JmsDelivery(container, (Message) call.getArguments()[0])
                                    .runListener(call::proceed)));
                }
            }
        }
    }

    @Override
    String group() {
        return container.getDestinationName()
                + (container.isPubSubDomain() ? "/" + container.getSubscriptionName() : "");
    }

    @Override
    @Nullable
    String id(int index) {
        try {
            return message.getJMSMessageID();
        } catch (JMSException e) {
            throw JmsUtils.convertJmsAccessException(e);
        }
    }

    @Override
    String idAdvice() {
        return "do not disable message ids in its sender";
    }

    @Override
    Map<String, Object> headers(int index) {
        return withoutSpringsOwn(new SimpleJmsHeaderMapper().toHeaders(message));
    }

    @Override
    boolean waitsInPlace(IdemException why, Duration waited) {
        return container.isRunning();
    }

    @Override
    Class<?> acknowledgmentType() {
        return Session.class;
    }

    @Override
    boolean holdsBack(MethodInvocation call, List<Integer> given) {
        String name = call.getMethod().getName();
        if (name.equals("rollback") || name.equals("recover")) {
            sentBack.set(0);
        }
        return name.equals("commit");
    }

    /** Spring adds an id and a timestamp that are new on each delivery, and would make a useless key. */
    private static Map<String, Object> withoutSpringsOwn(Map<String, Object> mapped) {
        Map<String, Object> headers = new HashMap<>(mapped);
        headers.keySet().removeAll(Set.of("id", "timestamp"));
        return headers;
    }
}
