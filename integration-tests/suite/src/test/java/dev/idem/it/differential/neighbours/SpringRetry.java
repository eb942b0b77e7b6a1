package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Methods that spring-retry tries twice. */
@EnableRetry(proxyTargetClass = true)
public class SpringRetry extends Neighbour {

    @RestController
    public static class Handlers extends SpringRetry {}

    @PostMapping("/springRetry")
    @Idempotent(key = KEY)
    @Retryable(maxAttempts = 2, backoff = @Backoff(delay = 1))
    @Transactional
    public Receipt springRetry(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/springRetryWithoutTransaction")
    @Idempotent(key = KEY)
    @Retryable(maxAttempts = 2, backoff = @Backoff(delay = 1))
    @Has(Trait.NO_TRANSACTION)
    public Receipt springRetryWithoutTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/springRetryOverTransactions")
    @Idempotent(key = KEY, effects = Idempotent.Effects.TRANSACTIONS)
    @Has(Trait.EFFECTS_IN_TRANSACTIONS)
    @Retryable(maxAttempts = 2, backoff = @Backoff(delay = 1))
    public Receipt springRetryOverTransactions(@RequestBody Order order) {
        return inner.inTemplate(() -> work.run(order));
    }
}
