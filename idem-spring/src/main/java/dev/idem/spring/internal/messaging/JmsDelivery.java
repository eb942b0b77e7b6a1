package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.messaging.proxy.ListenerProxies;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.jms.config.MethodJmsListenerEndpoint;
import org.springframework.jms.connection.JmsResourceHolder;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.AbstractPollingMessageListenerContainer;
import org.springframework.jms.support.JmsUtils;
import org.springframework.jms.support.SimpleJmsHeaderMapper;
import org.springframework.transaction.support.ResourceHolderSupport;

/** JMS messages. Each rollback counts towards the broker's limit, so one that cannot be handled yet waits in place. */
final class JmsDelivery extends Delivery {

    private final AbstractMessageListenerContainer container;
    private final Message message;

    private JmsDelivery(AbstractMessageListenerContainer container, Message message) {
        this.container = container;
        this.message = message;
    }

    static ListenerContainer.@Nullable Target targetOf(Object endpoint) {
        return endpoint instanceof MethodJmsListenerEndpoint each
                ? ListenerContainer.Target.of(requireNonNull(each.getBean()), List.of(requireNonNull(each.getMethod())))
                : null;
    }

    static boolean canHook(Object container) {
        return container instanceof AbstractMessageListenerContainer usual
                && (isTransacted(usual) || isAcknowledgedByClient(usual));
    }

    static boolean hook(ListenerContainer found, InnerRefusals refusals) {
        AbstractMessageListenerContainer container =
                found.as(AbstractMessageListenerContainer.class, "DefaultJmsListenerContainerFactory");
        if (!canHook(container)) {
            throw found.refuse(
                    LISTENER_CONTAINER,
                    "its JMS session acknowledges messages automatically, so a"
                            + " message that is waiting would be lost at shutdown.",
                    "Set sessionTransacted to true in the listener container or its factory.");
        }
        container.setupMessageListener(ListenerProxies.advise(
                requireNonNull(container.getMessageListener()),
                "onMessage",
                call -> refusals.runListener(new JmsDelivery(container, (Message) call.getArguments()[0]), call)));
        return false;
    }

    /** Returns whether the session in a {@link JmsResourceHolder} is transacted. */
    static boolean holdsTransaction(Object holder) {
        Session session = ((JmsResourceHolder) holder).getSession();
        return session != null && isTransacted(session);
    }

    private static boolean isTransacted(Session session) {
        try {
            return session.getTransacted();
        } catch (JMSException e) {
            throw JmsUtils.convertJmsAccessException(e);
        }
    }

    /** Reads a private field, since the transaction manager has no public getter. */
    private static boolean isTransacted(AbstractMessageListenerContainer container) {
        return container.isSessionTransacted()
                || (container instanceof AbstractPollingMessageListenerContainer
                        && new DirectFieldAccessor(container).getPropertyValue("transactionManager") != null);
    }

    /** Some providers have further modes of this kind, with numbers of their own. */
    private static boolean isAcknowledgedByClient(AbstractMessageListenerContainer container) {
        int mode = container.getSessionAcknowledgeMode();
        return mode != Session.AUTO_ACKNOWLEDGE && mode != Session.DUPS_OK_ACKNOWLEDGE;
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
    boolean waitsInPlace(RuntimeException why, Duration waited) {
        return container.isRunning();
    }

    @Override
    void acknowledge(List<Integer> skipped, boolean all) {
        if (all && !container.isAcknowledgeAfterListener() && isAcknowledgedByClient(container)) {
            try {
                message.acknowledge();
            } catch (JMSException e) {
                throw JmsUtils.convertJmsAccessException(e);
            }
        }
    }

    @Override
    boolean sendsInTransaction(Object parameter) {
        return isTransacted((Session) parameter);
    }

    @Override
    @Nullable
    ResourceHolderSupport standIn(ResourceHolderSupport holder, SendBarrier barrier) {
        if (!(holder instanceof JmsResourceHolder real)) {
            return null;
        }
        Session session = barrier.before(requireNonNull(real.getSession()));
        Connection connection = real.getConnection();
        return connection == null ? new JmsResourceHolder(session) : new JmsResourceHolder(connection, session);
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
