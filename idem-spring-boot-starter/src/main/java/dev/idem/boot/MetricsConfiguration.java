package dev.idem.boot;

import dev.idem.engine.Engine;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Metrics and traces, where Micrometer is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
class MetricsConfiguration {

    /** It waits for the singletons, since a registry is made before the pools that the engine needs. */
    @Bean
    SmartInitializingSingleton idemMetrics(
            Engine engine, ObjectProvider<MeterRegistry> meters, ObjectProvider<ObservationRegistry> observations) {
        return () -> {
            meters.ifUnique(registry -> engine.observe(new Meters(engine, registry)));
            observations.ifUnique(registry -> engine.observe(new Traces(registry)));
        };
    }
}
