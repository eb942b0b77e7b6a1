package dev.idem.boot;

import dev.idem.internal.BacklogAdmin;
import dev.idem.internal.BacklogWatch.Counts;
import dev.idem.store.Tally;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * The gauges of each name that has unfinished operations or entries in the outbox. They read the last {@link Counts}. A name
 * keeps its gauges when its work is gone, so that an alert sees it fall to zero.
 */
final class BacklogGauges {
    private final MeterRegistry registry;
    private final BacklogAdmin backlog;

    // Only the thread that counts uses these two.
    private final Set<String> operations = new HashSet<>();
    private final Set<String> outboxes = new HashSet<>();

    private volatile Counts last = new Counts(null, null, null);

    BacklogGauges(MeterRegistry registry, BacklogAdmin backlog) {
        this.registry = registry;
        this.backlog = backlog;
    }

    void update(Counts counts) {
        last = counts;
        Map<String, ThreadPoolExecutor> handlers = backlog.handlers();
        for (String name : namesOf(counts.operations(), backlog.resumedOperations())) {
            if (operations.add(name)) {
                addOperation(name);
            }
        }
        for (String name : namesOf(counts.outbox(), handlers.keySet())) {
            if (outboxes.add(name)) {
                addOutbox(name, handlers.get(name));
            }
        }
    }

    private static Set<String> namesOf(@Nullable Map<String, Tally> counted, Set<String> known) {
        Set<String> names = new HashSet<>(known);
        if (counted != null) {
            names.addAll(counted.keySet());
        }
        return names;
    }

    private void addOperation(String name) {
        Named gauges = new Named("operation", name, Counts::operations);
        gauges.count("idem.operations.unfinished", "The operations that run or wait to be resumed", Tally::pending);
        gauges.count("idem.operations.in.doubt", "The unfinished operations that wait for an operator", Tally::parked);
        gauges.age("idem.operations.oldest", "The age of the oldest unfinished operation, in doubt or not");
        new Named("operation", name, Counts::unknownOperations)
                .count(
                        "idem.operations.unknown",
                        "The due operations that this instance cannot resume",
                        Tally::pending);
    }

    private void addOutbox(String name, @Nullable ThreadPoolExecutor threads) {
        Named gauges = new Named("name", name, Counts::outbox);
        gauges.count("idem.outbox.pending", "The entries that are being handled or wait for that", Tally::pending);
        gauges.count("idem.outbox.parked", "The entries that wait for an operator", Tally::parked);
        gauges.age("idem.outbox.oldest", "The age of the oldest entry, parked or not");
        gauges.count(
                "idem.outbox.unknown",
                "The pending entries for which this instance has no handler",
                tally -> threads == null ? tally.pending() : 0);
        if (threads != null) {
            Gauge.builder("idem.outbox.threads.busy", threads::getActiveCount)
                    .tag("name", name)
                    .description("The threads of this instance that are handling an entry")
                    .register(registry);
            Gauge.builder("idem.outbox.queued", () -> threads.getQueue().size())
                    .tag("name", name)
                    .description("The entries that wait for a thread of this instance")
                    .register(registry);
        }
    }

    /** Makes the gauges that read one name's tally. */
    private final class Named {
        private final String tag;
        private final String name;
        private final Function<Counts, @Nullable Map<String, Tally>> source;

        Named(String tag, String name, Function<Counts, @Nullable Map<String, Tally>> source) {
            this.tag = tag;
            this.name = name;
            this.source = source;
        }

        void count(String meter, String description, ToDoubleFunction<Tally> value) {
            builder(meter, description, value).register(registry);
        }

        void age(String meter, String description) {
            builder(meter, description, tally -> tally.oldestMillis() / 1000.0)
                    .baseUnit("seconds")
                    .register(registry);
        }

        private Gauge.Builder<?> builder(String meter, String description, ToDoubleFunction<Tally> value) {
            Tally none = new Tally(name, 0, 0, 0);
            return Gauge.builder(meter, () -> {
                        Map<String, Tally> counted = source.apply(last);
                        return counted == null ? Double.NaN : value.applyAsDouble(counted.getOrDefault(name, none));
                    })
                    .tag(tag, name)
                    .description(description);
        }
    }
}
