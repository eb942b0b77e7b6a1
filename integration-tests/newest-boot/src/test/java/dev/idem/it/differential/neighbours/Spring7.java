package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.resilience.annotation.ConcurrencyLimit;
import org.springframework.resilience.annotation.EnableResilientMethods;
import org.springframework.resilience.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The retry and the concurrency limit of Spring Framework 7, whose advice is added to a finished proxy. */
@EnableResilientMethods(proxyTargetClass = true)
public class Spring7 extends Neighbour {

    @RestController
    public static class Handlers extends Spring7 {}

    @PostMapping("/spring7Retry")
    @Idempotent(key = KEY)
    @Retryable(maxRetries = 1, delay = 1)
    @Transactional
    public Receipt spring7Retry(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/spring7RetryWithoutTransaction")
    @Idempotent(key = KEY)
    @Retryable(maxRetries = 1, delay = 1)
    @Has(Trait.NO_TRANSACTION)
    public Receipt spring7RetryWithoutTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/spring7RetryWithLimitAndAspects")
    @Idempotent(key = KEY)
    @Retryable(maxRetries = 1, delay = 1)
    @ConcurrencyLimit(1)
    @Advised.High
    @Advised.Unordered
    @Transactional
    public Receipt spring7RetryWithLimitAndAspects(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
