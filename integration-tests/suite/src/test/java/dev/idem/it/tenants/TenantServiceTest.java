package dev.idem.it.tenants;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Attempt;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.Idempotent;
import dev.idem.spring.TenantResolver;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.SoftAssertionsProvider.ThrowingRunnable;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.assertj.core.api.ThrowingConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.transaction.annotation.Transactional;

/** Services, locks and listeners in an application whose TenantResolver reads the application's own thread local. */
class TenantServiceTest {
    private static final ThreadLocal<String> TENANT = new ThreadLocal<>();

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Payouts.class, Tenants.class, Listeners.class)
            .withoutWeb()
            .with("jms")
            .set("idem.namespace", "tenants"));

    static class Tenants implements TenantResolver {
        @Override
        public String resolve(CallerResolver.Request request) {
            return TENANT.get();
        }
    }

    static class Listeners {
        @JmsListener(destination = "for-merchant")
        @Idempotent(key = "#stubId", tenant = "#merchant")
        @Transactional
        public void forMerchant(String stubId, @Header String merchant) throws Exception {
            Stub.run(stubId);
        }

        @JmsListener(destination = "global")
        @Idempotent(key = "#stubId", global = true)
        @Transactional
        public void global(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @JmsListener(destination = "no-tenant")
        @Idempotent(key = "#stubId")
        @Transactional
        public void noTenant(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    @RegisterExtension
    final Output output = new Output();

    private final App app = APPS.on(Backend.POSTGRESQL);
    private final Idem idem = app.bean(Idem.class);
    private final Payouts payouts = app.bean(Payouts.class);
    private final Stub stub = Stub.plain();
    private final String key = stub.id();

    @Test
    void aJobWithNoTenantCannotPayWhatARequestHasPaid() throws Exception {
        resolvedAs("acme", () -> payouts.pay(key));

        assertThatThrownBy(() -> payouts.pay(key))
                .isInstanceOf(IdemException.TenantUnknown.class)
                .hasMessageContainingAll("tenant = \"#merchant\"", "idem.runAs(caller, work)", "global = true");

        assertThat(runAs("acme", () -> payouts.pay(key))).isEqualTo(1);
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aJobWithNoTenantCannotPassALockThatARequestHolds() throws Exception {
        whileHolding(holder -> resolvedAs("acme", () -> payouts.withdraw(key, holder)), () -> {
            assertThatThrownBy(() -> payouts.withdraw(key, key)).isInstanceOf(IdemException.TenantUnknown.class);
            assertLocked(() -> runAs("acme", () -> payouts.withdraw(key, key)));
            assertLocked(() -> payouts.withdrawFor("acme", key, key));
            assertLocked(() -> payouts.withdrawOnceFor("acme", key, key));
            assertThat(payouts.withdrawFor("globex", key, key)).isEqualTo(1);
        });
    }

    @Test
    void aJobRunsOneKeyOnceForEachOfThreeTenants() throws Exception {
        List<Integer> named = new ArrayList<>();
        List<Integer> ranAs = new ArrayList<>();
        String other = Stub.plain().id();

        for (String tenant : List.of("acme", "globex", "initech", "globex")) {
            named.add(payouts.payFor(tenant, key));
            ranAs.add(runAs(tenant, () -> payouts.pay(other)));
        }

        assertThat(named).containsExactly(1, 2, 3, 2);
        assertThat(ranAs).containsExactly(1, 2, 3, 2);
    }

    @Test
    void everyWayInRunsNothingWithoutATenant() {
        List<ThrowingCallable> calls = List.of(
                () -> payouts.pay(key),
                () -> payouts.payLater(key).block(),
                () -> payouts.payFor(null, key),
                () -> payouts.payFor(" ", key),
                () -> payouts.withdrawFor(null, key, key),
                () -> runAs(null, () -> payouts.pay(key)),
                () -> idem.guard("pay", key).call(Integer.class, () -> Stub.run(key)),
                () -> idem.lock("balance", key).call(() -> Stub.run(key)),
                () -> idem.forEachNew("import", List.of(key), item -> item, items -> {}),
                () -> idem.tokens().createToken("alice"));

        assertThat(calls).allSatisfy(call -> assertThatThrownBy(call).isInstanceOf(IdemException.TenantUnknown.class));
        assertThat(stub.runs()).isZero();
    }

    @Test
    void callsFurtherInHaveTheTenantThatTheAnnotationNamed() throws Exception {
        Stub outer = Stub.of(run -> payouts.pay(key));

        payouts.payFor("acme", outer.id());
        payouts.payFor("globex", outer.id());

        assertThat(runAs("acme", () -> payouts.pay(key))).isEqualTo(1);
        assertThat(runAs("globex", () -> payouts.pay(key))).isEqualTo(2);
        assertThatThrownBy(() -> payouts.pay(key)).isInstanceOf(IdemException.TenantUnknown.class);
    }

    @Test
    void aGlobalKeyIsOneForAllTenantsAndNeedsNone() throws Exception {
        assertThat(resolvedAs("acme", () -> payouts.payOnceForAll(key))).isEqualTo(1);

        assertThat(resolvedAs("globex", () -> payouts.payOnceForAll(key))).isEqualTo(1);
        assertThat(payouts.payOnceForAll(key)).isEqualTo(1);
    }

    @Test
    void aGlobalLockIsOneForAllTenantsAndNeedsNone() throws Exception {
        whileHolding(holder -> resolvedAs("acme", () -> payouts.updateRate(key, holder)), () -> {
            assertLocked(() -> resolvedAs("globex", () -> payouts.updateRate(key, key)));
            assertLocked(() -> payouts.updateRate(key, key));
        });
    }

    @Test
    void runAsNamesTheCallerTooAndEndsWithItsWork() throws Exception {
        Caller alice = new Caller("alice", "acme");
        assertThat(idem.runAs(alice, () -> payouts.pay(key))).isEqualTo(1);

        idem.runAs(alice, () -> {
            assertThatThrownBy(() -> idem.runAs(new Caller("bob", "acme"), () -> payouts.pay(key)))
                    .isInstanceOf(IdemException.Duplicate.class);
            return assertThat(payouts.pay(key)).isEqualTo(1);
        });

        assertThatThrownBy(() -> payouts.pay(key)).isInstanceOf(IdemException.TenantUnknown.class);
    }

    @Test
    void runAsReachesAMonoThatIsCalledInsideIt() throws Exception {
        List<Integer> runs = new ArrayList<>();
        for (String tenant : List.of("acme", "globex", "acme")) {
            runs.add(runAs(tenant, () -> payouts.payLater(key).block()));
        }

        assertThat(runs).containsExactly(1, 2, 1);
    }

    /** A derived key is made from the record's id, which must stay the one that applications have already stored. */
    @Test
    void aTenantsRecordsKeepTheirIds() throws Exception {
        String derived = resolvedAs(
                "acme",
                () -> idem.guard("payout", "A1")
                        .call(String.class, () -> Attempt.current().derivedKey("charge")));

        assertThat(derived).isEqualTo("b96dc5df-5e50-413a-a55a-919dbd847b1f");
    }

    @ParameterizedTest
    @CsvSource({"for-merchant, 2", "global, 1"})
    void aListenerRunsOnceForEachTenantOrOnceForAll(String queue, int runs) {
        for (String merchant : List.of("acme", "globex", "acme")) {
            send(queue, stub, merchant);
        }

        Drain.bySentinel(1, sentinel -> send(queue, sentinel, "acme")).assertFinalCount(stub::runs, runs);
    }

    @Test
    void aListenerWithNoTenantRunsNothingAndItsErrorNamesTheWaysOut() {
        send("no-tenant", stub, "acme");

        Machine.until("the message", () -> stub.runs() > 0 || output.toString().contains("global = true"));
        assertThat(stub.runs()).isZero();
    }

    private void send(String queue, Stub body, String merchant) {
        app.bean(JmsTemplate.class).convertAndSend(queue, body.id(), message -> {
            message.setStringProperty("merchant", merchant);
            return message;
        });
    }

    private <T> T runAs(String tenant, Work<T, Exception> work) throws Exception {
        return idem.runAs(new Caller(null, tenant), work);
    }

    private static <T> T resolvedAs(String tenant, Work<T, Exception> work) throws Exception {
        TENANT.set(tenant);
        try {
            return work.call();
        } finally {
            TENANT.remove();
        }
    }

    /** Makes the checks while another thread is inside a locked call, which is given the id of the stub to run. */
    private static void whileHolding(ThrowingConsumer<String> lockedCall, ThrowingRunnable checks) throws Exception {
        Stub holder = Stub.blocking(run -> {});
        CompletableFuture<Void> call =
                CompletableFuture.runAsync(() -> lockedCall.accept(holder.id()), task -> new Thread(task).start());
        holder.awaitEntered();
        try {
            checks.run();
        } finally {
            holder.unblock();
            call.join();
        }
    }

    private static void assertLocked(ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOf(IdemException.Locked.class);
    }
}
