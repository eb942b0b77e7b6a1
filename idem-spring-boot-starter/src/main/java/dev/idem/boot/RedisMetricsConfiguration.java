package dev.idem.boot;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Gauges for the threads and queues of the Redis store, under the same names as those for the engine's pools. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(value = MeterRegistry.class, name = StoreFactory.REDIS_FACTORY)
class RedisMetricsConfiguration {
    @Bean
    SmartInitializingSingleton idemRedisGauges(StoreFactory stores, ObjectProvider<MeterRegistry> meters) {
        return () -> meters.ifUnique(registry -> stores.openedRedis().ifPresent(redis -> {
            Gauge.builder("idem.threads.busy", () -> redis.load().busyThreads())
                    .tag("pool", "redis")
                    .description("The threads of a pool that are running a task")
                    .register(registry);
            Gauge.builder("idem.tasks.queued", () -> redis.load().queuedCommands())
                    .tag("pool", "redis")
                    .description("The tasks that wait for a thread of a pool")
                    .register(registry);
        }));
    }
}
