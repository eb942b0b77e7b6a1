package dev.idem.boot;

import dev.idem.spi.Observer;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** One observation for each call, from its arrival to its outcome. */
record TracingObserver(Supplier<Optional<ObservationRegistry>> registry) implements Observer {

    @Override
    public Consumer<String> trace(String operation) {
        ObservationRegistry observations = registry.get().orElse(null);
        if (observations == null) {
            return NO_TRACE;
        }
        Observation call = Observation.createNotStarted("idem.guard", observations)
                .contextualName("idem " + operation)
                .lowCardinalityKeyValue("operation", operation)
                .start();
        return outcome -> call.lowCardinalityKeyValue("outcome", outcome).stop();
    }
}
