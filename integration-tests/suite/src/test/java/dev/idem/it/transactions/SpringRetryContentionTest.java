package dev.idem.it.transactions;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Contention under spring-retry. */
class SpringRetryContentionTest extends ContentionCases {

    @RegisterExtension
    static final Apps APPS = appsWith(RetryingBank.class);

    @RestController
    @EnableRetry(proxyTargetClass = true)
    static class RetryingBank extends Bank {
        @Override
        @Idempotent(key = "#stubId")
        @Retryable(
                retryFor = ConcurrencyFailureException.class,
                maxAttempts = TRIES,
                backoff = @Backoff(delay = 1, maxDelay = 30))
        @Transactional
        public int deposit(String stubId, String account) throws Exception {
            return super.deposit(stubId, account);
        }

        @Override
        @Idempotent(key = "#stubId")
        @Retryable(
                retryFor = ConcurrencyFailureException.class,
                maxAttempts = TRIES,
                backoff = @Backoff(delay = 1, maxDelay = 30))
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int takeNextNumber(String stubId, String queue) throws Exception {
            return super.takeNextNumber(stubId, queue);
        }

        @PostMapping("/accounts/{account}")
        @Idempotent
        @Retryable(
                retryFor = ConcurrencyFailureException.class,
                maxAttempts = TRIES,
                backoff = @Backoff(delay = 1, maxDelay = 30))
        @Transactional
        public int handleDeposit(@RequestBody Effects.Job job, @PathVariable String account) throws Exception {
            return super.deposit(job.stubId(), account);
        }

        @PostMapping("/queues/{queue}")
        @Idempotent
        @Retryable(
                retryFor = ConcurrencyFailureException.class,
                maxAttempts = TRIES,
                backoff = @Backoff(delay = 1, maxDelay = 30))
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int handleNextNumber(@RequestBody Effects.Job job, @PathVariable String queue) throws Exception {
            return super.takeNextNumber(job.stubId(), queue);
        }
    }

    @Override
    App app(Backend backend) {
        return APPS.on(backend);
    }
}
