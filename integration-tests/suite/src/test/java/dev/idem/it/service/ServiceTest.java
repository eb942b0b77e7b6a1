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
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Scene;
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
    static final Apps APPS =
            new Apps(backend -> backend.setup(Billing.class, Checkout.class).withoutWeb());

    record Line(String sku, BigDecimal price, Instant at) {}

    record Payment(String scene, long sentAt, Set<String> tags) {}

    static class Opaque {}

    static class Billing {
        private final Effects effects;

        Billing(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#scene")
        @Transactional
        public Effects.Done pay(String scene) throws Exception {
            return effects.make(scene);
        }

        @Idempotent(key = "#scene")
        public int pay(String scene, int amount) throws Exception {
            return Scene.play(scene);
        }

        @Idempotent(key = "#scene")
        @Transactional(propagation = Propagation.REQUIRES_NEW)
        public Effects.Done payApart(String scene) throws Exception {
            return effects.make(scene);
        }

        @Idempotent(
                key = "#payment.scene",
                ignore = {"trace", "payment.sentAt"})
        public int settle(Payment payment, String trace) throws Exception {
            return Scene.play(payment.scene());
        }

        @Idempotent(key = "#a + '-' + #b")
        public void joined(String a, String b) {}

        @Idempotent(from = Idempotent.From.ARGUMENTS)
        public void click(String scene) throws Exception {
            Scene.play(scene);
        }

        @Idempotent(key = "#scene")
        public void nothing(String scene) throws Exception {
            Scene.play(scene);
        }

        @Idempotent(key = "#scene")
        public String absent(String scene) throws Exception {
            return Scene.play(scene) == 1 ? null : "again";
        }

        @Idempotent(key = "#scene")
        public boolean no(String scene) throws Exception {
            return Scene.play(scene) > 1;
        }

        @Idempotent(key = "#scene + #size")
        public List<Line> lines(String scene, int size) throws Exception {
            Scene.play(scene);
            return Collections.nCopies(size, new Line("book", new BigDecimal("1.50"), Instant.now()));
        }

        @Idempotent(key = "#scene")
        public Opaque opaque(String scene) throws Exception {
            Scene.play(scene);
            return new Opaque();
        }

        @Idempotent(key = "#scene", name = "changing")
        public String before(String scene) {
            return "text";
        }

        @Idempotent(key = "#scene", name = "changing")
        public List<Line> after(String scene) {
            throw new AssertionError("It ran again");
        }
    }

    static class Checkout {
        private final Billing billing;

        Checkout(Billing billing) {
            this.billing = billing;
        }

        @Idempotent(key = "#scene")
        @Transactional
        public int checkOut(String scene, String inner) throws Exception {
            billing.pay(inner);
            billing.pay(inner);
            return Scene.play(scene);
        }
    }

    @OnEachStore
    void everyKindOfResultIsReplayedEqualAndOfItsDeclaredType(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        Scene scene = Scene.plain();
        Scene absent = Scene.plain();
        Scene no = Scene.plain();
        List<Line> lines = billing.lines(scene.id(), 2);

        for (int i = 0; i < 2; i++) {
            billing.nothing(scene.id());
            assertThat(billing.absent(absent.id())).isNull();
            assertThat(billing.no(no.id())).isFalse();
            assertThat(billing.lines(scene.id(), 0)).isEmpty();
            assertThat(billing.lines(scene.id(), 2)).isEqualTo(lines).isNotEmpty();
        }
        assertThat(scene.runs()).isEqualTo(3);
    }

    @OnEachStore
    void aResultThatCannotBeStoredOrReadNeverCausesASecondRun(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        Scene scene = Scene.plain();

        assertThat(billing.opaque(scene.id())).isNotNull();
        billing.before(scene.id());

        assertThatThrownBy(() -> billing.opaque(scene.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThatThrownBy(() -> billing.after(scene.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThat(scene.runs()).isEqualTo(1);
    }

    @OnEachStore
    void anotherCallerGetsNoResultAndAnotherTenantRuns(Backend backend) throws Exception {
        Billing billing = APPS.on(backend).bean(Billing.class);
        String number = Scene.plain().id();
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
        Scene outer = Scene.plain();
        Scene inner = Scene.plain();

        app.bean(Checkout.class).checkOut(outer.id(), inner.id());
        app.bean(Checkout.class).checkOut(outer.id(), inner.id());

        assertThat(app.bean(Billing.class).pay(inner.id()).run()).isEqualTo(1);
        assertThat(List.of(outer.runs(), inner.runs(), app.rows(inner))).containsOnly(1);
    }

    @OnEachStore
    void aCallInATransactionThatLaterRollsBackRunsAgain(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Scene inner = Scene.plain();
        Scene outer = Scene.of(Scene.failingOnce(new IllegalStateException()));

        assertThatThrownBy(() -> app.bean(Checkout.class).checkOut(outer.id(), inner.id()))
                .isInstanceOf(IllegalStateException.class);

        assertThat(app.bean(Billing.class).pay(inner.id()).run()).isEqualTo(2);
        assertThat(app.rows(inner)).isEqualTo(1);
    }

    @OnEachStore
    void aCallThatASavepointUndidRunsAgain(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Billing billing = app.bean(Billing.class);
        Scene scene = Scene.plain();
        TransactionTemplate nested = app.transactions();
        nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);

        app.transactions()
                .executeWithoutResult(outer -> nested.executeWithoutResult(inner -> {
                    assertThat(catchThrowable(() -> billing.pay(scene.id()))).isNull();
                    inner.setRollbackOnly();
                }));

        assertThat(billing.pay(scene.id()).run()).isEqualTo(2);
        assertThat(app.rows(scene)).isEqualTo(1);
    }

    @OnEachStore
    void aTransactionOfItsOwnOutlivesTheCallersRollback(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Billing billing = app.bean(Billing.class);
        Scene scene = Scene.plain();

        app.transactions().executeWithoutResult(status -> {
            assertThat(catchThrowable(() -> billing.payApart(scene.id()))).isNull();
            status.setRollbackOnly();
        });

        assertThat(billing.payApart(scene.id()).run()).isEqualTo(1);
        assertThat(app.rows(scene)).isEqualTo(1);
    }

    @OnEachStore
    void racingCallsHaveOneEffectAndOneResult(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        Scene scene = Scene.of(run -> Thread.sleep(50));

        List<Effects.Done> results =
                Race.of(30, i -> instances.get(i % 2).bean(Billing.class).pay(scene.id()));

        assertThat(instances.get(0).rows(scene)).isEqualTo(1);
        assertThat(results).containsOnly(results.get(0));
    }

    @Test
    void argumentsAreContentButForThoseIgnoredAndOverloadsNeverMeet() throws Exception {
        Billing billing = APPS.on(Backend.MEMORY).bean(Billing.class);
        String scene = Scene.plain().id();

        assertThat(billing.settle(new Payment(scene, 1, new LinkedHashSet<>(List.of("a", "b"))), "x"))
                .isEqualTo(1);
        assertThat(billing.settle(new Payment(scene, 2, new LinkedHashSet<>(List.of("b", "a"))), "y"))
                .isEqualTo(1);
        assertThatThrownBy(() -> billing.settle(new Payment(scene, 1, Set.of("c")), "x"))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThat(billing.pay(scene).run()).isEqualTo(2);
        assertThat(billing.pay(scene, 5)).isEqualTo(3);
        billing.click(scene);
        assertThatThrownBy(() -> billing.click(scene)).isInstanceOf(IdemException.Duplicate.class);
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
        Scene scene = Scene.of(Scene.failingOnce(new IllegalStateException()));
        Callable<Effects.Done> call = () -> app.bean(Idem.class)
                .guard("lambda", scene.id())
                .content(Map.of("amount", 10))
                .effectsInTransactions()
                .call(Effects.Done.class, () -> effects.makeInTransaction(scene.id()));

        assertThatThrownBy(call::call).isInstanceOf(IllegalStateException.class);

        assertThat(call.call()).isEqualTo(call.call());
        assertThat(app.rows(scene)).isEqualTo(1);
    }
}
