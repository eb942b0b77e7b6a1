package dev.idem.spring.internal.messaging;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;

/** Kafka's records. One that cannot be handled yet goes to {@link KafkaPauseInterceptor}. */
final class KafkaDelivery extends Delivery {

    private final String group;
    private final boolean onRetryTopic;
    private final boolean batch;

    /** The container's own list, from which a filter may yet remove records. */
    private final List<?> records;

    private final @Nullable Acknowledgment manualAck;

    private KafkaDelivery(String group, boolean onRetryTopic, @Nullable Object[] arguments) {
        this.group = group;
        this.onRetryTopic = onRetryTopic;
        this.batch = arguments[0] instanceof List;
        this.records = arguments[0] instanceof List<?> list ? list : Collections.singletonList(arguments[0]);
        this.manualAck =
                arguments.length > 1 && arguments[1] instanceof Acknowledgment acknowledgment ? acknowledgment : null;
    }

    static void hook(ListableBeanFactory beans, Predicate<Object> isNew) {
        for (KafkaListenerEndpointRegistry registry :
                beans.getBeansOfType(KafkaListenerEndpointRegistry.class).values()) {
            for (MessageListenerContainer each : registry.getListenerContainers()) {
                if (each instanceof AbstractMessageListenerContainer<?, ?> container && isNew.test(container)) {
                    // A retry topic's container has a group of its own, but is the same listener.
                    String main = container.getMainListenerId();
                    MessageListenerContainer owner = main == null ? null : registry.getListenerContainer(main);
                    hook(container, String.valueOf((owner == null ? container : owner).getGroupId()), owner != null);
                }
            }
        }
    }

    private static void hook(AbstractMessageListenerContainer<?, ?> container, String group, boolean onRetryTopic) {
        ContainerProperties properties = container.getContainerProperties();
        properties.setMessageListener(advise(properties.getMessageListener(), call -> {
            KafkaDelivery delivery = new KafkaDelivery(group, onRetryTopic, call.getArguments());
            try {
                Object result = delivery.runListener(call::proceed);
                if (!delivery.postponed) {
                    return result;
                }
            } catch (RuntimeException e) {
                if (!delivery.postponed) {
                    throw e;
                }
            }
            // The record must come again, even if the listener's own error handler has swallowed the refusal.
            throw new KafkaPauseInterceptor.RecordPostponed(delivery.record(delivery.blockedAt));
        }));
        KafkaPauseInterceptor.install(container);
    }

    @Override
    String group() {
        return group;
    }

    @Override
    boolean groupHasManyDestinations() {
        return true;
    }

    /** The timestamp tells a recreated topic's records from those that had its offsets before. */
    @Override
    String id(int index) {
        ConsumerRecord<?, ?> record = record(index);
        Header original = onRetryTopic ? record.headers().lastHeader(KafkaHeaders.ORIGINAL_TOPIC) : null;
        String topic = original == null ? null : new String(original.value(), UTF_8);
        // The headers of an original topic may also have been copied from the retries of some other listener.
        if (topic == null || !record.topic().startsWith(topic)) {
            return record.topic() + ":" + record.partition() + ":" + record.offset() + ":" + record.timestamp();
        }
        return topic + ":" + number(record, KafkaHeaders.ORIGINAL_PARTITION) + ":"
                + number(record, KafkaHeaders.ORIGINAL_OFFSET) + ":" + number(record, KafkaHeaders.ORIGINAL_TIMESTAMP);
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
    Class<?> acknowledgmentType() {
        return Acknowledgment.class;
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
    Throwable failureAt(int index, Throwable failure) {
        BatchListenerFailedException named = KafkaPauseInterceptor.causeOf(failure, BatchListenerFailedException.class);
        return new BatchListenerFailedException(
                String.valueOf(failure.getMessage()), named == null ? failure : named.getCause(), record(index));
    }

    private ConsumerRecord<?, ?> record(int index) {
        return (ConsumerRecord<?, ?>) records.get(index);
    }

    private static long number(ConsumerRecord<?, ?> record, String header) {
        return new BigInteger(record.headers().lastHeader(header).value()).longValue();
    }
}
