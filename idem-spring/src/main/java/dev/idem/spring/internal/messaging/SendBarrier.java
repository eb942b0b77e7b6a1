package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import dev.idem.spring.internal.type.Types;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.transaction.support.ResourceHolderSupport;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Refuses what a listener sends in a broker's transaction that commits after the listener's record. If that commit failed,
 * the redelivery would be skipped, and the output lost. A reply is safe, since it is stored and sent again.
 *
 * <p>Design note. Templates find a broker's transaction among the thread's resources. While the method runs, each that the
 * container has bound is replaced by a stand-in that refuses to send. One that is bound during the method and outlasts it
 * was begun by a template, to commit after the database does; that is refused when the method returns.
 */
final class SendBarrier {

    private static final Set<String> ALWAYS_TRANSACTED = Set.of(
            "org.springframework.kafka.core.KafkaResourceHolder",
            "org.springframework.amqp.rabbit.connection.RabbitResourceHolder");
    private static final Set<String> JMS_HOLDER = Set.of("org.springframework.jms.connection.JmsResourceHolder");
    private static final Set<String> JMS_PRODUCER = Set.of("jakarta.jms.MessageProducer");
    private static final Set<String> SENDS = Set.of("send", "publish", "basicPublish");

    private final Supplier<RuntimeException> refusal;
    private volatile boolean closed;

    SendBarrier(Supplier<RuntimeException> refusal) {
        this.refusal = refusal;
    }

    /** Returns the brokers' transactions that are bound to this thread, under their keys. */
    static Map<Object, ResourceHolderSupport> boundTransactions() {
        Map<Object, ResourceHolderSupport> bound = new HashMap<>();
        TransactionSynchronizationManager.getResourceMap().forEach((key, holder) -> {
            if (Types.isAnyOf(holder.getClass(), ALWAYS_TRANSACTED)
                    || (Types.isAnyOf(holder.getClass(), JMS_HOLDER) && JmsDelivery.holdsTransaction(holder))) {
                bound.put(key, (ResourceHolderSupport) holder);
            }
        });
        return bound;
    }

    /** Returns a proxy of a producer, session or channel that cannot send during {@link #around}. */
    @SuppressWarnings("unchecked")
    <T> T before(T sender) {
        ProxyFactory proxy = new ProxyFactory(sender);
        proxy.addAdvice((MethodInterceptor) call -> {
            if (closed && SENDS.contains(call.getMethod().getName())) {
                throw refusal.get();
            }
            Object result = call.proceed();
            return result != null && Types.isAnyOf(call.getMethod().getReturnType(), JMS_PRODUCER)
                    ? before(result)
                    : result;
        });
        return (T) proxy.getProxy();
    }

    /** Runs the listener's method for the delivery. */
    @Nullable
    Object around(Delivery delivery, Work<?, Throwable> method) throws Throwable {
        Map<Object, ResourceHolderSupport> before = boundTransactions();
        Map<Object, ResourceHolderSupport> replaced = new HashMap<>();
        before.forEach((key, real) -> {
            // Any other is the method's own transaction, which commits before the record is written.
            ResourceHolderSupport standIn = delivery.wasBoundByContainer(key) ? delivery.standIn(real, this) : null;
            if (standIn != null) {
                standIn.setSynchronizedWithTransaction(true);
                rebind(key, standIn);
                replaced.put(key, standIn);
            }
        });
        closed = true;
        try {
            Object result = method.call();
            if (!before.keySet().containsAll(boundTransactions().keySet())) {
                throw refusal.get();
            }
            return result;
        } finally {
            closed = false;
            replaced.forEach((key, standIn) -> {
                ResourceHolderSupport real = requireNonNull(before.get(key));
                if (standIn.isRollbackOnly()) {
                    real.setRollbackOnly();
                }
                rebind(key, real);
            });
        }
    }

    private static void rebind(Object key, Object holder) {
        TransactionSynchronizationManager.unbindResource(key);
        TransactionSynchronizationManager.bindResource(key, holder);
    }
}
