package dev.idem.boot;

import dev.idem.spi.Observer;
import dev.idem.store.Store;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.util.function.SingletonSupplier;

/** Idem's meters and traces. No key or user ever becomes a tag. */
final class MetricsObserver implements Observer {
    private record Tagged(Object first, String second) {}

    private final Supplier<MeterRegistry> meters;
    private final Supplier<ObservationRegistry> observations;

    // Meters are cached here, since a registry builds and sorts the tags anew for each look-up.
    private final Map<Tagged, Counter> calls = new ConcurrentHashMap<>();
    private final Map<Tagged, Counter> backgroundWork = new ConcurrentHashMap<>();
    private final Map<Tagged, Timer> storeCalls = new ConcurrentHashMap<>();

    /** The registries are looked up at the first call, since the beans that they depend on may depend on Idem. */
    MetricsObserver(ObjectProvider<MeterRegistry> meters, ObjectProvider<ObservationRegistry> observations) {
        // A composite with no members records nothing.
        this.meters = SingletonSupplier.of(() -> meters.getIfUnique(CompositeMeterRegistry::new));
        this.observations = SingletonSupplier.of(() -> observations.getIfUnique(() -> ObservationRegistry.NOOP));
    }

    @Override
    public Consumer<String> trace(String operation) {
        if (observations.get().isNoop()) {
            return NO_TRACE;
        }
        Observation call = Observation.createNotStarted("idem.guard", observations.get())
                .contextualName("idem " + operation)
                .lowCardinalityKeyValue("operation", operation)
                .start();
        return outcome -> call.lowCardinalityKeyValue("outcome", outcome).stop();
    }

    @Override
    public void outcome(String operation, String outcome) {
        Counter counter = calls.computeIfAbsent(
                new Tagged(operation, outcome),
                unused -> meters.get().counter("idem.calls", "operation", operation, "outcome", outcome));
        counter.increment();
    }

    @Override
    public void storeCalled(Store store, String command, long nanos) {
        Timer timer = storeCalls.computeIfAbsent(
                new Tagged(store, command),
                unused -> meters.get().timer("idem.store", "store", StoreFactory.nameOf(store), "step", command));
        timer.record(nanos, TimeUnit.NANOSECONDS);
    }

    @Override
    public void background(String kind, String name, String outcome) {
        Counter counter = backgroundWork.computeIfAbsent(
                new Tagged(List.of(kind, name), outcome),
                unused -> meters.get().counter("idem.background", "kind", kind, "name", name, "outcome", outcome));
        counter.increment();
    }

    @Override
    public void operatorActed(String action) {
        meters.get().counter("idem.operator.actions", "action", action).increment();
    }

    @Override
    public void leaseLost(String operation) {
        meters.get().counter("idem.leases.lost", "operation", operation).increment();
    }
}
