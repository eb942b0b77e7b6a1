package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.Causes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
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
import org.springframework.util.ConcurrentLruCache;

/**
 * Stands before a container's error handling, which would count a record that must wait as a failure and soon skip it.
 * It seeks back and pauses that partition for a while; the consumer goes on polling, and so stays in its group.
 *
 * <p>With {@code asyncAcks}, a container fetches nothing until all that it has fetched is acknowledged, so a seek would stall
 * it. Having it offer the records again would make it forget the acknowledgements that are still due. There a record waits in place.
 */
final class KafkaPauseInterceptor implements MethodInterceptor {

    private static final Backoff PAUSES = new Backoff(Duration.ofMillis(50), Duration.ofSeconds(2));

    /** The record that a partition last waited for, and how many pauses it had before. */
    private record Pause(long offset, int earlier) {}

    /** It has a limit, since a topic pattern can bring ever new partitions. One that is dropped begins with a short pause again. */
    private final ConcurrentLruCache<TopicPartition, AtomicReference<Pause>> pauses =
            new ConcurrentLruCache<>(10_000, partition -> new AtomicReference<>(new Pause(-1, 0)));

    private final AbstractMessageListenerContainer<?, ?> container;

    private final @Nullable CommonErrorHandler errorHandler;
    private final AfterRollbackProcessor<Object, Object> afterRollback;

    /** Puts itself before the error handling of a container that has not started. */
    @SuppressWarnings({"unchecked", "deprecation", "removal"}) // Containers still honour the old transaction manager.
    KafkaPauseInterceptor(AbstractMessageListenerContainer<?, ?> container) {
        ContainerProperties properties = container.getContainerProperties();
        CommonErrorHandler handler = container.getCommonErrorHandler();
        this.container = container;
        boolean transactional =
                properties.getKafkaAwareTransactionManager() != null || properties.getTransactionManager() != null;
        // A container with no error handler makes a default one, unless it is transactional and uses its
        // AfterRollbackProcessor.
        this.errorHandler = handler == null && transactional
                ? null
                : before(CommonErrorHandler.class, handler != null ? handler : new DefaultErrorHandler());
        this.afterRollback = before(AfterRollbackProcessor.class, container.getAfterRollbackProcessor());
        container.setCommonErrorHandler(errorHandler);
        container.setAfterRollbackProcessor(afterRollback);
    }

    /** True if the application has since replaced the error handling, or if a seek would stall the container. */
    @SuppressWarnings("ReferenceEquality")
    boolean mustWaitInPlace(boolean asyncAcks) {
        boolean replaced = container.getCommonErrorHandler() != errorHandler
                || container.getAfterRollbackProcessor() != afterRollback;
        return (replaced || asyncAcks) && container.isRunning();
    }

    /** Returns what the listener must throw, on the consumer's thread, for the record to come again. */
    static RuntimeException postpone(ConsumerRecord<?, ?> record, boolean earlierAreHandled) {
        return new RecordPostponed(record, earlierAreHandled);
    }

    static <T> @Nullable T causeOf(Throwable failure, Class<T> type) {
        return Causes.of(failure, type).findFirst().orElse(null);
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        String method = call.getMethod().getName();

        Object[] arguments = call.getArguments();
        Exception failure = argument(arguments, Exception.class);
        RecordPostponed waiting = failure == null ? null : causeOf(failure, RecordPostponed.class);
        if (waiting == null) {
            try {
                return proceed(call);
            } catch (PostponedInRetry escape) {
                waiting = escape.waiting;
            }
        }

        Consumer<?, ?> consumer = argument(arguments, Consumer.class);
        Iterable<?> unhandled = argument(arguments, Iterable.class);
        if (method.equals("handleOne")) {
            // A handler that does not seek has the container keep the record, and pause until its next try.
            MessageWaits.sleep(nextPause(waiting));
            return false;
        }
        if (unhandled == null || consumer == null) {
            return null;
        }
        // After a rollback, nothing that the listener has done counts.
        boolean rolledBack = method.startsWith("process");
        List<ConsumerRecord<?, ?>> records = new ArrayList<>();
        unhandled.forEach(record -> records.add((ConsumerRecord<?, ?>) record));
        seekBack(rolledBack ? records : waiting.toDeliverAgain(records), consumer);
        pause(waiting, requireNonNull(argument(arguments, MessageListenerContainer.class)));
        if (rolledBack) {
            return null;
        }
        // This must throw, since the container acknowledges the records of an error handler that returns.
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
                    RecordPostponed waiting = causeOf(e, RecordPostponed.class);
                    if (waiting != null) {
                        throw new PostponedInRetry(waiting);
                    }
                    throw e;
                }
            };
        }
        return call.proceed();
    }

    private static void seekBack(List<ConsumerRecord<?, ?>> records, Consumer<?, ?> consumer) {
        Set<TopicPartition> assigned = new HashSet<>(consumer.assignment());
        for (ConsumerRecord<?, ?> record : records) {
            TopicPartition partition = new TopicPartition(record.topic(), record.partition());
            if (assigned.remove(partition)) {
                consumer.seek(partition, record.offset());
            }
        }
    }

    private void pause(RecordPostponed waiting, MessageListenerContainer container) {
        TopicPartition partition = waiting.partition;
        Duration pause = nextPause(waiting);
        // If the application has paused the partition, only the application may resume it.
        if (!container.isPartitionPauseRequested(partition)) {
            container.pausePartition(partition);
            CompletableFuture.delayedExecutor(pause.toMillis(), TimeUnit.MILLISECONDS, Runnable::run)
                    .execute(() -> container.resumePartition(partition));
        }
    }

    private Duration nextPause(RecordPostponed waiting) {
        Pause next = pauses.get(waiting.partition)
                .updateAndGet(last -> new Pause(waiting.offset, last.offset == waiting.offset ? last.earlier + 1 : 0));
        return PAUSES.pause(next.earlier);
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
    private static final class RecordPostponed extends RuntimeException {
        private final TopicPartition partition;
        private final long offset;
        private final boolean earlierAreHandled;

        RecordPostponed(ConsumerRecord<?, ?> record, boolean earlierAreHandled) {
            super("The record cannot be handled yet", null, false, false);
            this.partition = new TopicPartition(record.topic(), record.partition());
            this.offset = record.offset();
            this.earlierAreHandled = earlierAreHandled;
        }

        /** An interceptor may have given the listener other records than these. Then all of them come again. */
        List<ConsumerRecord<?, ?>> toDeliverAgain(List<ConsumerRecord<?, ?>> records) {
            List<ConsumerRecord<?, ?>> fromThisOne = records.stream()
                    .dropWhile(record -> record.offset() != offset
                            || !partition.equals(new TopicPartition(record.topic(), record.partition())))
                    .toList();
            return earlierAreHandled && !fromThisOne.isEmpty() ? fromThisOne : records;
        }
    }

    /** This is an Error, because the retry loop of a batch's error handler catches every Exception. */
    private static final class PostponedInRetry extends Error {
        private final RecordPostponed waiting;

        PostponedInRetry(RecordPostponed waiting) {
            super(null, null, false, false);
            this.waiting = waiting;
        }
    }
}
