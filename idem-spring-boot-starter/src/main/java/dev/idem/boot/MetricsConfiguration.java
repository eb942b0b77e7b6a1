package dev.idem.boot;

import dev.idem.engine.Engine;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Counts calls, where Micrometer is present. No key or user ever becomes a tag. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterBinder.class)
class MetricsConfiguration {

    /** It waits for the singletons, since a registry is made before the pools that the engine needs. */
    @Bean
    SmartInitializingSingleton idemMetrics(
            Engine engine, ObjectProvider<io.micrometer.core.instrument.MeterRegistry> registries) {
        return () -> registries.ifUnique(registry -> engine.onOutcome(
                (operation, outcome) -> registry.counter("idem.calls", "operation", operation, "outcome", outcome)
                        .increment()));
    }
}
