package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.engine.Causes;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;

/**
 * Stands before a container's error handling, which would count a record that must wait as a failure and soon skip it.
 * It seeks back and pauses that partition for a while; the consumer goes on polling, and so stays in its group.
 */
final class KafkaPauses implements MethodInterceptor {

    private static final long FIRST_PAUSE_MILLIS = 50;
    private static final long LONGEST_PAUSE_MILLIS = 2000;

    private record Pause(long offset, long millis) {}

    private final Map<TopicPartition, Pause> pauses = new ConcurrentHashMap<>();

    @SuppressWarnings({"unchecked", "deprecation", "removal"}) // Containers still honour the old transaction manager.
    static <K, V> void install(AbstractMessageListenerContainer<K, V> container) {
        KafkaPauses pauses = new KafkaPauses();
        ContainerProperties properties = container.getContainerProperties();
        CommonErrorHandler handler = container.getCommonErrorHandler();
        boolean transactional =
                properties.getKafkaAwareTransactionManager() != null || properties.getTransactionManager() != null;
        // With no handler a container makes a default one, or leaves failures to what follows its rollback.
        if (handler != null || !transactional) {
            container.setCommonErrorHandler(
                    pauses.before(CommonErrorHandler.class, handler != null ? handler : new DefaultErrorHandler()));
        }
        container.setAfterRollbackProcessor(
                pauses.before(AfterRollbackProcessor.class, container.getAfterRollbackProcessor()));
    }

    static <T> @Nullable T causeOf(Throwable failure, Class<T> type) {
        return Causes.of(failure, type).findFirst().orElse(null);
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        Object[] arguments = call.getArguments();
        Exception failure = argument(arguments, Exception.class);
        NotYet waiting = failure == null ? null : causeOf(failure, NotYet.class);
        if (waiting == null) {
            try {
                return proceed(call);
            } catch (Escape escape) {
                waiting = escape.waiting;
            }
        }
        String method = call.getMethod().getName();
        Consumer<?, ?> consumer = argument(arguments, Consumer.class);
        Iterable<?> unhandled = argument(arguments, Iterable.class);
        if (method.equals("handleOne")) {
            // A handler that does not seek has the container keep the record, and pause until its next try.
            ListenerAdapter.sleep(FIRST_PAUSE_MILLIS);
            return false;
        }
        if (unhandled == null || consumer == null) {
            return null;
        }
        seekBack(unhandled, consumer);
        pause(waiting, requireNonNull(argument(arguments, MessageListenerContainer.class)));
        if (method.startsWith("process")) {
            return null;
        }
        // An error handler that returns has its records acknowledged.
        throw new KafkaException("A record waits for its key", KafkaException.Level.DEBUG, waiting);
    }

    /** A batch's error handler calls the listener again itself, and must not count a wait as a try either. */
    private static @Nullable Object proceed(MethodInvocation call) throws Throwable {
        Object[] arguments = call.getArguments();
        if (call.getMethod().getName().startsWith("handleBatch")
                && arguments[arguments.length - 1] instanceof Runnable listener) {
            arguments[arguments.length - 1] = (Runnable) () -> {
                try {
                    listener.run();
                } catch (RuntimeException e) {
                    NotYet waiting = causeOf(e, NotYet.class);
                    if (waiting != null) {
                        throw new Escape(waiting);
                    }
                    throw e;
                }
            };
        }
        return call.proceed();
    }

    private static void seekBack(Iterable<?> records, Consumer<?, ?> consumer) {
        Set<TopicPartition> assigned = new HashSet<>(consumer.assignment());
        for (Object each : records) {
            ConsumerRecord<?, ?> record = (ConsumerRecord<?, ?>) each;
            TopicPartition partition = new TopicPartition(record.topic(), record.partition());
            if (assigned.remove(partition)) {
                consumer.seek(partition, record.offset());
            }
        }
    }

    private void pause(NotYet waiting, MessageListenerContainer container) {
        TopicPartition partition = waiting.partition;
        Pause pause = pauses.merge(
                partition,
                new Pause(waiting.offset, FIRST_PAUSE_MILLIS),
                (last, first) -> last.offset == first.offset
                        ? new Pause(last.offset, Math.min(last.millis * 2, LONGEST_PAUSE_MILLIS))
                        : first);
        // One that the application has paused is the application's to resume.
        if (!container.isPartitionPauseRequested(partition)) {
            container.pausePartition(partition);
            CompletableFuture.delayedExecutor(pause.millis, TimeUnit.MILLISECONDS, Runnable::run)
                    .execute(() -> container.resumePartition(partition));
        }
    }

    private <T> T before(Class<T> type, Object target) {
        ProxyFactory proxy = new ProxyFactory(type, this);
        proxy.setTarget(target);
        return type.cast(proxy.getProxy());
    }

    private static <T> @Nullable T argument(Object[] arguments, Class<T> type) {
        return Stream.of(arguments)
                .filter(type::isInstance)
                .map(type::cast)
                .findFirst()
                .orElse(null);
    }

    /** Says that a record must come again. */
    static final class NotYet extends RuntimeException {
        private static final long serialVersionUID = 1L;
        private final TopicPartition partition;
        private final long offset;

        NotYet(ConsumerRecord<?, ?> record) {
            super("The record cannot be handled yet", null, false, false);
            this.partition = new TopicPartition(record.topic(), record.partition());
            this.offset = record.offset();
        }
    }

    /** An error, because the handler's loop catches every exception. */
    private static final class Escape extends Error {
        private static final long serialVersionUID = 1L;
        private final NotYet waiting;

        Escape(NotYet waiting) {
            super(null, null, false, false);
            this.waiting = waiting;
        }
    }
}
