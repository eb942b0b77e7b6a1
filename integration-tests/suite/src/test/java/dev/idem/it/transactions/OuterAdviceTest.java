package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.annotation.Order;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The application's aspects keep their places around the transaction of a guarded method. */
class OuterAdviceTest {
    private static final ThreadLocal<String> TENANT = new ThreadLocal<>();

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Orders.class, Outside.class, Inside.class)
            .with("actuator")
            .set("management.endpoints.web.exposure.include", "idem"));

    @Retention(RetentionPolicy.RUNTIME)
    @interface ForTenant {}

    @Retention(RetentionPolicy.RUNTIME)
    @interface Signed {}

    @Retention(RetentionPolicy.RUNTIME)
    @interface FailingAfterwards {}

    @Retention(RetentionPolicy.RUNTIME)
    @interface Audited {}

    @Aspect
    @Order(0)
    static class Outside {
        @Around("@annotation(dev.idem.it.transactions.OuterAdviceTest.ForTenant)")
        Object setTenant(ProceedingJoinPoint call) throws Throwable {
            TENANT.set("acme");
            try {
                return call.proceed();
            } finally {
                TENANT.remove();
            }
        }

        @Around("@annotation(dev.idem.it.transactions.OuterAdviceTest.Signed)")
        Object sign(ProceedingJoinPoint call) throws Throwable {
            return call.proceed() + " signed " + UUID.randomUUID();
        }

        @Around("@annotation(dev.idem.it.transactions.OuterAdviceTest.FailingAfterwards)")
        Object fail(ProceedingJoinPoint call) throws Throwable {
            call.proceed();
            throw new IllegalStateException("The aspect fails after the commit");
        }
    }

    /** An aspect with no order stands inside the transaction. */
    @Aspect
    static class Inside {
        final List<Boolean> inTransaction = new CopyOnWriteArrayList<>();

        @Around("@annotation(dev.idem.it.transactions.OuterAdviceTest.Audited)")
        Object audit(ProceedingJoinPoint call) throws Throwable {
            inTransaction.add(TransactionSynchronizationManager.isActualTransactionActive());
            return call.proceed();
        }
    }

    @RestController
    static class Orders {
        private final Effects effects;

        Orders(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/for-tenant")
        @Idempotent
        @ForTenant
        @Transactional
        public Effects.Done forTenant(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @Idempotent(key = "#stubId")
        @ForTenant
        @Audited
        @Transactional
        public Effects.Done place(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @PostMapping("/signed")
        @Idempotent
        @Signed
        @Transactional
        public String signed(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId()).id();
        }

        @PostMapping("/failing-afterwards")
        @Idempotent
        @FailingAfterwards
        @Transactional
        public Effects.Done failingAfterwards(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/audited")
        @Idempotent
        @Audited
        @Transactional
        public Effects.Done audited(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void anAfterCommitHookSeesTheTenantThatAnOuterAspectSet(Backend backend) throws Exception {
        App app = APPS.on(backend);
        List<String> seen = new CopyOnWriteArrayList<>();
        Stub.Behaviour hook =
                run -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void afterCommit() {
                        seen.add(TENANT.get());
                    }
                });

        app.keyed("/for-tenant", Stub.of(hook)).send();
        app.bean(Orders.class).place(Stub.of(hook).id());

        assertThat(seen).containsExactly("acme", "acme");
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void theReplayIsTheResponseAsOuterAdviceChangedIt(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        Http order = app.keyed("/signed", stub);

        String first = order.send().body();

        assertThat(first).contains(" signed ");
        assertThat(order.send()).hasToString("200 replayed " + first);
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void outerAdviceThatFailsAfterTheCommitUndoesNothingAndFreesNothing(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        Http order = app.keyed("/failing-afterwards", stub);

        assertThat(order.send().status()).isEqualTo(500);
        assertThat(app.rows(stub)).isEqualTo(1);

        assertThat(order.send().outcome()).isIn("500 replayed", "409 duplicate");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void adviceInsideTheTransactionDoesNotRunForARepeat(Backend backend) throws Exception {
        App app = APPS.on(backend);
        List<Boolean> audits = app.bean(Inside.class).inTransaction;
        audits.clear();
        Stub stub = Stub.plain();

        for (int i = 0; i < 2; i++) {
            assertThat(app.keyed("/audited", stub).send().status()).isEqualTo(200);
            app.bean(Orders.class).place(stub.id());
        }

        assertThat(audits).containsExactly(true, true);
    }

    @Test
    void theActuatorSaysWhetherAResponseCommitsWithTheRows() {
        String report = Http.get(APPS.on(Backend.POSTGRESQL).port(), "/actuator/idem")
                .send()
                .body();

        assertThat(report)
                .containsPattern("POST /signed[^}]*exactly-once[^}]*\"after-the-commit\"")
                .containsPattern("POST /audited[^}]*exactly-once[^}]*\"with-the-rows\"");
    }
}
