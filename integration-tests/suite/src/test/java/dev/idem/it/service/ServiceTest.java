package dev.idem.it.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionTemplate;

class ServiceTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend ->
            backend.setup(Billing.class, Checkout.class, CallMonitor.class).withoutWeb());

    record Line(String sku, BigDecimal price, Instant at) {}

    record Payment(String stubId, long sentAt, Set<String> tags) {}

    static class Opaque {
        final Thread maker = Thread.currentThread();
    }

    static class Billing {
        private final Effects effects;

        Billing(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public Effects.Done pay(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @Idempotent(key = "#stubId")
        public int pay(String stubId, int amount) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        @Transactional(propagation = Propagation.REQUIRES_NEW)
        public Effects.Done payApart(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @Idempotent(
                key = "#payment.stubId",
                ignore = {"trace", "payment.sentAt"})
        public int settle(Payment payment, String trace) throws Exception {
            return Stub.run(payment.stubId());
        }

        @Idempotent(key = "#a + '-' + #b")
        public void joined(String a, String b) {}

        @Idempotent(from = Idempotent.From.ARGUMENTS)
        public void click(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public void nothing(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public String absent(String stubId) throws Exception {
            return Stub.run(stubId) == 1 ? null : "again";
        }

        @Idempotent(key = "#stubId")
        public boolean no(String stubId) throws Exception {
            return Stub.run(stubId) > 1;
        }

        @Idempotent(key = "#stubId + #size")
        public List<Line> lines(String stubId, int size) throws Exception {
            Stub.run(stubId);
            return Collections.nCopies(size, new Line("book", new BigDecimal("1.50"), Instant.now()));
        }

        @Idempotent(key = "#stubId")
        public Opaque opaque(String stubId) throws Exception {
            Stub.run(stubId);
            return new Opaque();
        }

        @Idempotent(key = "#stubId", name = "changing")
        public String before(String stubId) {
            return "text";
        }

        @Idempotent(key = "#stubId", name = "changing")
        public List<Line> after(String stubId) {
            throw new AssertionError("It ran again");
        }
    }

    static class Checkout {
        private final Billing billing;

        Checkout(Billing billing) {
            this.billing = billing;
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public int checkOut(String stubId, String inner) throws Exception {
            billing.pay(inner);
            billing.pay(inner);
            return Stub.run(stubId);
        }
    }

    @OnEachStore
    void everyKindOfResultIsReplayedEqualAndOfItsDeclaredType(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        Stub stub = Stub.plain();
        Stub absent = Stub.plain();
        Stub no = Stub.plain();
        List<Line> lines = billing.lines(stub.id(), 2);

        for (int i = 0; i < 2; i++) {
            billing.nothing(stub.id());
            assertThat(billing.absent(absent.id())).isNull();
            assertThat(billing.no(no.id())).isFalse();
            assertThat(billing.lines(stub.id(), 0)).isEmpty();
            assertThat(billing.lines(stub.id(), 2)).isEqualTo(lines).isNotEmpty();
        }
        assertThat(stub.runs()).isEqualTo(3);
    }

    @OnEachStore
    void aResultThatCannotBeStoredOrReadNeverCausesASecondRun(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        Stub stub = Stub.plain();

        assertThat(billing.opaque(stub.id())).isNotNull();
        billing.before(stub.id());

        assertThatThrownBy(() -> billing.opaque(stub.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThatThrownBy(() -> billing.after(stub.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThat(stub.runs()).isEqualTo(1);
    }

    @OnEachStore
    void anotherCallerGetsNoResultAndAnotherTenantRuns(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        String number = Stub.plain().id();
        Idem idem = APPS.on(backend).bean(Idem.class);
        Work<Effects.Done, Exception> pay = () -> billing.pay(number);
        Effects.Done hers = idem.runAs(new Caller("alice", "north"), pay);

        assertThatThrownBy(() -> idem.runAs(new Caller("bob", "north"), pay))
                .isInstanceOf(IdemException.Duplicate.class)
                .hasNoCause();
        assertThat(idem.runAs(new Caller("alice", "south"), pay).run()).isEqualTo(2);
        assertThat(idem.runAs(new Caller("alice", "north"), pay)).isEqualTo(hers);
    }

    @OnEachStore
    void aGuardedMethodMayCallAnotherEvenTwiceInOneTransaction(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Stub outer = Stub.plain();
        Stub inner = Stub.plain();

        app.bean(Checkout.class).checkOut(outer.id(), inner.id());
        app.bean(Checkout.class).checkOut(outer.id(), inner.id());

        assertThat(app.bean(Billing.class).pay(inner.id()).run()).isEqualTo(1);
        assertThat(List.of(outer.runs(), inner.runs(), app.rows(inner))).containsOnly(1);
    }

    @OnEachStore
    void aCallInATransactionThatLaterRollsBackRunsAgain(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Stub inner = Stub.plain();
        Stub outer = Stub.of(Stub.failingOnce(new IllegalStateException()));

        assertThatThrownBy(() -> app.bean(Checkout.class).checkOut(outer.id(), inner.id()))
                .isInstanceOf(IllegalStateException.class);

        assertThat(app.bean(Billing.class).pay(inner.id()).run()).isEqualTo(2);
        assertThat(app.rows(inner)).isEqualTo(1);
    }

    @OnEachStore
    void aCallThatASavepointUndidRunsAgain(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Billing billing = app.bean(Billing.class);
        Stub stub = Stub.plain();
        TransactionTemplate nested = app.transactions();
        nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);

        app.transactions()
                .executeWithoutResult(outer -> nested.executeWithoutResult(inner -> {
                    assertThat(catchThrowable(() -> billing.pay(stub.id()))).isNull();
                    inner.setRollbackOnly();
                }));

        assertThat(billing.pay(stub.id()).run()).isEqualTo(2);
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    void aTransactionOfItsOwnOutlivesTheCallersRollback(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Billing billing = app.bean(Billing.class);
        Stub stub = Stub.plain();

        app.transactions().executeWithoutResult(status -> {
            assertThat(catchThrowable(() -> billing.payApart(stub.id()))).isNull();
            status.setRollbackOnly();
        });

        assertThat(billing.payApart(stub.id()).run()).isEqualTo(1);
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    void racingCallsHaveOneEffectAndOneResult(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        Stub stub = Stub.of(CallMonitor.awaitingRepeatsOn(instances));

        List<Effects.Done> results =
                Race.of(30, i -> instances.get(i % 2).bean(Billing.class).pay(stub.id()));

        assertThat(instances.get(0).rows(stub)).isEqualTo(1);
        assertThat(results).containsOnly(results.get(0));
    }

    @Test
    void argumentsAreContentButForThoseIgnoredAndOverloadsNeverMeet() throws Exception {
        Billing billing = APPS.on(Backend.MEMORY).bean(Billing.class);
        String stubId = Stub.plain().id();

        assertThat(billing.settle(new Payment(stubId, 1, new LinkedHashSet<>(List.of("a", "b"))), "x"))
                .isEqualTo(1);
        assertThat(billing.settle(new Payment(stubId, 2, new LinkedHashSet<>(List.of("b", "a"))), "y"))
                .isEqualTo(1);
        assertThatThrownBy(() -> billing.settle(new Payment(stubId, 1, Set.of("c")), "x"))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThat(billing.pay(stubId).run()).isEqualTo(2);
        assertThat(billing.pay(stubId, 5)).isEqualTo(3);
        billing.click(stubId);
        assertThatThrownBy(() -> billing.click(stubId)).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aKeyWithANullOrBlankPartIsRefused() {
        Billing billing = APPS.on(Backend.MEMORY).bean(Billing.class);

        assertThatThrownBy(() -> billing.pay(" ")).isInstanceOf(IdemException.KeyMissing.class);
        assertThatThrownBy(() -> billing.settle(null, "x")).isInstanceOf(IdemException.KeyMissing.class);
        assertThatThrownBy(() -> billing.joined("a", null)).isInstanceOf(IdemException.KeyMissing.class);
    }

    @OnEachStore
    void theIdemBeanGuardsALambdaWithTheApplicationsTransactionsAndMapper(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Effects effects = app.bean(Effects.class);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        Callable<Effects.Done> call = () -> app.bean(Idem.class)
                .guard("lambda", stub.id())
                .content(Map.of("amount", 10))
                .effectsInTransactions()
                .call(Effects.Done.class, () -> effects.makeInTransaction(stub.id()));

        assertThatThrownBy(call::call).isInstanceOf(IllegalStateException.class);

        assertThat(call.call()).isEqualTo(call.call());
        assertThat(app.rows(stub)).isEqualTo(1);
    }
}
