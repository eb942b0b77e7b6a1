package dev.idem.boot;

import dev.idem.internal.DefaultEngine;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Metrics and traces, where Micrometer is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
@Import(MetricsObserver.class)
class MetricsConfiguration {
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
}
