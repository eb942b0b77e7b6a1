package dev.idem.boot;

import static dev.idem.internal.support.EnumNames.kebabCase;

import dev.idem.internal.DefaultEngine;
import dev.idem.internal.Load;
import dev.idem.internal.runtime.Pool;
import io.micrometer.core.instrument.FunctionCounter;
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
@Import({MetricsObserver.class, StoreMetricsConfiguration.class})
class MetricsConfiguration {
    @Bean
    SmartInitializingSingleton idemGauges(DefaultEngine engine, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> {
            Gauge.builder("idem.attempts.running", engine.admin()::attemptsRunning)
                    .description("The attempts that are running in this instance")
                    .register(registry);
            engine.backlog().watch(new BacklogGauges(registry, engine.backlog())::update);
            Load load = engine.load();
            Gauge.builder("idem.keys.in.doubt", load::keysInDoubt)
                    .description("The keys in doubt in the store, as last counted")
                    .register(registry);
            Gauge.builder("idem.leases.held", load::leases)
                    .description("The attempts and locks whose leases this instance renews")
                    .register(registry);
            FunctionCounter.builder(
                            "idem.renewals.failed", engine, each -> each.load().failedRenewals())
                    .description("The renewals of a lease that got no answer")
                    .register(registry);
            Gauge.builder("idem.waiters", load::waiters)
                    .description("The calls that wait for a key or a lock")
                    .register(registry);
            FunctionCounter.builder(
                            "idem.waiters.refused", engine, each -> each.load().refusedWaiters())
                    .description("The calls that were refused because too many were waiting")
                    .register(registry);
            Gauge.builder("idem.writes.unconfirmed", load::unconfirmedWrites)
                    .description("The results that are on their way to the store, and whose callers have been answered")
                    .register(registry);
            Gauge.builder("idem.writes.queued", load::queuedWrites)
                    .description("The writes that wait to be sent to the store again")
                    .register(registry);
            for (Pool pool : Pool.values()) {
                Gauge.builder("idem.threads.busy", () -> load.busyThreads(pool))
                        .tag("pool", kebabCase(pool))
                        .description("The threads of a pool that are running a task")
                        .register(registry);
                Gauge.builder("idem.tasks.queued", () -> load.queuedTasks(pool))
                        .tag("pool", kebabCase(pool))
                        .description("The tasks that wait for a thread of a pool")
                        .register(registry);
            }
        });
    }
}
