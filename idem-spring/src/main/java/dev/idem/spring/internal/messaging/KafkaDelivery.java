package dev.idem.spring.internal.messaging;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.messaging.proxy.ListenerProxies;
import java.math.BigInteger;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.config.MethodKafkaListenerEndpoint;
import org.springframework.kafka.config.MultiMethodKafkaListenerEndpoint;
import org.springframework.kafka.core.KafkaResourceHolder;
import org.springframework.kafka.core.ProducerFactoryUtils;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.retrytopic.DestinationTopic;
import org.springframework.kafka.retrytopic.DestinationTopicResolver;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.transaction.support.ResourceHolderSupport;

/** Kafka's records. One that cannot be handled yet goes to {@link KafkaPauseInterceptor}. */
final class KafkaDelivery extends Delivery {

    /**
     * What all deliveries of one container share.
     *
     * @param group that of the main listener. A retry topic's container has a group of its own, but is the same listener.
     * @param isRetryOf is given a record's topic and an original one. It is null unless the container reads retry topics.
     */
    private record Source(
            String group, @Nullable BiPredicate<String, String> isRetryOf, KafkaPauseInterceptor pauses) {}

    private final Source source;
    private final boolean batch;

    /** The container's own list, from which a filter may yet remove records. */
    private final List<?> records;

    private final @Nullable Acknowledgment manualAck;

    /** Whether the listener has handled the records before the one that must wait. */
    private boolean earlierAreHandled;

    private KafkaDelivery(Source source, @Nullable Object[] arguments) {
        this.source = source;
        Object delivered = arguments[0] instanceof ConsumerRecords<?, ?> polled
                ? StreamSupport.stream(polled.spliterator(), false).toList()
                : arguments[0];
        this.batch = delivered instanceof List;
        this.records = delivered instanceof List<?> list ? list : Collections.singletonList(delivered);
        this.manualAck =
                arguments.length > 1 && arguments[1] instanceof Acknowledgment acknowledgment ? acknowledgment : null;
    }

    static ListenerContainer.@Nullable Target targetOf(Object endpoint) {
        if (endpoint instanceof MultiMethodKafkaListenerEndpoint<?, ?> many) {
            return ListenerContainer.Target.of(many.getBean(), many.getMethods());
        }
        return endpoint instanceof MethodKafkaListenerEndpoint<?, ?> one
                ? ListenerContainer.Target.of(one.getBean(), List.of(one.getMethod()))
                : null;
    }

    static boolean canHook(Object container) {
        return container instanceof AbstractMessageListenerContainer;
    }

    static boolean hook(ListenerContainer found, BeanFactory beans, InnerRefusals refusals) {
        AbstractMessageListenerContainer<?, ?> container =
                found.as(AbstractMessageListenerContainer.class, "ConcurrentKafkaListenerContainerFactory");
        String main = container.getMainListenerId();
        MessageListenerContainer owner =
                main == null ? null : ((KafkaListenerEndpointRegistry) found.registry()).getListenerContainer(main);
        Source source = new Source(
                String.valueOf((owner == null ? container : owner).getGroupId()),
                main == null || owner == null
                        ? null
                        : retryTopicsOf(main, beans.getBean(DestinationTopicResolver.class)),
                new KafkaPauseInterceptor(container));

        ContainerProperties properties = container.getContainerProperties();
        Object listener = properties.getMessageListener();
        properties.setMessageListener(ListenerProxies.advise(listener, "onMessage", call -> {
            KafkaDelivery delivery = new KafkaDelivery(source, call.getArguments());
            if (delivery.manualAck != null && !found.methods().isEmpty()) {
                // Here and not among the method's arguments, since a listener may also take it from the headers.
                call.getArguments()[1] = delivery.interceptAcknowledgments(delivery.manualAck);
            }
            return refusals.runListener(delivery, call);
        }));
        return listener instanceof BatchMessageListener;
    }

    static boolean isManualAck(Object container) {
        ContainerProperties.AckMode mode =
                ((MessageListenerContainer) container).getContainerProperties().getAckMode();
        return mode == ContainerProperties.AckMode.MANUAL || mode == ContainerProperties.AckMode.MANUAL_IMMEDIATE;
    }

    /** Follows the original topic's chain of retry topics, whose names the application may choose freely. */
    private static BiPredicate<String, String> retryTopicsOf(String listener, DestinationTopicResolver topics) {
        return (topic, original) -> {
            try {
                DestinationTopic next = topics.getNextDestinationTopicFor(listener, original);
                while (!next.isNoOpsTopic() && !next.getDestinationName().equals(topic)) {
                    next = topics.getNextDestinationTopicFor(listener, next.getDestinationName());
                }
                return !next.isNoOpsTopic();
            } catch (RuntimeException unknownTopic) {
                // The resolver has no other way to say that the listener does not read the original topic.
                return false;
            }
        };
    }

