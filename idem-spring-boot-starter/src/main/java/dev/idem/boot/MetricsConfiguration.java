package dev.idem.boot;

import dev.idem.internal.DefaultEngine;
import dev.idem.spi.Observer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.function.SingletonSupplier;

/** Metrics and traces, where Micrometer is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
class MetricsConfiguration {
    @Bean
    Observer idemMetrics(ObjectProvider<MeterRegistry> meters) {
        return new MetricsObserver(onFirstUse(meters));
    }

    @Bean
    Observer idemTraces(ObjectProvider<ObservationRegistry> observations) {
        return new TracingObserver(onFirstUse(observations));
    }

    @Bean
    SmartInitializingSingleton idemGauges(DefaultEngine engine, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> {
            Gauge.builder("idem.attempts.running", engine.admin()::attemptsRunning)
                    .description("The attempts that are running in this instance")
                    .register(registry);
            Gauge.builder("idem.keys.in.doubt", new KeysInDoubtGauge(engine))
                    .description("The keys in doubt in the store, as last counted")
                    .register(registry);
        });
    }

    /** A registry is looked up late, since the beans that it depends on may themselves depend on Idem. */
    private static <T> Supplier<Optional<T>> onFirstUse(ObjectProvider<T> registry) {
        return SingletonSupplier.of(() -> Optional.ofNullable(registry.getIfUnique()));
    }

    /** One observation for each call, from its arrival to its outcome. */
    private record TracingObserver(Supplier<Optional<ObservationRegistry>> registry) implements Observer {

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
}
