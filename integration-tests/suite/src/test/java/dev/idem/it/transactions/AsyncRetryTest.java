package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.annotation.Retry;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.annotation.Order;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Retries and fallbacks on methods whose results come later. */
class AsyncRetryTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Gateway.class)
            .withoutWeb()
            .with("resilience4j")
            .set("resilience4j.retry.instances.gateway.wait-duration", "1ms"));

    static class Gateway {
        @Idempotent(key = "#stubId")
        @Retry(name = "gateway")
        public CompletableFuture<Integer> retried(String stubId) {
            return Mono.fromCallable(() -> Stub.run(stubId))
                    .subscribeOn(Schedulers.boundedElastic())
                    .toFuture();
        }

        @Idempotent(key = "#stubId")
        @CircuitBreaker(name = "failing", fallbackMethod = "unknown")
        public CompletableFuture<Integer> withFallback(String stubId) {
            return retried(stubId);
        }

        @Idempotent(key = "#stubId")
        @CircuitBreaker(name = "open", fallbackMethod = "unknown")
        public CompletableFuture<Integer> behindOpenBreaker(String stubId) {
            return retried(stubId);
        }

        public CompletableFuture<Integer> unknown(Exception failure) {
            return CompletableFuture.completedFuture(-1);
        }
    }

    @Aspect
    @Order(0)
    static class Between {
        @Around("execution(* retried(..))")
        Object pass(ProceedingJoinPoint call) throws Throwable {
            return call.proceed();
        }
    }

    @Test
    void aFutureIsRetriedUnderOneKey() {
        Gateway gateway = APPS.on(Backend.REDIS).bean(Gateway.class);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

        assertThat(List.of(
                        gateway.retried(stub.id()).join(),
                        gateway.retried(stub.id()).join()))
                .containsOnly(2);
    }

    @Test
    void aFallbackDoesNotPassForTheResultOfAFailedFuture() {
        Gateway gateway = APPS.on(Backend.REDIS).bean(Gateway.class);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

        assertThat(gateway.withFallback(stub.id()).join()).isEqualTo(-1);

        assertThatThrownBy(() -> gateway.withFallback(stub.id()).join())
                .hasCauseInstanceOf(IdemException.OutcomeUnknown.class);
    }

    @Test
    void aKeyWhoseMethodAnOpenBreakerNeverCalledIsFree() {
        App app = APPS.on(Backend.REDIS);
        Gateway gateway = app.bean(Gateway.class);
        var breaker = app.bean(CircuitBreakerRegistry.class).circuitBreaker("open");
        Stub stub = Stub.plain();

        breaker.transitionToForcedOpenState();
        assertThat(gateway.behindOpenBreaker(stub.id()).join()).isEqualTo(-1);

        breaker.transitionToClosedState();
        assertThat(gateway.behindOpenBreaker(stub.id()).join()).isEqualTo(1);
    }

    @Test
    void theGuardGoesOutsideARetryOfHighOrder() {
        try (App app = withRetryOfHighOrder().start()) {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

            assertThat(app.bean(Gateway.class).retried(stub.id()).join()).isEqualTo(2);
        }
    }

    @Test
    void aRetryOutsideAnAspectStopsTheStartUp() {
        assertThat(withRetryOfHighOrder().add(Between.class).startupFailure())
                .hasMessageContaining("its retry stands outside");
    }

    private static Setup withRetryOfHighOrder() {
        return Backend.MEMORY
                .setup(Gateway.class)
                .withoutWeb()
                .with("resilience4j")
                .set("resilience4j.retry.retry-aspect-order", -1)
                .set("resilience4j.retry.instances.gateway.wait-duration", "1ms");
    }
}
