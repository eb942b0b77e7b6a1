package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import io.github.resilience4j.bulkhead.annotation.Bulkhead;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.annotation.Retry;
import java.io.IOException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Resilience4j's aspects, with the settings that {@code differential.properties} gives them. */
public class Resilience4j extends Neighbour {

    public static final String FALLBACK = "fallback";

    @RestController
    public static class Handlers extends Resilience4j {}

    @PostMapping("/resilience4jRetry")
    @Idempotent(key = KEY)
    @Retry(name = "orders")
    @Transactional
    public Receipt resilience4jRetry(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/circuitBreakerWithFallback")
    @Idempotent(key = KEY)
    @CircuitBreaker(name = "orders", fallbackMethod = "fallback")
    @Transactional
    public Receipt circuitBreakerWithFallback(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/retryOverBreakerAndBulkhead")
    @Idempotent(key = KEY)
    @Retry(name = "orders", fallbackMethod = "fallback")
    @CircuitBreaker(name = "orders")
    @Bulkhead(name = "orders")
    @Transactional
    public Receipt retryOverBreakerAndBulkhead(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    public Receipt fallback(Order order, Exception failure) {
        Call.record(FALLBACK + " gets " + Call.describe(failure));
        return new Receipt("try again later");
    }
}
