package dev.idem.boot;

import dev.idem.spring.internal.buffer.Budget;
import dev.idem.spring.internal.buffer.BufferLimits;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Gauges for the budgets of HTTP bodies, where Micrometer is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
class BufferMetricsConfiguration {

    @Bean
    @ConditionalOnWebApplication
    SmartInitializingSingleton idemBufferGauges(BufferLimits limits, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> {
            register(registry, "memory", limits.memory());
            register(registry, "disk", limits.disk());
            Gauge.builder("idem.buffers.waiters", limits.memoryQueue()::size)
                    .description("The requests and responses that wait for memory")
                    .register(registry);
        });
    }

    @Bean
    @ConditionalOnClass(name = "org.springframework.web.reactive.function.client.WebClient")
    SmartInitializingSingleton idemClientBufferGauges(ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> {
            register(registry, "client-memory", BufferLimits.OF_CLIENTS.memory());
            register(registry, "client-disk", BufferLimits.OF_CLIENTS.disk());
        });
    }

    private static void register(MeterRegistry registry, String name, Budget budget) {
        Gauge.builder("idem.buffers.used", budget::used)
                .description("What the HTTP bodies that Idem keeps hold of a budget")
                .tag("budget", name)
                .baseUnit("bytes")
                .register(registry);
        Gauge.builder("idem.buffers.limit", budget::limit)
                .description("The size of a budget for HTTP bodies")
                .tag("budget", name)
                .baseUnit("bytes")
                .register(registry);
    }
}
