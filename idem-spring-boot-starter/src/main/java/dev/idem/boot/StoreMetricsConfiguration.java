package dev.idem.boot;

import dev.idem.jdbc.JdbcStore;
import dev.idem.redis.RedisStore;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.List;
import java.util.function.ToIntFunction;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Gauges for the threads and queues of the stores, under the same names as those for the engine's pools. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(MeterRegistry.class)
class StoreMetricsConfiguration {

    @Bean
    @ConditionalOnClass(name = StoreFactory.REDIS_FACTORY)
    SmartInitializingSingleton idemRedisGauges(StoreFactory stores, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> register(
                registry,
                "redis",
                stores.all(RedisStore.class),
                store -> store.load().busyThreads(),
                store -> store.load().queuedCommands()));
    }

    @Bean
    @ConditionalOnClass(name = "org.springframework.jdbc.core.JdbcTemplate")
    SmartInitializingSingleton idemJdbcGauges(StoreFactory stores, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> register(
                registry,
                "jdbc",
                stores.all(JdbcStore.class),
                store -> store.load().busyThreads(),
                store -> store.load().queuedRenewals()));
    }

    private static <S> void register(
            MeterRegistry registry, String pool, List<S> stores, ToIntFunction<S> busy, ToIntFunction<S> queued) {
        if (stores.isEmpty()) {
            return;
        }
        Gauge.builder("idem.threads.busy", () -> stores.stream().mapToInt(busy).sum())
                .tag("pool", pool)
                .description("The threads of a pool that are running a task")
                .register(registry);
        Gauge.builder(
                        "idem.tasks.queued",
                        () -> stores.stream().mapToInt(queued).sum())
                .tag("pool", pool)
                .description("The tasks that wait for a thread of a pool")
                .register(registry);
    }
}
