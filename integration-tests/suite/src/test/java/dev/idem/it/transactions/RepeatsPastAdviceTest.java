package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.RetryRegistry;
import io.github.resilience4j.retry.annotation.Retry;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.concurrent.ConcurrentMapCacheManager;
import org.springframework.context.annotation.Bean;
import org.springframework.core.Ordered;
import org.springframework.transaction.annotation.Transactional;

/** The answer to a repeat is not the method's own, so retries, breakers and caches must not act on it. */
class RepeatsPastAdviceTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Prices.class, Caching.class)
            .withoutWeb()
            .with("resilience4j")
            .set("resilience4j.retry.instances.prices.wait-duration", "1ms"));

    /** This order puts the cache between the gate and the transaction. */
    @EnableCaching(order = Ordered.LOWEST_PRECEDENCE - 10, proxyTargetClass = true)
    static class Caching {
        @Bean
        CacheManager caches() {
            return new ConcurrentMapCacheManager();
        }
    }

    static class Prices {
        @Idempotent(key = "#stubId")
        @Retry(name = "prices")
        @CircuitBreaker(name = "prices", fallbackMethod = "unknown")
        @Transactional
        public int quote(String stubId, int amount) throws Exception {
            return amount * Stub.run(stubId);
        }

        public int unknown(Exception failure) {
            return -1;
        }

        @Idempotent(key = "#change")
        @CachePut(cacheNames = "prices", key = "#item")
        @Transactional
        public int change(String change, String item, int price) {
            return price;
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aRefusalIsNeitherRetriedNorCountedNorGivenToAFallback(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Prices prices = app.bean(Prices.class);
        Stub stub = Stub.plain();
        prices.quote(stub.id(), 10);

        assertThatThrownBy(() -> prices.quote(stub.id(), 20)).isInstanceOf(IdemException.KeyReused.class);

        assertThat(prices.quote(stub.id(), 10)).isEqualTo(10);
        assertThat(app.bean(RetryRegistry.class).retry("prices").getMetrics().getNumberOfFailedCallsWithRetryAttempt())
                .isZero();
        assertThat(app.bean(CircuitBreakerRegistry.class)
                        .circuitBreaker("prices")
                        .getMetrics()
                        .getNumberOfFailedCalls())
                .isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aReplayDoesNotPutItsOldResultOverANewerOne(Backend backend) {
        App app = APPS.on(backend);
        Prices prices = app.bean(Prices.class);
        prices.change("first", "book", 10);
        prices.change("second", "book", 20);

        assertThat(prices.change("first", "book", 10)).isEqualTo(10);

        assertThat(app.bean(CacheManager.class).getCache("prices").get("book", Integer.class))
                .isEqualTo(20);
    }
}
