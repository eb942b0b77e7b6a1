package dev.idem.it.transactions;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.resilience.annotation.EnableResilientMethods;
import org.springframework.resilience.annotation.Retryable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Retries by Spring 7 itself, which puts its advice before all other advice. */
class FrameworkRetryWithoutTransactionTest extends RetryWithoutTransactionCases {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(RetryingOrders.class));

    @RestController
    @EnableResilientMethods(proxyTargetClass = true)
    static class RetryingOrders extends Orders {
        @PostMapping("/orders")
        @Idempotent
        @Retryable(delay = 1)
        public Effects.Done handle(@RequestBody Effects.Job job) throws Exception {
            return super.place(job.stubId());
        }

        @Override
        @Idempotent(key = "#stubId")
        @Retryable(delay = 1)
        public Effects.Done place(String stubId) throws Exception {
            return super.place(stubId);
        }
    }

    @Override
    App app(Backend backend) {
        return APPS.on(backend);
    }
}
