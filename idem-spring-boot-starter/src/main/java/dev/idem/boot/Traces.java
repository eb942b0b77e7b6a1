package dev.idem.boot;

import dev.idem.engine.Observer;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.function.Consumer;

/** One observation for each call, from its arrival to its outcome. */
record Traces(ObservationRegistry registry) implements Observer {

    @Override
    public Consumer<String> trace(String operation) {
        Observation call = Observation.createNotStarted("idem.guard", registry)
                .contextualName("idem " + operation)
                .lowCardinalityKeyValue("operation", operation)
                .start();
        return outcome -> call.lowCardinalityKeyValue("outcome", outcome).stop();
    }
}