    @Override
    String group() {
        return source.group();
    }

    @Override
    boolean groupHasManyDestinations() {
        return true;
    }

    @Override
    String id(int index) {
        return idOf(record(index), source.isRetryOf());
    }

    @Override
    String format1Id(int index) {
        return idOf(record(index), source.isRetryOf() == null ? null : String::startsWith);
    }

    /** The timestamp tells a recreated topic's records from those that had its offsets before. */
    private static String idOf(ConsumerRecord<?, ?> record, @Nullable BiPredicate<String, String> isRetryOf) {
        Header original = record.headers().lastHeader(KafkaHeaders.ORIGINAL_TOPIC);
        String topic = isRetryOf == null || original == null ? null : new String(original.value(), UTF_8);
        // The headers of an original topic may also have been copied from the retries of some other topic.
        if (topic == null || !requireNonNull(isRetryOf).test(record.topic(), topic)) {
            return record.topic() + ":" + record.partition() + ":" + record.offset() + ":" + record.timestamp();
        }
        return topic + ":" + number(record, KafkaHeaders.ORIGINAL_PARTITION) + ":"
                + number(record, KafkaHeaders.ORIGINAL_OFFSET) + ":" + number(record, KafkaHeaders.ORIGINAL_TIMESTAMP);
    }

    @Override
    boolean waitsInPlace(RuntimeException why, Duration waited) {
        return source.pauses().mustWaitInPlace(isAcknowledgedOutOfOrder());
    }

    @Override
    RuntimeException handBack(RuntimeException why) {
        return KafkaPauseInterceptor.postpone(record(blockedAt), earlierAreHandled);
    }

    @Override
    @Nullable
    ResourceHolderSupport standIn(ResourceHolderSupport holder, SendBarrier barrier) {
        return holder instanceof KafkaResourceHolder<?, ?> real
                ? new KafkaResourceHolder<>(
                        barrier.before(real.getProducer()), ProducerFactoryUtils.DEFAULT_CLOSE_TIMEOUT)
                : null;
    }

    @Override
    Map<String, Object> headers(int index) {
        Map<String, Object> headers = new HashMap<>();
        for (Header header : record(index).headers()) {
            if (header.value() != null) {
                // One character for each byte, so that binary ids stay apart.
                headers.put(header.key(), new String(header.value(), ISO_8859_1));
            }
        }
        return headers;
    }

    @Override
    int batchSize() {
        return batch ? records.size() : -1;
    }

    @Override
    boolean holdsBack(MethodInvocation call, List<Integer> given) {
        String name = call.getMethod().getName();
        Object[] arguments = call.getArguments();
        int from = 0;
        if (arguments.length > 0 && arguments[0] instanceof Integer position) {
            from = given.get(position);
            arguments[0] = from;
        }
        if (name.equals("nack")) {
            sentBack.set(from, records.size());
        }
        return name.equals("nack") || name.equals("acknowledge");
    }

    @Override
    void acknowledge(List<Integer> skipped, boolean all) {
        // Offsets are committed in order, so the listener's own acknowledgement also covers the records that were
        // skipped.
        if (all && manualAck != null) {
            manualAck.acknowledge();
        }
    }

    @Override
    boolean namesFailures() {
        return true;
    }

    @Override
    int failedAt(Throwable failure, List<Integer> given) {
        BatchListenerFailedException named = KafkaPauseInterceptor.causeOf(failure, BatchListenerFailedException.class);
        if (named == null) {
            return -1;
        }
        ConsumerRecord<?, ?> record = named.getRecord();
        if (record == null) {
            return named.getIndex() >= 0 && named.getIndex() < given.size() ? given.get(named.getIndex()) : -1;
        }
        return given.stream()
                .filter(index -> record(index).offset() == record.offset()
                        && record(index).partition() == record.partition()
                        && record(index).topic().equals(record.topic()))
                .findFirst()
                .orElse(-1);
    }

    @Override
    void blockAtFailure(Throwable failure) {
        int named = failedAt(failure, IntStream.range(0, records.size()).boxed().toList());
        earlierAreHandled = named >= 0;
        blockedAt = Math.max(named, 0);
    }

    @Override
    Throwable failureAt(int index, Throwable failure) {
        BatchListenerFailedException named = KafkaPauseInterceptor.causeOf(failure, BatchListenerFailedException.class);
        return new BatchListenerFailedException(
                String.valueOf(failure.getMessage()), named == null ? failure : named.getCause(), record(index));
    }

    private boolean isAcknowledgedOutOfOrder() {
        return manualAck != null && manualAck.isOutOfOrderCommit();
    }

    private ConsumerRecord<?, ?> record(int index) {
        return (ConsumerRecord<?, ?>) records.get(index);
    }

    private static long number(ConsumerRecord<?, ?> record, String header) {
        return new BigInteger(record.headers().lastHeader(header).value()).longValue();
    }
}
