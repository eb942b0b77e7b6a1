package dev.idem.boot;

import dev.idem.spring.internal.buffer.BufferLimits;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.Map;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Gauges for the budgets of HTTP bodies, where Micrometer is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
@ConditionalOnWebApplication
class BufferMetricsConfiguration {
    @Bean
    SmartInitializingSingleton idemBufferGauges(BufferLimits limits, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> Map.of("memory", limits.memory(), "disk", limits.disk())
                .forEach((name, budget) -> {
                    Gauge.builder("idem.buffers.used", budget::used)
                            .description("What the bodies of guarded requests and responses hold")
                            .tag("budget", name)
                            .baseUnit("bytes")
                            .register(registry);
                    Gauge.builder("idem.buffers.limit", budget::limit)
                            .description("The most that the bodies of guarded requests and responses may hold")
                            .tag("budget", name)
                            .baseUnit("bytes")
                            .register(registry);
                }));
    }
}
