package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.annotation.Retry;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Retry and circuit breaker advice on a guarded method, which must find each failed try rolled back. */
class RetryTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Orders.class, OrderHandlers.class, Fallbacks.class)
            .with("resilience4j")
            .set("resilience4j.retry.instances.orders.wait-duration", "1ms"));

    @EnableRetry(proxyTargetClass = true)
    static class Orders {
        private final Effects effects;

        Orders(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @Retryable(backoff = @Backoff(1))
        @Transactional
        public Effects.Done springRetry(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @Idempotent(key = "#stubId")
        @Retry(name = "orders")
        @Transactional
        public Effects.Done resilience4j(String stubId) throws Exception {
            return effects.make(stubId);
        }
    }

    @RestController
    static class OrderHandlers {
        private final Effects effects;

        OrderHandlers(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/spring-retry")
        @Idempotent
        @Retryable(backoff = @Backoff(1))
        @Transactional
        public Effects.Done springRetry(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/resilience4j")
        @Idempotent
        @Retry(name = "orders")
        @Transactional
        public Effects.Done resilience4j(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }
    }

    @RestController
    static class Fallbacks {
        private final Effects effects;

        Fallbacks(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @CircuitBreaker(name = "orders", fallbackMethod = "tryLater")
        @Transactional
        public String place(String stubId) throws Exception {
            effects.make(stubId);
            return "placed";
        }

        @PostMapping("/circuit-breaker")
        @Idempotent
        @CircuitBreaker(name = "orders", fallbackMethod = "tryLater")
        @Transactional
        public String handle(@RequestBody Effects.Job job) throws Exception {
            effects.make(job.stubId());
            return "placed";
        }

        public String tryLater(IllegalStateException failure) {
            return "try later";
        }
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, spring-retry", "POSTGRESQL, resilience4j", "REDIS, spring-retry", "REDIS, resilience4j"})
    void aServiceThatFailsTwiceKeepsOnlyTheRowOfItsThirdTry(Backend backend, String library) throws Exception {
        App app = APPS.on(backend);
        Orders orders = app.bean(Orders.class);
        Stub stub = failing(2);
        Callable<Effects.Done> order =
                () -> library.equals("spring-retry") ? orders.springRetry(stub.id()) : orders.resilience4j(stub.id());

        Effects.Done first = order.call();

        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(order.call()).isEqualTo(first);
        assertThat(stub.runs()).isEqualTo(3);
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, /spring-retry", "POSTGRESQL, /resilience4j", "REDIS, /spring-retry", "REDIS, /resilience4j"
    })
    void aHandlerThatFailsTwiceKeepsOnlyTheRowOfItsThirdTry(Backend backend, String path) {
        App app = APPS.on(backend);
        for (boolean token : List.of(false, true)) {
            Stub stub = failing(2);
            Http order = token ? app.post(path, stub).token(app.token("alice")) : app.keyed(path, stub);

            assertThat(order.send().outcome()).isEqualTo("200");

            assertThat(app.rows(stub)).isEqualTo(1);
            assertThat(order.send().outcome()).isEqualTo(token ? "409 duplicate" : "200 replayed");
            assertThat(stub.runs()).isEqualTo(3);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void whenEveryTryFailsNoRowStandsAndTheKeyIsFree(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Orders orders = app.bean(Orders.class);
        Stub stub = failing(3);

        assertThatThrownBy(() -> orders.springRetry(stub.id())).isInstanceOf(IllegalStateException.class);

        assertThat(app.rows(stub)).isZero();
        assertThat(orders.springRetry(stub.id()).run()).isEqualTo(4);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aServicesFallbackCommitsNothingAndIsNotStored(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Fallbacks orders = app.bean(Fallbacks.class);
        Stub stub = failing(1);

        assertThat(orders.place(stub.id())).isEqualTo("try later");
        assertThat(app.rows(stub)).isZero();

        assertThat(List.of(orders.place(stub.id()), orders.place(stub.id()))).containsOnly("placed");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aHandlersFallbackCommitsNothingAndIsNotStored(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = failing(1);
        Http order = app.keyed("/circuit-breaker", stub);

        assertThat(order.send()).hasToString("200 try later");
        assertThat(app.rows(stub)).isZero();

        assertThat(order.send()).hasToString("200 placed");
        assertThat(order.send()).hasToString("200 replayed placed");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    private static Stub failing(int times) {
        return Stub.of(run -> {
            if (run <= times) {
                throw new IllegalStateException("Try " + run + " fails");
            }
        });
    }
}
