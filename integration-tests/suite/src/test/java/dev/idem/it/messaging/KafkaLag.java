package dev.idem.it.messaging;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Drain;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.KafkaAdmin;

/** Asks the broker whether consumer groups have records left to handle. */
final class KafkaLag {

    record Subscription(String group, String topic) {}

    private KafkaLag() {}

    static Drain drain(App app, List<Subscription> subscriptions) {
        return () -> {
            try (Admin admin = Admin.create(app.bean(KafkaAdmin.class).getConfigurationProperties())) {
                Drain.until(() -> isZero(admin, subscriptions)).awaitDrained();
            }
        };
    }

    /** True if each group has committed its offsets up to the end of every partition of its topic. */
    static boolean isZero(Admin admin, List<Subscription> subscriptions)
            throws ExecutionException, InterruptedException {
        // All commits are read before any end, so that a record that moves to a retry topic meanwhile is not missed.
        Map<Subscription, Map<TopicPartition, OffsetAndMetadata>> commits = new HashMap<>();
        for (Subscription each : subscriptions) {
            commits.put(
                    each,
                    admin.listConsumerGroupOffsets(each.group())
                            .partitionsToOffsetAndMetadata()
                            .get());
        }
        for (Subscription each : subscriptions) {
            for (var end :
                    admin.listOffsets(endsOf(admin, each.topic())).all().get().entrySet()) {
                OffsetAndMetadata committed = commits.get(each).get(end.getKey());
                if ((committed == null ? 0 : committed.offset())
                        < end.getValue().offset()) {
                    return false;
                }
            }
        }
        return true;
    }

    private static Map<TopicPartition, OffsetSpec> endsOf(Admin admin, String topic)
            throws ExecutionException, InterruptedException {
        TopicDescription description =
                admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
        Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
        description
                .partitions()
                .forEach(each -> ends.put(new TopicPartition(topic, each.partition()), OffsetSpec.latest()));
        return ends;
    }
}
