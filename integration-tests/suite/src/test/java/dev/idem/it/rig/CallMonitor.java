package dev.idem.it.rig;

import dev.idem.servers.Machine;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.context.annotation.Bean;

/**
 * Reads Idem's documented metrics, so that a test can wait for what an instance does and need not sleep. Add this class
 * to the {@link Setup}, and get it from {@link App#monitor}. All counts are totals since the instance started.
 */
public class CallMonitor {

    private final MeterRegistry meters = new SimpleMeterRegistry();
    private final AtomicInteger arrivals = new AtomicInteger();

    @Bean
    MeterRegistry monitoredMeters() {
        return meters;
    }

    @Bean
    ObservationRegistry monitoredObservations() {
        ObservationRegistry registry = ObservationRegistry.create();
        registry.observationConfig().observationHandler(context -> {
            // Micrometer asks this once for each new observation.
            if ("idem.guard".equals(context.getName())) {
                arrivals.incrementAndGet();
            }
            return false;
        });
        return registry;
    }

    /**
     * Returns a behaviour whose first run lasts until a new call has arrived on each of the instances. That makes
     * racing calls overlap. A second run ends the wait too, so that a broken guard fails the test at once.
     */
    public static Stub.Behaviour awaitingRepeatsOn(List<App> instances) {
        List<Integer> before =
                instances.stream().map(app -> app.monitor().arrivals()).toList();
        AtomicInteger runs = new AtomicInteger();
        return run -> {
            runs.incrementAndGet();
            for (int i = 0; i < instances.size(); i++) {
                CallMonitor monitor = instances.get(i).monitor();
                int earlier = before.get(i);
                Machine.until("a call on each instance", () -> runs.get() > 1 || monitor.arrivals() > earlier);
            }
        };
    }

    /** Returns how many guarded calls have reached Idem, including those that still wait or run. */
    public int arrivals() {
        return arrivals.get();
    }

    /** Returns how many claims the store has answered. A repeat that finds its key busy there adds one for each poll. */
    public long claims() {
        return meters.find("idem.store").tag("step", "claim").timers().stream()
                .mapToLong(Timer::count)
                .sum();
    }

    /** Returns how many calls have ended with this outcome, such as "replayed" or "locked". */
    public int outcomes(String outcome) {
        return (int) meters.find("idem.calls").tag("outcome", outcome).counters().stream()
                .mapToDouble(Counter::count)
                .sum();
    }

    public boolean isAnAttemptRunning() {
        return meters.get("idem.attempts.running").gauge().value() > 0;
    }

    public void awaitArrivals(int total) {
        Machine.until(total + " calls", () -> arrivals() >= total);
    }

    public void awaitClaims(long total) {
        Machine.until(total + " claims", () -> claims() >= total);
    }
}
