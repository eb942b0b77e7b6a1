package dev.idem.it.transactions;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.resilience.annotation.EnableResilientMethods;
import org.springframework.resilience.annotation.Retryable;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Contention under the retry advice that Spring 7 has built in. */
class FrameworkRetryContentionTest extends ContentionCases {

    @RegisterExtension
    static final Apps APPS = appsWith(RetryingBank.class);

    @RestController
    @EnableResilientMethods(proxyTargetClass = true)
    static class RetryingBank extends Bank {
        @Override
        @Idempotent(key = "#stubId")
        @Retryable(includes = ConcurrencyFailureException.class, maxRetries = TRIES, delay = 15, jitter = 14)
        @Transactional
        public int deposit(String stubId, String account) throws Exception {
            return super.deposit(stubId, account);
        }

        @Override
        @Idempotent(key = "#stubId")
        @Retryable(includes = ConcurrencyFailureException.class, maxRetries = TRIES, delay = 15, jitter = 14)
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int takeNextNumber(String stubId, String queue) throws Exception {
            return super.takeNextNumber(stubId, queue);
        }

        @PostMapping("/accounts/{account}")
        @Idempotent
        @Retryable(includes = ConcurrencyFailureException.class, maxRetries = TRIES, delay = 15, jitter = 14)
        @Transactional
        public int handleDeposit(@RequestBody Effects.Job job, @PathVariable String account) throws Exception {
            return super.deposit(job.stubId(), account);
        }

        @PostMapping("/queues/{queue}")
        @Idempotent
        @Retryable(includes = ConcurrencyFailureException.class, maxRetries = TRIES, delay = 15, jitter = 14)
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
