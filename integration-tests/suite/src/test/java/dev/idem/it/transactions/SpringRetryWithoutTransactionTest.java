package dev.idem.it.transactions;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Retries by spring-retry, with an order that puts its advice before most other advice. */
class SpringRetryWithoutTransactionTest extends RetryWithoutTransactionCases {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(RetryingOrders.class));

    @RestController
    @EnableRetry(proxyTargetClass = true, order = 0)
    static class RetryingOrders extends Orders {
        @PostMapping("/orders")
        @Idempotent
        @Retryable(backoff = @Backoff(1))
        public Effects.Done handle(@RequestBody Effects.Job job) throws Exception {
            return super.place(job.stubId());
        }

        @Override
        @Idempotent(key = "#stubId")
        @Retryable(backoff = @Backoff(1))
        public Effects.Done place(String stubId) throws Exception {
            return super.place(stubId);
        }
    }

    @Override
    App app(Backend backend) {
        return APPS.on(backend);
    }
}
