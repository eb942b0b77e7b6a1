package dev.idem.boot;

import dev.idem.spi.Observer;
import dev.idem.store.Label;
import dev.idem.store.Store;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import jdk.jfr.Event;

/** Idem's meters. No key or user ever becomes a tag. */
final class MetricsObserver implements Observer {
    private record Tagged(Object first, String second) {}

    private final Supplier<Optional<MeterRegistry>> registry;

    // Meters are cached here, since a registry builds and sorts the tags anew for each look-up.
    private final Map<Tagged, Counter> calls = new ConcurrentHashMap<>();
    private final Map<Tagged, Timer> storeCalls = new ConcurrentHashMap<>();

    MetricsObserver(Supplier<Optional<MeterRegistry>> registry) {
        this.registry = registry;
    }

    @Override
    public void outcome(String operation, String outcome) {
        registry.get()
                .ifPresent(meters -> calls.computeIfAbsent(
                                new Tagged(operation, outcome),
                                unused -> meters.counter("idem.calls", "operation", operation, "outcome", outcome))
                        .increment());
    }

    @Override
    public void storeCalled(Store store, String command, long nanos) {
        registry.get()
                .ifPresent(meters -> storeCalls
                        .computeIfAbsent(
                                new Tagged(store, command),
                                unused -> meters.timer(
                                        "idem.store", "store", StoreFactory.nameOf(store), "step", command))
                        .record(nanos, TimeUnit.NANOSECONDS));
    }

    @Override
    public void happened(Event event, Label label) {
        if (event == Event.LEASE_LOST) {
            registry.get()
                    .ifPresent(meters -> meters.counter("idem.leases.lost", "operation", label.operation())
                            .increment());
        }
    }
}
