package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker;
import io.github.resilience4j.retry.annotation.Retry;
import jakarta.validation.ConstraintViolationException;
import jakarta.validation.Valid;
import jakarta.validation.constraints.AssertTrue;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.aop.framework.AopContext;
import org.springframework.context.annotation.EnableAspectJAutoProxy;
import org.springframework.http.HttpStatus;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.security.access.AccessDeniedException;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.annotation.Validated;
import org.springframework.web.bind.annotation.ResponseStatus;

/** Steps and resumed calls, on methods that have other advice too. */
@Timeout(60)
class StepsAmongAdviceTest {
    @RegisterExtension
    static final Apps APPS = new Apps(
            backend -> backend.setup(Advised.class, Retried.class, Checked.class, Transactions.class, Client.class)
                    .with("resilience4j")
                    .set("resilience4j.retry.instances.gateway.wait-duration", "1ms"));

    @ResponseStatus(HttpStatus.PAYMENT_REQUIRED)
    static class Declined extends RuntimeException {}

    @EnableAsync
    @EnableMethodSecurity
    @EnableAspectJAutoProxy(exposeProxy = true)
    static class Advised {
        private final Effects effects;

        Advised(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#id", effects = STEPS)
        @Retry(name = "gateway")
        public String retried(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(name = "breaker", key = "#id", effects = STEPS, resumeWithin = "1h")
        @CircuitBreaker(name = "gateway", fallbackMethod = "later")
        public String behindBreaker(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        public String later(String id, Exception failure) {
            return "later";
        }

        @Idempotent(name = "secured", key = "#id", effects = STEPS, resumeWithin = "1h")
        @PreAuthorize("hasAuthority('BUYER')")
        public String secured(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(name = "async", key = "#id", effects = STEPS, resumeWithin = "1h")
        @Async
        public void async(String id) throws Exception {
            Purchase.run(id, effects);
        }

        @Idempotent(name = "locked", key = "#id", effects = STEPS, resumeWithin = "1h")
        @DistributedLock(name = "cart", key = "#id")
        public String locked(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(name = "through-proxy", key = "#id", effects = STEPS, resumeWithin = "1h")
        public String throughOwnProxy(String id) throws Exception {
            return ((Advised) AopContext.currentProxy()).purchase(id);
        }

        public String purchase(String id) throws Exception {
            return Purchase.run(id, effects);
        }
    }

    @EnableRetry(proxyTargetClass = true)
    static class Retried {
        private final Effects effects;

        Retried(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#id", effects = STEPS)
        @Retryable(backoff = @Backoff(delay = 1))
        public String retried(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(key = "#id", effects = STEPS)
        @Retryable(backoff = @Backoff(delay = 1))
        public int printOnce(String id) throws Exception {
            return Steps.current().once("print", Integer.class, () -> Stub.run(id));
        }
    }

    /** It is valid for as long as it is not withdrawn, as a date is until it has passed. */
    record Offer(String id) {
        static final Set<String> WITHDRAWN = ConcurrentHashMap.newKeySet();

        @AssertTrue(message = "was withdrawn")
        boolean isOpen() {
            return !WITHDRAWN.contains(id);
        }
    }

    @Validated
    static class Checked {
        private final Effects effects;

        Checked(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "validated", key = "#offer.id", effects = STEPS, resumeWithin = "1h")
        public String accept(@Valid Offer offer) throws Exception {
            return Purchase.run(offer.id(), effects);
        }
    }

    /** With transaction advice the key is claimed further in, so retries and breakers stand outside the guard. */
    @Transactional
    static class Transactions {
        private final Effects effects;

        Transactions(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "unsupported", key = "#id", effects = STEPS, resumeWithin = "1h")
        @Transactional(propagation = Propagation.NOT_SUPPORTED)
        public String pay(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(key = "#id", effects = STEPS)
        @Transactional(propagation = Propagation.NOT_SUPPORTED)
        @Retry(name = "gateway")
        public String retried(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(key = "#id", effects = STEPS)
        @Transactional(propagation = Propagation.NOT_SUPPORTED)
        public void readAndSend(String id) throws Exception {
            effects.count(id);
            Steps.current().remote("send", key -> Stub.run(id));
            effects.count(id);
        }
    }

    static class Client {
        private final Advised service;

        Client(Advised service) {
            this.service = service;
        }

        @Retryable(backoff = @Backoff(delay = 1))
        public String retried(String id) throws Exception {
            return service.throughOwnProxy(id);
        }

        @CircuitBreaker(name = "client", fallbackMethod = "later")
        public String behindBreaker(String id) throws Exception {
            return service.locked(id);
        }

        public String later(String id, IdemException.InProgress goesOn) {
            return "later";
        }
    }

    interface Payment {
        String make(String id) throws Exception;
    }

    private final App app = APPS.on(Backend.H2);
    private final Advised advised = app.bean(Advised.class);
    private final Purchase purchase = Purchase.whoseFirstAnswerIsLost();

    private List<Payment> retriedMethods() {
        return List.of(app.bean(Retried.class)::retried, advised::retried, app.bean(Transactions.class)::retried);
    }

    private void assertGoesOn(Payment payment) {
        assertThatThrownBy(() -> payment.make(purchase.id()))
                .isInstanceOf(IdemException.InProgress.class)
                .hasCauseInstanceOf(SocketTimeoutException.class);
    }

    private void assertIsResumed() {
        purchase.hurry(app);
        purchase.assertFinishedOnce(app);
    }

    @Test
    void aRetryInsideOrOutsideTheGuardGoesOnFromTheOpenStep() throws Exception {
        List<Payment> payments = new ArrayList<>(retriedMethods());
        payments.add(app.bean(Client.class)::retried);
        for (Payment payment : payments) {
            Purchase each = Purchase.whoseFirstAnswerIsLost();

            assertThat(List.of(payment.make(each.id()), payment.make(each.id())))
                    .containsOnly("paid");

            each.assertFinishedOnce(app);
            assertThat(each.keys).hasSize(2);
        }
    }

    @Test
    void aRetryAfterAFinalFailureMeetsThatFailureAndLeavesNoDoubt() {
        for (Payment payment : retriedMethods()) {
            Purchase each = Purchase.whoseGateway(Stub.failingOnce(new Declined()));

            assertThatThrownBy(() -> payment.make(each.id())).isInstanceOf(Declined.class);

            assertThat(each.keys).hasSize(1);
            assertThat(each.unfinished(app)).isEmpty();
        }
    }

    @Test
    void aRetryDoesNotRunAOnceStepAgain() {
        Stub printer = Stub.of(Stub.failingOnce(new SocketTimeoutException()));

        assertThatThrownBy(() -> app.bean(Retried.class).printOnce(printer.id()))
                .isInstanceOf(IdemException.OutcomeUnknown.class);

        assertThat(printer.runs()).isEqualTo(1);
    }

    @Test
    void neitherAFallbackNorAnOpenBreakerEndsTheOperation() throws Exception {
        var breaker = app.bean(CircuitBreakerRegistry.class).circuitBreaker("gateway");
        Purchase each = Purchase.whoseGateway(run -> {
            if (run == 1) {
                breaker.transitionToForcedOpenState();
                throw new SocketTimeoutException();
            }
        });
        try {
            assertThat(advised.behindBreaker(each.id())).isEqualTo("later");
            each.hurry(app);
            await().until(() -> each.unfinished(app)
                    .filter(found -> found.tries() > 1 && !found.isRunning())
                    .isPresent());
            assertThat(each.keys).hasSize(1);
        } finally {
            breaker.transitionToClosedState();
        }
        each.hurry(app);

        each.assertFinishedOnce(app);
        assertThat(advised.behindBreaker(each.id())).isEqualTo("paid");
    }

    @Test
    void aFallbackThatAnswersAFinalFailureLeavesNothingUnfinished() throws Exception {
        Purchase each = Purchase.whoseGateway(Stub.failingOnce(new Declined()));

        assertThat(advised.behindBreaker(each.id())).isEqualTo("later");

        assertThat(each.unfinished(app)).isEmpty();
        assertThatThrownBy(() -> advised.behindBreaker(each.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThat(each.keys).hasSize(1);
    }

    @Test
    void aCallersFallbackIsToldThatTheWorkGoesOn() throws Exception {
        assertThat(app.bean(Client.class).behindBreaker(purchase.id())).isEqualTo("later");

        assertIsResumed();
    }

    @Test
    void methodSecurityChecksEachCallerAndNoResumedCall() {
        Purchase denied = Purchase.whoseFirstAnswerIsLost();
        try {
            SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("eve", "", "VISITOR"));
            assertThatThrownBy(() -> advised.secured(denied.id())).isInstanceOf(AccessDeniedException.class);
            SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("alice", "", "BUYER"));
            assertGoesOn(advised::secured);
        } finally {
            SecurityContextHolder.clearContext();
        }

        assertIsResumed();
        assertThat(denied.unfinished(app)).isEmpty();
        assertThat(denied.order.runs()).isZero();
    }

    @Test
    void anAsyncMethodIsResumedOnIdemsOwnThread() throws Exception {
        List<String> threads = new CopyOnWriteArrayList<>();
        Purchase each = Purchase.whoseGateway(run -> {
            threads.add(Thread.currentThread().getName());
            Stub.failingOnce(new SocketTimeoutException()).run(run);
        });

        advised.async(each.id());

        each.assertFinishedOnce(app);
        assertThat(threads).map(name -> name.startsWith("idem")).containsExactly(false, true);
    }

    @Test
    void aResumedCallWaitsForItsLock() {
        assertGoesOn(advised::locked);

        app.bean(Idem.class).lock("cart", purchase.id()).run(() -> {
            purchase.hurry(app);
            awaitLastError("holds the lock");
            assertThat(purchase.keys).hasSize(1);
        });

        assertIsResumed();
    }

    @Test
    void aResumedCallIsValidatedAndTheOperatorSeesWhyItFails() {
        Payment accept = id -> app.bean(Checked.class).accept(new Offer(id));
        Offer.WITHDRAWN.add(purchase.id());
        assertThatThrownBy(() -> accept.make(purchase.id())).isInstanceOf(ConstraintViolationException.class);
        assertThat(purchase.unfinished(app)).isEmpty();
        Offer.WITHDRAWN.remove(purchase.id());
        assertGoesOn(accept);

        Offer.WITHDRAWN.add(purchase.id());
        purchase.hurry(app);
        awaitLastError("was withdrawn");
        Offer.WITHDRAWN.remove(purchase.id());

        assertIsResumed();
    }

    @Test
    void aResumedCallFindsItsProxyWhereThatIsExposed() {
        assertGoesOn(advised::throughOwnProxy);

        assertIsResumed();
    }

    @Test
    void stepsThatLeaveTheCallersTransactionAsideOutlastItsRollback() {
        app.transactions().executeWithoutResult(status -> {
            assertGoesOn(app.bean(Transactions.class)::pay);
            status.setRollbackOnly();
        });

        assertIsResumed();
    }

    @Test
    void aReadUnderNotSupportedHoldsNoConnectionThroughARemoteStep() throws Exception {
        var pool = app.bean(HikariDataSource.class).getHikariPoolMXBean();
        Stub receiver =
                Stub.of(run -> await().atMost(Duration.ofSeconds(3)).until(() -> pool.getActiveConnections() == 0));

        app.bean(Transactions.class).readAndSend(receiver.id());

        assertThat(receiver.runs()).isEqualTo(1);
    }

    private void awaitLastError(String text) {
        await().untilAsserted(() -> assertThat(
                        purchase.unfinished(app).orElseThrow().lastError().orElseThrow())
                .contains(text));
    }
}
