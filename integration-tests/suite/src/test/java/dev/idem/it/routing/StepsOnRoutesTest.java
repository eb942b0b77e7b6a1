package dev.idem.it.routing;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.baomidou.dynamic.datasource.annotation.DS;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Outbox;
import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.steps.Purchase;
import dev.idem.servers.Database;
import dev.idem.spring.CallerScope;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import dev.idem.spring.TenantResolver;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Work that Idem runs with no request goes to the database of its first call. */
@Tag("soak")
@Timeout(60)
class StepsOnRoutesTest {
    private static final String PAY = "pay";
    private static final Caller ALICE = new Caller("alice", PAY);

    static class Tenants {
        @Bean
        static TenantResolver tenants() {
            return request -> Route.current();
        }
    }

    static class Scoped implements CallerScope {
        final List<String> events = new CopyOnWriteArrayList<>();

        @Override
        public AutoCloseable enter(Caller caller) {
            note("enter " + caller.id());
            AutoCloseable route = Route.enter(caller.tenant());
            return () -> {
                route.close();
                note("leave");
            };
        }

        private void note(String event) {
            events.add(
                    event + (TransactionSynchronizationManager.isActualTransactionActive() ? " in a transaction" : ""));
        }
    }

    static class Checkout {
        private final Effects effects;

        Checkout(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "checkout", key = "#id", effects = STEPS, resumeWithin = "1h")
        public String pay(String id) throws Exception {
            return Purchase.run(id, effects);
        }
    }

    static class Receipts {
        private final Effects effects;

        Receipts(Effects effects) {
            this.effects = effects;
        }

        @OutboxHandler("receipt")
        @Transactional
        public void send(String stubId) throws Exception {
            effects.make(stubId);
        }
    }

    static class NamedRoute {
        private final Effects effects;

        NamedRoute(Effects effects) {
            this.effects = effects;
        }

        @DS(PAY)
        @Idempotent(name = "checkout", key = "#id", effects = STEPS, resumeWithin = "1h")
        public String pay(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @DS(PAY)
        public void there(Runnable check) {
            check.run();
        }
    }

    private final Setup setup = Backend.POSTGRESQL.setup().withoutWeb();
    private final String home = setup.get("spring.datasource.url");
    private final String pay = Servers.POSTGRESQL.get().create();

    StepsOnRoutesTest() {
        Database.execute(pay, Sql.CREATE_EFFECTS);
    }

    private Setup withTenants(Class<?>... beans) {
        return setup.add(RoutingTest.Router.class, Tenants.class).add(beans).set(PAY, pay);
    }

    @Test
    void theTenantIsSetBeforeAnyTransactionAndClearedAfterwards() throws Exception {
        try (App app = withTenants(Scoped.class, Checkout.class, Receipts.class).start()) {
            Idem idem = app.bean(Idem.class);
            List<String> events = app.bean(Scoped.class).events;
            Purchase purchase = Purchase.whoseFirstAnswerIsLost();
            Stub receipt = Stub.of(Stub.failingOnce(new IllegalStateException()));

            Route.on(PAY, () -> {
                assertThatThrownBy(() ->
                                idem.runAs(ALICE, () -> app.bean(Checkout.class).pay(purchase.id())))
                        .isInstanceOf(IdemException.InProgress.class);
                purchase.hurry(app);
                purchase.assertFinishedOnce(app);
                return null;
            });
            await().untilAsserted(() -> assertThat(events).containsExactly("enter alice", "leave"));
            events.clear();

            Outbox outbox = app.bean(Outbox.class);
            Route.on(
                    PAY,
                    () -> idem.runAs(
                            ALICE,
                            () -> app.transactions().execute(status -> {
                                outbox.add("receipt", receipt.id());
                                return null;
                            })));
            await().untilAsserted(
                            () -> assertThat(events).containsExactly("enter alice", "leave", "enter alice", "leave"));

            assertThat(Sql.count(pay, "effect WHERE stub_id = ?", receipt.id())).isEqualTo(1);
            assertThat(Sql.count(home, "effect")).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Checkout.class, Receipts.class})
    void tenantsWithRoutesNeedACallerScope(Class<?> bean) {
        SetupException refusal = withTenants(bean).startupFailure();

        assertThat(refusal.problem()).contains(bean.getName());
        assertThat(refusal.fix()).contains("CallerScope");
    }

    @Test
    void anInstanceThatHasServedNoCallResumesOnTheRouteThatTheMethodNames() {
        setup.add(NamedRoute.class)
                .withDynamicDataSource()
                .set("spring.datasource.dynamic.datasource.pay.url", pay)
                .set("spring.datasource.dynamic.datasource.pay.username", Database.USER)
                .set("idem.lease", "3s");
        AtomicBoolean down = new AtomicBoolean(true);
        Purchase purchase = Purchase.whoseGateway(run -> {
            if (down.get()) {
                throw new SocketTimeoutException();
            }
        });
        try (App first = setup.start()) {
            assertThatThrownBy(() -> first.bean(NamedRoute.class).pay(purchase.id()))
                    .isInstanceOf(IdemException.InProgress.class);
        }
        down.set(false);

        try (App second = setup.start()) {
            second.bean(NamedRoute.class).there(() -> purchase.assertFinishedOnce(second));
        }
        assertThat(Sql.count(home, "effect")).isZero();
    }
}
