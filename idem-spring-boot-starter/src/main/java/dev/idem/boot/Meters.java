package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.engine.Observer;
import dev.idem.store.Label;
import dev.idem.store.Store;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Idem's meters. No key or user ever becomes a tag. */
final class Meters implements Observer {
    private record Tagged(Object first, String second) {}

    private final MeterRegistry registry;

    // A registry builds and sorts the tags anew for each look-up.
    private final Map<Tagged, Counter> calls = new ConcurrentHashMap<>();
    private final Map<Tagged, Timer> steps = new ConcurrentHashMap<>();

    Meters(Engine engine, MeterRegistry registry) {
        this.registry = registry;
        Gauge.builder("idem.attempts.running", engine::attemptsRunning)
                .description("The attempts that are running in this instance")
                .register(registry);
        Gauge.builder("idem.keys.in.doubt", new DoubtCount(engine))
                .description("The keys in doubt in the store, as last counted")
                .register(registry);
    }

    @Override
    public void outcome(String operation, String outcome) {
        calls.computeIfAbsent(
                        new Tagged(operation, outcome),
                        unused -> registry.counter("idem.calls", "operation", operation, "outcome", outcome))
                .increment();
    }

    @Override
    public void storeStep(Store store, String step, long nanos) {
        steps.computeIfAbsent(
                        new Tagged(store, step),
                        unused -> registry.timer("idem.store", "store", Stores.nameOf(store), "step", step))
                .record(nanos, TimeUnit.NANOSECONDS);
    }

    @Override
    public void happened(Event event, Label label) {
        if (event == Event.LEASE_LOST) {
            registry.counter("idem.leases.lost", "operation", label.operation()).increment();
        }
    }
}
